"""What sortview needs to know about the source table."""

from typing import NamedTuple

from sortview.dynamo.table import Table
from sortview.errors import SortviewError
from sortview.stored.catalog import Source
from sortview_processor.storage.creation import described, description


class SourceTable(NamedTuple):
    source: Source
    items: int = 0  # Both figures are DynamoDB's estimates, up to six hours old.
    size: int = 0


def describe_source(table: Table, needs_stream: bool = True) -> SourceTable:
    found = description(table)
    name = found["TableName"]
    if needs_stream and not found.get("StreamSpecification", {}).get("StreamEnabled"):
        raise SortviewError(
            f"table {name} has no stream; turn it on: aws dynamodb update-table --table-name {name} "
            "--stream-specification StreamEnabled=true,StreamViewType=NEW_AND_OLD_IMAGES"
        )
    source = Source(
        name, tuple(key["AttributeName"] for key in found["KeySchema"]), found.get("LatestStreamArn", "")
    )
    return SourceTable(source, found.get("ItemCount", 0), found.get("TableSizeBytes", 0))


def current_stream(table: Table) -> str | None:
    """None if the stream is off, or the table is gone."""
    found = described(table)
    return (
        found["LatestStreamArn"]
        if found and found.get("StreamSpecification", {}).get("StreamEnabled")
        else None
    )
