"""What sortview needs to know about the source table."""

from sortview.dynamo.table import Table
from sortview.errors import SortviewError
from sortview_processor.builds.lifecycle import Source

_USABLE_VIEWS = ("NEW_AND_OLD_IMAGES", "NEW_IMAGE")


def describe_source(table: Table) -> Source:
    """Refuses a table whose stream is off or carries no new images."""
    found = table.call("describe_table")["Table"]
    name, stream = found["TableName"], found.get("StreamSpecification", {})
    turn_on = (
        f"aws dynamodb update-table --table-name {name} "
        "--stream-specification StreamEnabled=true,StreamViewType=NEW_AND_OLD_IMAGES"
    )
    if not stream.get("StreamEnabled"):
        raise SortviewError(f"table {name} has no stream; turn it on: {turn_on}")
    if stream["StreamViewType"] not in _USABLE_VIEWS:
        raise SortviewError(
            f"the stream of table {name} is {stream['StreamViewType']}, which carries no new images; "
            f"turn it off, then on again: {turn_on}"
        )
    keys = tuple(key["AttributeName"] for key in found["KeySchema"])
    return Source(
        name, keys, found["LatestStreamArn"], found.get("ItemCount", 0), found.get("TableSizeBytes", 0)
    )
