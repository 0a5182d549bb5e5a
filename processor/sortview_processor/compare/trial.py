"""Running one path: a writer, a reader and perhaps a stream consumer at once; then a count and a rank."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

from sortview.errors import SortviewError
from sortview_processor.compare.judge import Findings, Read, Written, judge, wrong
from sortview_processor.compare.meter import WRITE_PARTS, Used
from sortview_processor.compare.path import Path
from sortview_processor.compare.workload import STATUSES, Ticket
from sortview_processor.engine.steps import MAX_ACTIONS
from sortview_processor.stream.poller import POLL_SECONDS

READ_SECONDS = 0.015
SETTLE_SECONDS = 30


@dataclass(frozen=True)
class Result:
    findings: Findings  # Its times are from the first change.
    units: Used  # Write units a change, by part.
    crashes: int
    rate: float  # The changes a second that the writer achieved.
    read_every_ms: float
    costs: dict[str, Used]  # Of a count and a rank, if the design grows.

    @property
    def write_units(self) -> float:
        return sum(self.units.values())


def run(path: Path, advance: Callable[[int], object]) -> Result:
    workload = path.workload
    _fill(path, workload.start, workload.tickets)
    reads: list[Read] = []
    writes: list[Written] = []
    began = time.monotonic()

    def now() -> float:
        return time.monotonic() - began

    def read() -> None:
        reads.append(Read(now(), path.read()))

    def settled() -> bool:
        """A listing can be right before the last write is paid for. Nothing mends an unguarded move."""
        right = not path.design.guarded or (reads and not wrong(workload.start, writes, reads[-1].rows))
        return bool(right) and path.caught_up()

    with _beside({POLL_SECONDS: path.poll, READ_SECONDS: read}) as check:
        for change in workload.schedule:
            time.sleep(max(change.due - now(), 0))
            check()
            writes.append(Written(change, now() if path.write(change) else None))
            advance(1)
        took = max(now(), workload.changes / workload.rate)
        _until(settled, check)  # Late is not wrong, until it is very late.
    read()
    used = path.meter.take()
    return Result(
        judge(workload.start, writes, reads, workload.own.number),
        {part: used[part] / workload.changes for part in WRITE_PARTS if part in used},
        crashes=sum(write.acknowledged is None for write in writes),
        rate=workload.changes / took,
        read_every_ms=1000 * reads[-1].started / max(len(reads) - 1, 1),
        costs=_read_costs(path) if path.design.grows else {},
    )


def _read_costs(path: Path) -> dict[str, Used]:
    """In the grown listing: the size of the first tab, and the rank of the ticket half-way down."""
    tickets, tab = path.workload.end, STATUSES[0]
    _fill(path, path.workload.added, len(tickets))
    middle = len(tickets) // 2
    return {
        "count": _cost(path, lambda: path.count(tab), sum(each.status == tab for each in tickets)),
        "rank": _cost(path, lambda: path.rank(tickets[middle]), middle),
    }


def _cost(path: Path, ask: Callable[[], int | None], right: int) -> Used:
    def answered() -> bool:
        path.meter.take()
        return ask() == right

    if not _until(answered, path.poll):
        raise SortviewError(f"{path.design.name} kept answering {ask()}, not {right}; report it as a fault")
    return path.meter.take()


def _fill(path: Path, tickets: list[Ticket], total: int) -> None:
    """Load the tickets and wait until they are listed. None of that is measured."""
    for first in range(0, len(tickets), MAX_ACTIONS):
        path.load(tickets[first : first + MAX_ACTIONS])
        path.poll()
    if not _until(lambda: path.caught_up() and len(path.read()) == total, path.poll):
        raise SortviewError(
            f"{path.design.name} did not list its tickets within {SETTLE_SECONDS} s; try fewer"
        )
    path.meter.take()


def _until(done: Callable[[], bool], meanwhile: Callable[[], None]) -> bool:
    deadline = time.monotonic() + SETTLE_SECONDS
    while not (finished := done()) and time.monotonic() < deadline:
        time.sleep(READ_SECONDS)
        meanwhile()
    return finished


@contextmanager
def _beside(steps: Mapping[float, Callable[[], None]]) -> Iterator[Callable[[], None]]:
    """Repeat each step at its interval. The check that is given raises a failure, lest it pass for lag."""
    stopped = threading.Event()

    def repeat(seconds: float, step: Callable[[], None]) -> None:
        while not stopped.is_set():
            due = time.monotonic() + seconds
            step()
            stopped.wait(due - time.monotonic())

    def check() -> None:
        for loop in loops:
            if loop.done():
                loop.result()

    with ThreadPoolExecutor() as pool:
        try:
            loops = [pool.submit(repeat, *each) for each in steps.items()]
            yield check
        finally:
            stopped.set()
    check()
