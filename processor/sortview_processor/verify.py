"""Finding drift between source and projection, and mending it while writes go on."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from sortview import ledger
from sortview.catalog import Generation, owner
from sortview.errors import RecordError
from sortview.keys import ENTITY_BYTES, clip
from sortview.table import Table
from sortview.values import Item
from sortview_processor.changes import Change, Job, from_keys, from_scan
from sortview_processor.commit import Outcome, commit
from sortview_processor.diagnosis import is_recorded
from sortview_processor.inspection import Subject, confirm, examine
from sortview_processor.scan import PARALLEL_SEGMENTS, Pace, drain, scan_segment
from sortview_processor.store import DynamoStore

SETTLE_SECONDS = 10
HELD_SUSPECTS = 5_000  # Bounds memory: at this many the scan waits while they are settled.

_Page = tuple[int, list[Subject]]
"""How many items a page held, and the entities that looked wrong."""


def verify_all(
    store: DynamoStore,
    generations: Sequence[Generation],
    report: Callable[[list[Subject]], object],
    pace: Pace,
    settle: float = SETTLE_SECONDS,
    advance: Callable[[int], object] = lambda items: None,
) -> None:
    """Scan both tables, passing confirmed faults to `report` as they are found."""
    held: dict[tuple[int, str], Subject] = {}

    def flush() -> None:
        report(confirm(store, held.values(), settle))
        held.clear()

    def receive(page: _Page) -> None:
        advance(page[0])
        for suspect in page[1]:
            known = held.setdefault((suspect.generation.number, suspect.entity), suspect)
            known.keys |= suspect.keys
            known.strays |= suspect.strays
        if len(held) >= HELD_SUSPECTS:
            flush()

    passes = (_unlisted_items, _unfounded_rows)
    tasks = (
        scan(store, generations, segment, pace) for scan in passes for segment in range(PARALLEL_SEGMENTS)
    )
    drain(tasks, receive, store.workers)
    flush()


def _unlisted_items(
    store: Table, generations: Sequence[Generation], segment: int, pace: Pace
) -> Iterator[_Page]:
    """Source to projection: items that the ledger does not hold live. The other pass checks those it does."""
    source = Table(generations[0].source, store.client)
    for items, _ in scan_segment(source, segment, PARALLEL_SEGMENTS, pace):
        jobs = [job for generation in generations for job in from_scan(generation, items)]
        entries = store.read([(job.generation, job.entity) for job in jobs])
        suspects = [
            _subject(job)
            for job, entry in zip(jobs, entries, strict=True)
            if any(change.key_id not in entry.live for change in job.changes)
        ]
        yield len(items), suspects


def _unfounded_rows(
    store: Table, generations: Sequence[Generation], segment: int, pace: Pace
) -> Iterator[_Page]:
    """Projection to source: each entry against its source items and rows, and each row against its entry."""
    by_number = {generation.number: generation for generation in generations}
    for items, _ in scan_segment(store, segment, PARALLEL_SEGMENTS, pace):
        subjects, entries, rows = [], [], []
        for item in items:
            kind, number, rest = owner(item["pk"]["S"])
            if not (generation := by_number.get(number)):
                continue
            sk = item["sk"]["S"]
            if kind == "row":
                entity = generation.projection.entity_of_row(sk)
                # A planted row can end in anything, and its entity must still fit a key.
                rows.append(Subject(generation, clip(entity, ENTITY_BYTES * 2), strays={(rest, sk)}))
            elif sk == "ledger":
                subjects.append(Subject(generation, rest))
                entries.append(ledger.from_attributes(item))
        examine(store, subjects, entries)
        owners = store.read([row.address for row in rows])
        strays = [row for row, entry in zip(rows, owners, strict=True) if not is_recorded(entry, *row.strays)]
        yield len(items), [each for each in subjects if each.faults] + strays


def subjects_for(generations: Iterable[Generation], keys: Sequence[Item]) -> list[Subject]:
    return [_subject(job) for job in _jobs_for(generations, keys)]


def refresh(
    store: DynamoStore, generations: Iterable[Generation], keys: Sequence[Item], deadline: float
) -> Outcome:
    """Bring these keys' rows in line with the source without looking first: for a batch given up on."""
    return commit(store, _jobs_for(generations, keys), deadline)


def repair(store: DynamoStore, subjects: Iterable[Subject]) -> None:
    """Rule 7. Nothing seen earlier is trusted: the repair reads the ledger and the source again."""
    jobs = [
        Job(
            *each.address,
            [Change(key, key_id, None, None) for key_id, key in each.keys.items()],
            repair=True,
            strays=frozenset(each.strays),
        )
        for each in subjects
        if any(fault.mendable for fault in each.faults)
    ]
    commit(store, jobs).check()


def _jobs_for(generations: Iterable[Generation], keys: Sequence[Item]) -> list[Job]:
    jobs = []
    for generation in generations:
        for key in keys:
            if key.keys() != set(generation.key_names):
                raise RecordError(
                    f"a key has {', '.join(key)}, but table {generation.source} is keyed by "
                    f"{', '.join(generation.key_names)}; use records of that table"
                )
        jobs += from_keys(generation, keys)
    return jobs


def _subject(job: Job) -> Subject:
    return Subject(job.generation, job.entity, {change.key_id: change.key for change in job.changes})
