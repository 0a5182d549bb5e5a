"""Which jobs a worker takes together, and which writes share a transaction."""

from collections.abc import Iterator, Sequence, Set
from itertools import groupby
from math import sqrt
from operator import attrgetter

from sortview.stored.rows import Address
from sortview_processor.engine import steps
from sortview_processor.engine.changes import Job, Named
from sortview_processor.engine.pacing import TRANSACTION_UNITS
from sortview_processor.engine.steps import MAX_KILOBYTES, Write

CHUNK_OVERHEAD = 5  # A chunk's two calls take about as long to make as five actions add to a transaction.
MIN_ACTIONS = 25
MIN_READ_KEYS, MAX_READ_KEYS = 30, 100


def chunks(jobs: Sequence[Job], workers: int, paced: Set[str]) -> Iterator[list[Job]]:
    """Chunks of about one transaction each, oldest first, so that a batch cut short has moved its checkpoint.

    Chunks wait side by side but take turns on the processor, so the time taken is one transaction's
    latency plus every chunk's overhead. The square root is the size at which that sum is least.
    """
    counted = any(job.generation.definition.count for job in jobs)
    most = steps.MAX_ACTIONS - 7 * counted  # Leaves room for a few tallies.
    size = max(min(sqrt(CHUNK_OVERHEAD * sum(map(_actions, jobs))), most), MIN_ACTIONS)
    for wave in _runs(sorted(jobs, key=attrgetter("position")), size * workers):
        free, waiting = wave, list[Job]()
        if paced:
            free = [job for job in wave if _lane(job, paced) is None]
            waiting = [job for job in wave if _lane(job, paced) is not None]
        yield from _runs(sorted(free, key=_band) if counted else free, size)
        lanes = groupby(
            sorted(waiting, key=lambda job: _lane(job, paced) or ""), lambda job: _lane(job, paced)
        )
        # A move takes three actions, and four units of its listing.
        slow = [run for _, own in lanes for run in _runs(list(own), TRANSACTION_UNITS * 3 // 4)]
        yield from sorted(slow, key=lambda run: run[0].position)


def sharing_a_read(parts: Sequence[list[Job]]) -> Iterator[list[list[Job]]]:
    """Chunks share a BatchGetItem. A long one saves calls but is slower, so it takes a tenth of the batch."""
    keys = max(min(sum(map(len, parts)) // 10, MAX_READ_KEYS), MIN_READ_KEYS)
    group: list[list[Job]] = []
    for part in parts:
        if group and sum(map(len, group)) + len(part) > keys:
            yield group
            group = []
        group.append(part)
    yield group


def _addresses(job: Job) -> Iterator[Address]:
    """A guess, made before the ledger is read, at where a job's rows go."""
    for change in job.changes[-2:]:
        if not isinstance(change, Named):
            yield from (Address(seat.partition, row.stamp.sk) for seat, row in change.placement.rows.items())


def _actions(job: Job) -> int:
    """A guess too: the entry, and a Delete and a Put for each row."""
    last = job.changes[-1] if job.changes else None
    return 3 if last is None or isinstance(last, Named) else 1 + 2 * (len(last.placement.rows) or 1)


def _band(job: Job) -> tuple[int, Address | tuple[()]]:
    """Jobs that are neighbours by this share their tally writes."""
    return job.generation.number, next(_addresses(job), ())


def _lane(job: Job, paced: Set[str]) -> str | None:
    pks = (job.generation.row_pk(address.partition) for address in _addresses(job))
    return next((pk for pk in pks if pk in paced), None)


def _runs(jobs: list[Job], actions: float) -> Iterator[list[Job]]:
    run: list[Job] = []
    used = 0
    for job in jobs:
        more = _actions(job)
        if run and used + more > actions:
            yield run
            run, used = [], 0
        run.append(job)
        used += more
    if run:
        yield run


def transactions(writes: Sequence[Write], paced: Set[str]) -> Iterator[list[Write]]:
    """Rule 19: writes to listings that are not paced go first, and never share the fate of those that are."""
    if not paced:
        yield from _filled(writes, paced)
        return
    lanes: dict[str, list[Write]] = {"": []}
    for write in writes:
        lanes.setdefault(min(write.load().keys() & paced, default=""), []).append(write)
    for own in lanes.values():
        yield from _filled(own, paced)


def _filled(writes: Sequence[Write], paced: Set[str]) -> Iterator[list[Write]]:
    run: list[Write] = []
    tallies: set[tuple[int, Address]] = set()
    actions = kilobytes = units = 0
    for write in writes:
        own = {(write.job.generation.number, band) for band in write.tallies}
        load = max((each for pk, each in write.load().items() if pk in paced), default=0) if paced else 0
        if run and (
            actions + write.actions + len(tallies) + len(own - tallies) > steps.MAX_ACTIONS
            or kilobytes + write.kilobytes > MAX_KILOBYTES
            or units + load > TRANSACTION_UNITS
        ):
            yield run
            run, tallies, actions, kilobytes, units = [], set(), 0, 0, 0
        run.append(write)
        tallies |= own
        actions, kilobytes, units = actions + write.actions, kilobytes + write.kilobytes, units + load
    if run:
        yield run
