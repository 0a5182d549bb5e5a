"""Filling building generations from a scan of the source, resumably. `apply` and the stack both call this.

Rule 8: the generation is registered first, so the stream covers whatever the scan does not see.
"""

import time
from collections.abc import Iterator
from typing import NamedTuple

from sortview.dynamo.table import Table
from sortview.errors import NotReadyError
from sortview.stored.catalog import Catalog, Generation
from sortview.values import Item
from sortview_processor.builds import lifecycle
from sortview_processor.engine.changes import from_scan
from sortview_processor.engine.commit import commit
from sortview_processor.storage.dynamo import DynamoStore
from sortview_processor.storage.scan import Pace, scan_segment


class Progress(NamedTuple):
    """How far one segment has got. Everything up to `after` is committed."""

    scanned: int = 0
    after: Item | None = None
    done: bool = False


def builds(catalog: Catalog) -> dict[int, int]:
    """The unfinished builds, each with its number of segments."""
    return {each.build: each.segments for each in catalog.generations if each.state == "building"}


def progress(table: Table, build: int, segments: int) -> list[Progress]:
    found = table.get(_progress_key(build, segment) for segment in range(segments))
    saved = {int(item["sk"]["S"]): _read_progress(item) for item in found}
    return [saved.get(segment, Progress()) for segment in range(segments)]


def backfill_segment(store: DynamoStore, build: int, segment: int, pace: Pace) -> Iterator[int]:
    """Work through a segment from where it last stopped, yielding the size of each page once it is saved.

    The caller may stop at any yield. It ends when the segment is done, or nothing needs the build.
    """
    key = _progress_key(build, segment)
    saved = _read_progress(store.call("get_item", Key=key, ConsistentRead=True).get("Item", {}))
    if saved.done or not (generations := _building(store, build)):
        return
    source, scanned = Table(generations[0].source, store.client), saved.scanned
    for items, after in scan_segment(source, segment, generations[0].segments, pace, saved.after):
        if not (generations := _building(store, build)):  # Superseded, or published by another `apply`.
            return
        commit(store, [job for generation in generations for job in from_scan(generation, items)]).check()
        scanned += len(items)
        state = {"scanned": {"N": str(scanned)}, "done": {"BOOL": after is None}}
        position = {"after": {"M": after}} if after else {}
        # Two workers may share a segment. Either one's position is true, but done must stay done.
        ours = store.put_if(
            key | state | position, "attribute_not_exists(pk) OR done = :was", {"BOOL": False}
        )
        yield len(items)
        if not ours:
            return


def publish(store: DynamoStore, build: int) -> Catalog:
    """Switch readers over to a build, once every segment is done."""
    segments = builds(store.catalog()).get(build, 0)
    if not all(each.done for each in progress(store, build, segments)):
        raise NotReadyError(f"build {build} has unfinished segments; run `sortview apply` again to resume it")
    return store.change_catalog(lambda catalog: lifecycle.publish(catalog, build, time.time()))


def _building(store: DynamoStore, build: int) -> list[Generation]:
    return [each for each in store.catalog().generations if each.build == build and each.state == "building"]


def progress_pk(build: int) -> str:
    return f"build#{build}"


def _progress_key(build: int, segment: int) -> Item:
    return {"pk": {"S": progress_pk(build)}, "sk": {"S": f"{segment:04}"}}


def _read_progress(item: Item) -> Progress:
    if not item:
        return Progress()
    return Progress(int(item["scanned"]["N"]), item.get("after", {}).get("M"), item["done"]["BOOL"])
