"""The one road that every change takes: read the ledger, plan, commit, and again if the entry has moved."""

import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from math import inf, sqrt
from typing import Protocol, TypeVar

from sortview.dynamo.retry import attempts
from sortview.errors import AwsError, SortviewError
from sortview.stored.catalog import Generation
from sortview.stored.ledger import Entry
from sortview.values import Item
from sortview_processor.engine.changes import Job
from sortview_processor.engine.planner import MAX_ACTIONS, MAX_KILOBYTES, Plan, Write, keys_to_read, plan

CHUNK_OVERHEAD = 5  # A chunk's two calls take about as long to make as five actions add to a transaction.
MIN_ACTIONS = 25

T = TypeVar("T")


class Store(Protocol):
    """What the planner needs of storage. `fetch` serves refreshes only."""

    workers: int
    """How many calls are worth making at once."""

    def read(self, addresses: Sequence[tuple[Generation, str]]) -> list[Entry]: ...

    def commit(self, writes: Sequence[Write]) -> None:
        """All or nothing. Raises Contended, Refused or AwsError."""

    def fetch(self, generation: Generation, keys: Iterable[Item]) -> dict[str, Item]: ...


class Contended(Exception):
    """Nothing was written: the writes at these indexes lost their condition, or were throttled."""

    def __init__(self, indexes: Iterable[int]) -> None:
        self.indexes = set(indexes)


class Refused(SortviewError):
    """Nothing was written, and the same transaction would be refused again."""


@dataclass
class Outcome:
    committed: list[Plan] = field(default_factory=list)
    failed: list[tuple[Job, SortviewError]] = field(default_factory=list)
    conflicts: int = 0

    def check(self) -> list[Plan]:
        """The plans, for callers to whom any failure is the end."""
        if self.failed:
            raise self.failed[0][1]
        return self.committed


def commit(
    store: Store, jobs: Sequence[Job], deadline: float = inf, may_write: Callable[[], bool] = lambda: True
) -> Outcome:
    """Carry out the jobs. Returns by `deadline` (on `time.monotonic`), with each one committed or failed.

    `may_write` is asked between reading and writing, and may block. If it says no, every job fails.
    """
    if not jobs:
        return Outcome()
    parts = _share_out(jobs) if store.workers > 1 else [list(jobs)]
    chunks = [_Chunk(store, part, deadline, may_write) for part in parts]
    if store.workers == 1:
        for chunk in chunks:
            chunk.run()
    else:
        pool = ThreadPoolExecutor(store.workers)
        try:
            futures = [pool.submit(chunk.run) for chunk in chunks]
            for future in wait(futures, None if deadline == inf else deadline - time.monotonic()).done:
                future.result()
        finally:
            # A call still in flight is left behind. Its condition makes it safe whenever it lands.
            for chunk in chunks:
                chunk.deadline = -inf
            pool.shutdown(wait=False, cancel_futures=True)
    outcome = Outcome()
    for chunk in chunks:
        chunk.report(outcome)
    return outcome


def _share_out(jobs: Sequence[Job]) -> Iterator[list[Job]]:
    """Chunks of about one transaction each.

    Chunks wait side by side but take turns on the processor, so the time taken is one transaction's
    latency plus every chunk's overhead. The square root is the size at which that sum is least.
    """
    size = min(sqrt(CHUNK_OVERHEAD * sum(map(_actions, jobs))), MAX_ACTIONS)
    return _pack(jobs, max(size, MIN_ACTIONS), lambda job: (_actions(job), 0))


def _actions(job: Job) -> int:
    """A guess made before the ledger is read: the entry, and a Delete and a Put in each partition."""
    placement = job.changes[-1].placement if job.changes else None
    return 1 + 2 * (len(placement.partitions) or 1 if placement else 1)


def _pack(things: Iterable[T], actions: float, cost: Callable[[T], tuple[int, int]]) -> Iterator[list[T]]:
    """Runs of things whose costs (actions, kilobytes) fit one transaction."""
    run: list[T] = []
    used = kilobytes = 0
    for thing in things:
        more, size = cost(thing)
        if run and (used + more > actions or kilobytes + size > MAX_KILOBYTES):
            yield run
            run, used, kilobytes = [], 0, 0
        run.append(thing)
        used += more
        kilobytes += size
    if run:
        yield run


class _Chunk:
    """The jobs that one worker sees through. They are known by their index."""

    def __init__(self, store: Store, jobs: list[Job], deadline: float, may_write: Callable[[], bool]) -> None:
        self.store = store
        self.jobs = jobs
        self.deadline = deadline
        self.may_write = may_write
        self.committed: dict[int, Plan] = {}
        self.errors: dict[int, SortviewError] = {}
        self.conflicts = 0

    def run(self) -> None:
        pending = list(range(len(self.jobs)))
        for _ in attempts(self.deadline):
            try:
                plans = self._plan(pending)
                if not self.may_write():
                    return
                self._commit(plans)
            except AwsError as error:
                # The transaction may have landed all the same. Reading the ledger again settles that.
                self.errors = dict.fromkeys(pending, error) | self.errors
                if not error.transient:
                    return
            pending = [
                index
                for index in pending
                if index not in self.committed and not isinstance(self.errors.get(index), Refused)
            ]
            if not pending:
                return

    def report(self, outcome: Outcome) -> None:
        committed = self.committed.copy()  # The worker may still be running.
        outcome.committed += committed.values()
        outcome.conflicts += self.conflicts
        if len(committed) < len(self.jobs):
            gave_up = AwsError("writes were still throttled or contended when time ran out; try again")
            for index, job in enumerate(self.jobs):
                if index not in committed:
                    outcome.failed.append((job, self.errors.get(index, gave_up)))

    def _plan(self, pending: list[int]) -> dict[int, Plan]:
        jobs = [self.jobs[index] for index in pending]
        entries = self.store.read([(job.generation, job.entity) for job in jobs])
        # Rule 7: the source is read after the ledger, so a commit on this `rev` cannot undo a newer one.
        named = list(map(keys_to_read, jobs, entries))
        wanted = [key for keys in named for key in keys.values()]
        images = self.store.fetch(jobs[0].generation, wanted) if wanted else {}  # A table has one source.
        now, rev = int(time.time()), secrets.token_urlsafe(12)
        plans = {}
        for index, job, entry, keys in zip(pending, jobs, entries, named, strict=True):
            fresh = {key_id: (key, images.get(key_id)) for key_id, key in keys.items()} if keys else {}
            plans[index] = plan(job, entry, fresh, now, rev)
        return plans

    def _commit(self, plans: dict[int, Plan]) -> None:
        """Everyone's first write, then the second of those who have one and got that far, and so on."""
        self.committed |= {index: each for index, each in plans.items() if not each.writes}
        going = [index for index, each in plans.items() if each.writes]
        step = 0
        while going:
            writes = [(index, plans[index].writes[step]) for index in going]
            going = []
            step += 1
            for run in _pack(writes, MAX_ACTIONS, lambda pair: (pair[1].actions, pair[1].kilobytes)):
                for index in self._send(run):
                    if step < len(plans[index].writes):
                        going.append(index)
                    else:
                        self.committed[index] = plans[index]

    def _send(self, run: list[tuple[int, Write]]) -> Iterator[int]:
        """Commit what can be committed, yielding whose writes landed. One entity never holds up another."""
        if not run or time.monotonic() >= self.deadline:
            return
        try:
            self.store.commit([write for _, write in run])
        except Contended as lost:
            self.conflicts += len(lost.indexes)
            yield from self._send([pair for place, pair in enumerate(run) if place not in lost.indexes])
        except Refused as error:
            if len(run) == 1:
                self.errors[run[0][0]] = error
            else:
                yield from self._send(run[: len(run) // 2])
                yield from self._send(run[len(run) // 2 :])
        else:
            yield from (index for index, _ in run)
