"""The one road that every change takes: read the ledger, plan, commit, and again if the entry has moved."""

import secrets
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple, Protocol

from sortview.dynamo.retry import attempts
from sortview.errors import AwsError, SortviewError
from sortview.stored.catalog import Source
from sortview.stored.ledger import Damaged, Entry, EntryName
from sortview.values import Item
from sortview_processor.engine import packing
from sortview_processor.engine.changes import Job
from sortview_processor.engine.pacing import Pacer
from sortview_processor.engine.planner import NO_READS, Plan, Reads, keys_to_read, keys_to_read_again, plan
from sortview_processor.engine.steps import Write

URGENT_AFTER = 0.25  # Of the time allowed. From then on, the oldest record has the capacity to itself.
_GIVE_WAY_SECONDS = 0.05


class Store(Protocol):
    """What the planner needs of storage."""

    workers: int
    """How many calls are worth making at once."""
    pacer: Pacer

    def now(self) -> float: ...

    def entries(self, names: Sequence[EntryName]) -> Sequence[Entry | Damaged]: ...

    def source_items(self, source: Source, keys: Iterable[Item]) -> dict[str, Item]: ...

    def commit(self, writes: Sequence[Write], check: Callable[[], None]) -> None:
        """All or nothing. Raises Cancelled, Refused or AwsError. `check` runs before each send."""


@dataclass
class Cancelled(Exception):
    """Nothing was written. Writes are known by their index, and listings by the `pk` of their rows."""

    conflicts: set[int] = field(default_factory=set)
    throttled: set[int] = field(default_factory=set)
    hot: set[str] = field(default_factory=set)


class Refused(SortviewError):
    """Nothing was written, and the same transaction would be refused again."""


class _TooLate(Exception):
    pass


class Failure(NamedTuple):
    job: Job
    error: SortviewError


@dataclass
class Outcome:
    committed: list[Plan] = field(default_factory=list)
    failed: list[Failure] = field(default_factory=list)
    damaged: list[Job] = field(default_factory=list)  # Rule 18: skipped, with entry and rows untouched.
    conflicts: int = 0
    throttles: int = 0
    hot: set[str] = field(default_factory=set)

    def check(self) -> "Outcome":
        """For callers to whom any failure is the end."""
        for failure in self.failed:
            raise failure.error
        return self


def commit(
    store: Store, jobs: Sequence[Job], deadline: float = inf, may_write: Callable[[], bool] = lambda: True
) -> Outcome:
    """Carry out the jobs. Returns by `deadline` (on `time.monotonic`), with each one settled or failed.

    `may_write` is asked between reading and writing, and may block. If it says no, every job fails.
    """
    outcome = Outcome()
    if not jobs:
        return outcome
    shared = _Shared(store, deadline, may_write, min(job.position for job in jobs))
    if store.workers == 1:
        chunks = [_Chunk(shared, sorted(jobs, key=lambda job: job.position))]
        chunks[0].run()
    else:
        chunks, futures, pool = [], [], ThreadPoolExecutor(store.workers)
        try:
            for parts in packing.sharing_a_read([*packing.chunks(jobs, store.workers, store.pacer.paced())]):
                read = pool.submit(_entries, store, [job for part in parts for job in part])
                for part in parts:
                    chunks.append(chunk := _Chunk(shared, part, read))
                    futures.append(pool.submit(chunk.run))
            for future in wait(futures, None if deadline == inf else deadline - time.monotonic()).done:
                future.result()
        finally:
            # A call already sent is left behind, and its condition makes it safe. Lambda may freeze the
            # thread for hours, with the clock stopped too, so it is told outright to send no other.
            shared.abandoned = True
            pool.shutdown(wait=False, cancel_futures=True)
    for chunk in chunks:
        chunk.report(outcome)
    return outcome


_Entries = dict[int, Entry | Damaged]
"""By the `id` of the job."""


def _entries(store: Store, jobs: list[Job]) -> _Entries:
    return dict(zip(map(id, jobs), store.entries([job.name for job in jobs]), strict=True))


class _Shared:
    """What the chunks of one call have in common."""

    def __init__(self, store: Store, deadline: float, may_write: Callable[[], bool], checkpoint: int) -> None:
        self.store = store
        self.deadline = deadline
        self.may_write = may_write
        self.checkpoint = checkpoint  # The position of the oldest record.
        self.elders: set[_Chunk] = set()  # The running chunks that have a job of that record.
        self.abandoned = False
        self._urgent_at = (now := time.monotonic()) + (deadline - now) * URGENT_AFTER

    def check_time(self) -> None:
        if self.abandoned or time.monotonic() >= self.deadline:
            raise _TooLate

    def give_way(self, chunk: "_Chunk") -> None:
        """Rule 19: large fan-outs that share scarce capacity could all run out of time with none finished."""
        while self.elders and chunk not in self.elders and time.monotonic() > self._urgent_at:
            self.check_time()
            time.sleep(_GIVE_WAY_SECONDS)


class _Chunk:
    """The jobs that one worker sees through. They are known by their `id`."""

    def __init__(
        self, shared: _Shared, jobs: list[Job], first_read: "Future[_Entries] | None" = None
    ) -> None:
        self.shared = shared
        self.store = shared.store
        self.jobs = jobs
        self.first_read = first_read
        self.settled: dict[int, Plan | Damaged | Refused] = {}
        self.error: AwsError | None = None
        self.conflicts = self.throttles = 0
        self.hot: set[str] = set()

    def run(self) -> None:
        """Rule 19: it gives up only once its attempts are spent with nothing at all committed meanwhile."""
        if any(job.position == self.shared.checkpoint for job in self.jobs):
            self.shared.elders.add(self)
        landed = None
        try:
            while landed != (landed := self.store.pacer.landed):
                for _ in attempts(self.shared.deadline):
                    if self._attempt():
                        return
        except _TooLate:
            pass
        finally:
            self.shared.elders.discard(self)

    def _attempt(self) -> bool:
        """Whether there is nothing more to try."""
        self.shared.check_time()
        try:
            plans = self._plan([job for job in self.jobs if id(job) not in self.settled])
            if not self.shared.may_write():
                return True
            self._commit(plans)
        except AwsError as error:
            # The transaction may have landed all the same. Reading the ledger again settles that.
            self.error = error
            return not error.transient
        return len(self.settled) == len(self.jobs)

    def report(self, outcome: Outcome) -> None:
        settled = self.settled.copy()  # The worker may still be running.
        outcome.conflicts += self.conflicts
        outcome.throttles += self.throttles
        outcome.hot |= self.hot
        for job in self.jobs:
            result = settled.get(id(job))
            if isinstance(result, Plan):
                outcome.committed.append(result)
            elif isinstance(result, Damaged):
                outcome.damaged.append(job)
            else:
                gave_up = "writes were still throttled or contended when time ran out; try again"
                outcome.failed.append(Failure(job, result or self.error or AwsError(gave_up)))

    def _plan(self, jobs: list[Job]) -> list[Plan]:
        read, self.first_read = self.first_read, None
        entries, sound = read.result() if read else _entries(self.store, jobs), []
        for job in jobs:
            if isinstance(entry := entries[id(job)], Damaged):
                self.settled[id(job)] = entry
            else:
                sound.append((job, entry, keys_to_read(job, entry)))
        plans, doubtful = [], []
        for each, (job, entry, reads) in zip(self._read_and_plan(sound), sound, strict=True):
            if (more := keys_to_read_again(each, entry, reads)) is NO_READS:
                plans.append(each)
            else:
                doubtful.append((job, entry, more))
        return plans + self._read_and_plan(doubtful) if doubtful else plans

    def _read_and_plan(self, sound: list[tuple[Job, Entry, Reads]]) -> list[Plan]:
        # Rule 7: the source is read after the ledger, so a commit on this `rev` cannot undo a newer one.
        named = [
            key for _, _, reads in sound if reads is not NO_READS for own in reads for key in own.values()
        ]
        images = self.store.source_items(self.jobs[0].generation.followed, named) if named else {}
        now, rev = int(self.store.now()), secrets.token_urlsafe(12)
        return [plan(job, entry, reads, images, now, rev) for job, entry, reads in sound]

    def _commit(self, plans: list[Plan]) -> None:
        """Everyone's first write, then the second of those who have one and got that far, and so on."""
        self.settled |= {id(each.job): each for each in plans if not each.writes}
        going = {id(each.job): each for each in plans if each.writes}
        step = 0
        while going:
            writes, continuing = [each.writes[step] for each in going.values()], {}
            step += 1
            for write in self._send_all(writes):
                each = going[job := id(write.job)]
                if step < len(each.writes):
                    continuing[job] = each
                else:
                    self.settled[job] = each
            going = continuing

    def _send_all(self, writes: list[Write]) -> Iterator[Write]:
        """Commit what can be committed, yielding what landed. One entity never holds up another."""
        paced = self.store.pacer.paced()
        transactions = list(packing.transactions(writes, paced))
        while transactions:
            yield from self._send(transactions.pop(0), paced)
            if transactions and paced != (paced := self.store.pacer.paced()):
                transactions = list(
                    packing.transactions([each for run in transactions for each in run], paced)
                )

    def _send(self, run: list[Write], paced: set[str]) -> Iterator[Write]:
        self.shared.give_way(self)
        pacer = self.store.pacer
        load: Counter[str] = sum((write.load() for write in run), Counter()) if paced else Counter()
        if not pacer.admit(load, 2 * sum(write.kilobytes for write in run), self.shared.deadline):
            raise _TooLate
        sent_at = time.monotonic()
        try:
            self.store.commit(run, self.shared.check_time)
        except Cancelled as cancelled:
            self.conflicts += len(cancelled.conflicts)
            self.throttles += len(cancelled.throttled)
            self.hot |= cancelled.hot
            pacer.throttled(cancelled.hot, sent_at)
            lost = cancelled.conflicts | cancelled.throttled
            yield from self._send_all([write for index, write in enumerate(run) if index not in lost])
        except Refused as error:
            if len(run) == 1:
                self.settled[id(run[0].job)] = error
            else:
                yield from self._send(run[: len(run) // 2], paced)
                yield from self._send(run[len(run) // 2 :], paced)
        else:
            pacer.landed += 1
            yield from run
