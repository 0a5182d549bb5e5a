"""Finding drift between source and projection."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from sortview.dynamo.table import Table
from sortview.errors import CatalogError, NotReadyError
from sortview.stored.catalog import Generation, owner
from sortview.stored.keys import ENTITY_BYTES, clip, key_id
from sortview.values import Item
from sortview_processor.drift.diagnosis import DAMAGED, is_key_of, is_recorded, sound_entry
from sortview_processor.drift.inspection import Subject, confirm, examine, read_entries
from sortview_processor.drift.repair import refresh
from sortview_processor.engine.changes import Job, from_keys, from_scan
from sortview_processor.storage.dynamo import DynamoStore
from sortview_processor.storage.scan import PARALLEL_SEGMENTS, Pace, drain, scan_segment

HELD_SUSPECTS = 5_000  # Bounds memory: at this many the scan waits while they are settled.

Report = Callable[[list[Subject]], object]

_Page = tuple[int, list[Subject]]
"""How many items a page held, and the entities that looked wrong."""


def verify_all(
    store: DynamoStore,
    generations: Sequence[Generation],
    report: Report,
    pace: Pace,
    settle: float,
    advance: Callable[[int], object] = lambda items: None,
) -> None:
    """Scan both tables, passing confirmed faults to `report` as they are found."""
    passes = (_unlisted_items, _unfounded_rows)
    tasks = (
        scan(store, generations, segment, pace) for scan in passes for segment in range(PARALLEL_SEGMENTS)
    )
    _sift(store, generations, tasks, report, settle, advance)


def verify_keys(
    store: DynamoStore,
    generations: Sequence[Generation],
    keys: Iterable[Item],
    report: Report,
    pace: Pace,
    settle: float,
    advance: Callable[[int], object] = lambda items: None,
    unbuilt: Sequence[Generation] = (),
) -> None:
    """Check the entities of these keys, and refresh them in the `unbuilt` generations.

    One of those lacks rows by nature, so it cannot be judged; but it missed the same batches.
    """

    def pages() -> Iterator[_Page]:
        remaining = iter(keys)
        while page := list(islice(remaining, pace.page_items)):
            pace.admit(len(page))
            examine(store, subjects := subjects_for(generations, page))
            if damaged := next((each for each in subjects if DAMAGED in each.faults), None):
                raise CatalogError(
                    f"the ledger entry of {damaged.entity} in {damaged.generation.name!r} is damaged, so "
                    "only a scan can find its rows; run `sortview verify --repair` with no keys or files"
                )
            refresh(store, unbuilt, page).check()
            yield len(page), [each for each in subjects if each.faults]

    _sift(store, generations, [pages()], report, settle, advance)


def _sift(
    store: DynamoStore,
    generations: Sequence[Generation],
    tasks: Iterable[Iterator[_Page]],
    report: Report,
    settle: float,
    advance: Callable[[int], object],
) -> None:
    """Gather suspects, so that many share one wait, and report those whose faults last."""
    held: dict[tuple[int, str], Subject] = {}

    def flush() -> None:
        confirmed = confirm(store, held.values(), settle)
        # A retired generation drifts by design, and a repair would write behind its sweep.
        catalog = store.catalog()
        if gone := next((each for each in generations if each != catalog.find(each.name, "ready")), None):
            raise NotReadyError(f"{gone.name!r} was rebuilt or removed during this run; verify again")
        report(confirmed)
        held.clear()

    def receive(page: _Page) -> None:
        advance(page[0])
        for suspect in page[1]:
            known = held.setdefault((suspect.generation.number, suspect.entity), suspect)
            known.keys |= suspect.keys
            known.strays |= suspect.strays
        if len(held) >= HELD_SUSPECTS:
            flush()

    drain(tasks, receive, store.workers)
    flush()


def _unlisted_items(
    store: Table, generations: Sequence[Generation], segment: int, pace: Pace
) -> Iterator[_Page]:
    """Source to projection: items that the ledger does not hold live. The other pass checks those it does."""
    source = Table(generations[0].source, store.client)
    for items, _ in scan_segment(source, segment, PARALLEL_SEGMENTS, pace):
        subjects = [_subject(job) for generation in generations for job in from_scan(generation, items)]
        pairs = zip(subjects, read_entries(store, subjects), strict=True)
        yield len(items), [each for each, entry in pairs if not entry or each.keys.keys() - entry.live.keys()]


def _unfounded_rows(
    store: Table, generations: Sequence[Generation], segment: int, pace: Pace
) -> Iterator[_Page]:
    """Projection to source: each entry against its source items and rows, and each row against its entry."""
    by_number = {generation.number: generation for generation in generations}
    for items, _ in scan_segment(store, segment, PARALLEL_SEGMENTS, pace):
        subjects, entries, rows = [], [], []
        for item in items:
            _, number, rest = owner(item["pk"]["S"])
            if not (generation := by_number.get(number)):
                continue
            key = {"pk": item["pk"], "sk": item["sk"]}  # One that is not spelled our way, nothing reads.
            if key == generation.row_key(rest, item["sk"]["S"]):
                rows.append(_owner_of_row(generation, rest, item))
            elif key == generation.ledger_key(rest):
                subjects.append(Subject(generation, rest))
                entries.append(sound_entry(generation, rest, item))
        examine(store, subjects, entries)
        owners = zip(rows, read_entries(store, rows), strict=True)
        strays = [row for row, entry in owners if not is_recorded(entry, *row.strays)]
        yield len(items), [each for each in subjects if each.faults] + strays


def _owner_of_row(generation: Generation, partition: str, row: Item) -> Subject:
    """With the source key that the row carries: if only its entry was lost, a repair must keep the row."""
    sk, item = row["sk"]["S"], row.get("item", {}).get("M", {})
    # A planted row can end in anything, and its entity must still fit a key.
    entity = clip(generation.projection.entity_of_row(sk), ENTITY_BYTES * 2)
    key = {name: item[name] for name in generation.key_names if name in item}
    keys = {key_id(key): key} if is_key_of(generation, entity, key) else {}
    return Subject(generation, entity, keys, {(partition, sk)})


def subjects_for(generations: Iterable[Generation], keys: Sequence[Item]) -> list[Subject]:
    return [_subject(job) for generation in generations for job in from_keys(generation, keys)]


def _subject(job: Job) -> Subject:
    return Subject(job.generation, job.entity, {change.key_id: change.key for change in job.changes})
