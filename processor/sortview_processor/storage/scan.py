"""Parallel, consistent, rate-limited scans, as backfill, verify and sweep use them."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeVar, cast

from sortview.dynamo.table import Table, as_items
from sortview.values import Item, read_item

if TYPE_CHECKING:
    from types_boto3_dynamodb.type_defs import ScanInputTypeDef

PAGE_ITEMS = 1_000
PARALLEL_SEGMENTS = 4
SAMPLE_ITEMS = 1_000
SAMPLE_SEGMENTS = 8
SAMPLE_ROUNDS = 4  # Each reads at most a megabyte a segment.

T = TypeVar("T")


class Pace:
    """Keeps the threads that share it to `rate` items a second in all. Zero is no limit."""

    def __init__(self, rate: float) -> None:
        self.page_items = min(max(int(rate / PARALLEL_SEGMENTS), 1), PAGE_ITEMS) if rate else PAGE_ITEMS
        self._rate = rate
        self._free_at = 0.0
        self._lock = threading.Lock()

    def admit(self, items: int) -> None:
        if not self._rate or not items:
            return
        with self._lock:
            now = time.monotonic()
            start = max(self._free_at, now)
            self._free_at = start + items / self._rate
        time.sleep(start - now)


class Page(NamedTuple):
    items: list[Item]  # As DynamoDB gave them; `read_item` makes one canonical.
    resume_after: Item | None  # None on the last.


def scan_pages(
    table: Table, segment: int = 0, segments: int = 1, limit: int | None = None, after: Item | None = None
) -> Iterator[Page]:
    request: ScanInputTypeDef = {"TableName": table.name, "ConsistentRead": True}
    if segments > 1:
        request |= {"Segment": segment, "TotalSegments": segments}
    if limit:
        request["Limit"] = limit
    while True:
        if after:
            request["ExclusiveStartKey"] = after
        reply = table.send(lambda client: client.scan(**request))
        yield Page(as_items(reply["Items"]), after := cast("Item | None", reply.get("LastEvaluatedKey")))
        if not after:
            return


def scan_segment(
    table: Table, segment: int, segments: int, pace: Pace, after: Item | None = None
) -> Iterator[Page]:
    for page in scan_pages(table, segment, segments, pace.page_items, after):
        pace.admit(len(page.items))
        yield page


class Sample(NamedTuple):
    items: list[Item]
    whole: bool


def sample(table: Table, wanted: int | None = None) -> Sample:
    """About so many items from across the table. One Scan would give a few neighbouring partitions."""
    wanted = wanted or SAMPLE_ITEMS
    share = -(-wanted // SAMPLE_SEGMENTS)
    scans = [scan_pages(table, segment, SAMPLE_SEGMENTS, share) for segment in range(SAMPLE_SEGMENTS)]
    items: list[Item] = []
    for _ in range(SAMPLE_ROUNDS * -(-wanted // PAGE_ITEMS)):
        pages = table.together([partial(next, scan) for scan in scans])
        items += (read_item(item) for page in pages for item in page.items)
        scans = [scan for scan, page in zip(scans, pages, strict=True) if page.resume_after]
        if not scans or len(items) >= wanted:
            break
    return Sample(items, not scans)


def drain(tasks: Iterable[Iterator[T]], receive: Callable[[T], object], workers: int) -> None:
    """Run iterators side by side, handing over what they yield one at a time.

    An error or Ctrl-C stops each of them at its next yield.
    """
    stop, turn = threading.Event(), threading.Lock()

    def run(task: Iterator[T]) -> None:
        for result in () if stop.is_set() else task:
            with turn:
                if stop.is_set():
                    return
                receive(result)

    if workers == 1:
        for task in tasks:
            run(task)
        return
    with ThreadPoolExecutor(min(workers, PARALLEL_SEGMENTS)) as pool:
        try:
            for future in wait([pool.submit(run, task) for task in tasks], return_when=FIRST_EXCEPTION).done:
                future.result()
        finally:
            stop.set()
