"""Running one path: a writer, a reader and perhaps a stream consumer, all at once."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from sortview.dynamo.table import Table
from sortview.errors import SortviewError
from sortview_processor.builds.estimate import DOLLARS_PER_WRITE_UNIT
from sortview_processor.compare.designs import Crash, Layout, View, load
from sortview_processor.compare.follower import Follower
from sortview_processor.compare.judge import Findings, Read, Written, judge, wrong
from sortview_processor.compare.workload import Change, Ticket, Workload
from sortview_processor.stream.poller import POLL_SECONDS

READ_SECONDS = 0.015
SETTLE_SECONDS = 30


class Path(NamedTuple):
    name: str
    source: Table
    layout: Layout
    write: Callable[[Change], None]
    view: View
    follower: Follower | None = None
    records_per_change: int = 1

    @property
    def eventual(self) -> bool:
        return self.follower is not None or "IndexName" in self.view.request


@dataclass(frozen=True)
class Result:
    path: str
    key_condition: str
    findings: Findings
    units: dict[str, float]  # Write units a change, by part.
    crashes: int
    rate: float  # The changes a second that the writer achieved.
    read_every_ms: float

    @property
    def write_units(self) -> float:
        return sum(self.units.values())

    @property
    def dollars_per_million(self) -> float:
        return self.write_units * DOLLARS_PER_WRITE_UNIT * 1e6


class Background:
    """Loops that run beside the writer. A failure in one stops the run, so it cannot pass for lag."""

    def __init__(self, pool: ThreadPoolExecutor) -> None:
        self.stopped = threading.Event()
        self._pool = pool
        self._loops: list[Future[None]] = []

    def every(self, seconds: float, step: Callable[[], object]) -> None:
        def loop() -> None:
            while not self.stopped.is_set():
                due = time.monotonic() + seconds
                step()
                self.stopped.wait(due - time.monotonic())

        self._loops.append(self._pool.submit(loop))

    def check(self) -> None:
        for loop in self._loops:
            if loop.done():
                loop.result()

    def until(self, done: Callable[[], bool]) -> bool:
        """Wait for something that the loops or the engine bring about. False if it took too long."""
        deadline = time.monotonic() + SETTLE_SECONDS
        while not done():
            self.check()
            if time.monotonic() > deadline:
                return False
            time.sleep(READ_SECONDS)
        return True


@contextmanager
def background(follower: Follower | None) -> Iterator[Background]:
    with ThreadPoolExecutor() as pool:
        loops = Background(pool)
        try:
            if follower:
                loops.every(POLL_SECONDS, follower.poll)
            yield loops
        finally:
            loops.stopped.set()
    loops.check()


def prepare(path: Path, tickets: list[Ticket], *more: View) -> None:
    """Load the tickets and wait until they are listed. None of that is measured."""
    if path.follower:
        path.follower.await_registration()
    load(path.source, [path.layout(ticket) for ticket in tickets])
    with background(path.follower) as loops:
        if not loops.until(lambda: not any(wrong(tickets, [], view.read()) for view in (path.view, *more))):
            raise SortviewError(
                f"{path.name} did not list its tickets within {SETTLE_SECONDS} s; try fewer --tickets"
            )
    _take_units(path)


def run(path: Path, workload: Workload, advance: Callable[[int], object]) -> Result:
    prepare(path, workload.start)
    reads: list[Read] = []
    writes: list[Written] = []

    def read() -> None:
        reads.append(Read(time.monotonic(), path.view.read()))

    with background(path.follower) as loops:
        loops.every(READ_SECONDS, read)
        began = time.monotonic()
        for change in workload.schedule:
            time.sleep(max(began + change.due - time.monotonic(), 0))
            loops.check()
            writes.append(_write(path, change))
            advance(1)
        took = max(time.monotonic() - began, workload.changes / workload.rate)
        if follower := path.follower:  # A listing can be right before the last write is paid for.
            expected = workload.tickets + workload.changes * path.records_per_change
            loops.until(lambda: len(follower.records) >= expected)
        if path.eventual:  # Late is not wrong, until it is very late.
            loops.until(lambda: bool(reads) and not wrong(workload.start, writes, reads[-1].rows))
    read()
    return Result(
        path.name,
        str(path.view),
        judge(workload.start, writes, reads),
        {part: units / workload.changes for part, units in _take_units(path).items()},
        crashes=sum(write.acknowledged is None for write in writes),
        rate=workload.changes / took,
        read_every_ms=1000 * (reads[-1].started - reads[0].started) / max(len(reads) - 1, 1),
    )


def _write(path: Path, change: Change) -> Written:
    try:
        path.write(change)
    except Crash:
        return Written(change, None)
    return Written(change, time.monotonic())


def _take_units(path: Path) -> Counter[str]:
    units: Counter[str] = path.source.client.take()
    units.update(path.view.table.client.take())
    return units
