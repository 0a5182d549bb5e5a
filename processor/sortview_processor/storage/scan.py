"""Parallel, consistent, rate-limited scans, as backfill, verify and sweep use them."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import TypeVar

from sortview.dynamo.table import Table
from sortview.values import Item, read_item

PAGE_ITEMS = 1_000
PARALLEL_SEGMENTS = 4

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


def scan_segment(
    table: Table, segment: int, segments: int, pace: Pace, after: Item | None = None
) -> Iterator[tuple[list[Item], Item | None]]:
    """Each page's items, with the key to resume after; None on the last."""
    request = {
        "Segment": segment,
        "TotalSegments": segments,
        "Limit": pace.page_items,
        "ConsistentRead": True,
    }
    for page in table.pages("scan", **request, **({"ExclusiveStartKey": after} if after else {})):
        pace.admit(len(page["Items"]))
        yield [read_item(item) for item in page["Items"]], page.get("LastEvaluatedKey")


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
