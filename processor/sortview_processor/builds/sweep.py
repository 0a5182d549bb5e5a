"""Deleting retired generations, once nothing can read or write them."""

import time
from collections.abc import Collection, Iterator

from sortview.dynamo import aws
from sortview.dynamo.retry import attempts
from sortview.errors import AwsError
from sortview.stored.catalog import Catalog, Generation, owner
from sortview.values import Item
from sortview_processor.builds import lifecycle
from sortview_processor.builds.backfill import progress_pk
from sortview_processor.storage.dynamo import DynamoStore
from sortview_processor.storage.scan import Pace, scan_segment


def due(catalog: Catalog) -> list[Generation]:
    now = time.time()
    return [
        each for each in catalog.generations if each.state == "retired" and lifecycle.sweep_time(each) <= now
    ]


def sweep_segment(
    store: DynamoStore,
    numbers: Collection[int],
    segment: int,
    segments: int,
    pace: Pace,
    after: Item | None = None,
) -> Iterator[tuple[int, Item | None]]:
    """Delete these generations' items, yielding each page's count and the key to resume after."""
    generations = store.catalog().generations
    doomed = {each.number for each in generations if each.number in numbers and each.state == "retired"}
    spent = {progress_pk(each.build) for each in generations if each.number in doomed}
    spent -= {progress_pk(each.build) for each in generations if each.state == "building"}
    for items, last in scan_segment(store, segment, segments, pace, after):
        keys = [
            {"pk": item["pk"], "sk": item["sk"]}
            for item in items
            if owner(item["pk"]["S"])[1] in doomed or item["pk"]["S"] in spent
        ]
        for start in range(0, len(keys), 25):
            _delete(store, keys[start : start + 25])
        yield len(keys), last


def forget(store: DynamoStore, numbers: Collection[int]) -> None:
    """The last step, so that an interrupted sweep is taken up by the next."""
    store.change_catalog(lambda catalog: lifecycle.forget(catalog, numbers))


def _delete(store: DynamoStore, keys: list[Item]) -> None:
    request = {store.name: [{"DeleteRequest": {"Key": key}} for key in keys]}
    for _ in attempts():
        reply = aws.call(store.client, "batch_write_item", f"table {store.name}", RequestItems=request)
        if not (request := reply.get("UnprocessedItems", {})):
            return
    raise AwsError(f"table {store.name} keeps throttling deletes; lower the rate", transient=True)
