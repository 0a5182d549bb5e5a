"""Finding drift between source and projection."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from sortview.errors import CatalogError, NotReadyError
from sortview.stored.catalog import Generation
from sortview.stored.keys import key_id
from sortview.stored.ledger import EntryName, is_key_of
from sortview.stored.rows import DAMAGED, REJECTED, Address
from sortview.values import Item, read_item
from sortview_processor.builds.fit import Fit
from sortview_processor.drift.diagnosis import DAMAGED_ENTRY
from sortview_processor.drift.inspection import Subject, confirm, examine
from sortview_processor.drift.recount import miscounted
from sortview_processor.drift.repair import refresh
from sortview_processor.drift.sieve import Owned, Sieve, owned
from sortview_processor.engine.changes import Job, from_keys
from sortview_processor.storage.dynamo import DynamoStore
from sortview_processor.storage.scan import PARALLEL_SEGMENTS, Pace, drain, scan_segment

HELD_SUSPECTS = 5_000  # Bounds memory: at this many the scan waits while they are settled.

OnFaults = Callable[[list[Subject]], object]


class _Scanned(NamedTuple):
    is_source: bool
    items: list[Item]


def verify_all(
    store: DynamoStore,
    generations: Sequence[Generation],
    on_faults: OnFaults,
    pace: Pace,
    settle: float,
    advance: Callable[[int], object] = lambda items: None,
) -> list[Fit]:
    """Scan both tables, passing on confirmed faults as they are found. Returns each generation's fit.

    The first scan only sieves. If anything differs, a second gathers the leads to just those entities.
    """
    sieve = Sieve(generations)

    def first(page: _Scanned) -> None:
        (sieve.add_source if page.is_source else sieve.add_projection)(page.items)
        advance(len(page.items))

    _scan_both(store, generations, pace, first)
    suspects, partitions = _Suspects(store, generations, on_faults, settle), set[tuple[int, str]]()

    def second(page: _Scanned) -> None:
        if page.is_source:
            items = [read_item(item, generations[0].followed.key_names) for item in page.items]
            leads = subjects_for(generations, items)
        else:
            ours = list(owned(sieve.generations, page.items))
            leads = [_lead(each) for each in ours if each.kind != "tally"]
            partitions.update(
                (each.generation.number, each.name)
                for each in ours
                if each.kind != "ledger" and sieve.partitions.differs(each.generation, each.name)
            )
        suspects.add(lead for lead in leads if sieve.entities.differs(*lead.name))

    if sieve.entities or sieve.partitions:
        _scan_both(store, generations, pace, second)
    suspects.settle()
    counted = [
        (sieve.generations[number], name)
        for number, name in sorted(partitions)
        if name not in (REJECTED, DAMAGED)
    ]
    suspects.report(
        list(miscounted(store, [(each, name) for each, name in counted if each.definition.count], settle))
    )
    return [sieve.examiners[each.number].fit() for each in generations]


def verify_keys(
    store: DynamoStore,
    generations: Sequence[Generation],
    keys: Iterable[Item],
    on_faults: OnFaults,
    pace: Pace,
    settle: float,
    advance: Callable[[int], object] = lambda items: None,
    unbuilt: Sequence[Generation] = (),
) -> None:
    """Check the entities of these keys, and refresh them in the `unbuilt` generations.

    One of those lacks rows by nature, so it cannot be judged; but it missed the same batches.
    """
    suspects, remaining = _Suspects(store, generations, on_faults, settle), iter(keys)
    while page := list(islice(remaining, pace.page_items)):
        pace.admit(len(page))
        examine(store, subjects := subjects_for(generations, page))
        if damaged := next((each for each in subjects if DAMAGED_ENTRY in each.faults), None):
            raise CatalogError(
                f"the ledger entry of {damaged.entity} in {damaged.generation.name!r} is damaged, so "
                "only a scan can find its rows; run `sortview verify --repair` with no keys or files"
            )
        refresh(store, unbuilt, page).check()
        advance(len(page))
        suspects.add(each for each in subjects if each.faults)
    suspects.settle()


def _scan_both(
    store: DynamoStore, generations: Sequence[Generation], pace: Pace, receive: Callable[[_Scanned], None]
) -> None:
    source = store.beside(generations[0].followed.table)

    def scan(is_source: bool, segment: int) -> Iterator[_Scanned]:
        for page in scan_segment(source if is_source else store, segment, PARALLEL_SEGMENTS, pace):
            yield _Scanned(is_source, page.items)

    tasks = (scan(is_source, segment) for is_source in (False, True) for segment in range(PARALLEL_SEGMENTS))
    drain(tasks, receive, store.workers)


class _Suspects:
    """Gathers suspects, so that many share one wait, and reports those whose faults last."""

    def __init__(
        self, store: DynamoStore, generations: Sequence[Generation], on_faults: OnFaults, settle: float
    ) -> None:
        self._store = store
        self._generations = generations
        self._on_faults = on_faults
        self._settle = settle
        self._held: dict[tuple[int, str], Subject] = {}

    def add(self, leads: Iterable[Subject]) -> None:
        for lead in leads:
            known = self._held.setdefault((lead.generation.number, lead.entity), lead)
            known.keys |= lead.keys
            known.strays |= lead.strays
        if len(self._held) >= HELD_SUSPECTS:
            self.settle()

    def settle(self) -> None:
        self.report(confirm(self._store, self._held.values(), self._settle))
        self._held.clear()

    def report(self, subjects: list[Subject]) -> None:
        # A retired generation drifts by design, and a repair would write behind its sweep.
        served = {each.number for each in self._store.catalog().generations if each.state == "ready"}
        if gone := next((each for each in self._generations if each.number not in served), None):
            raise NotReadyError(f"{gone.name!r} was rebuilt or removed during this run; verify again")
        self._on_faults(subjects)


def _lead(found: Owned) -> Subject:
    """A row comes with the source key that it carries: if only its entry was lost, a repair must keep it."""
    subject = Subject(found.generation, found.entity)
    if found.kind == "row":
        subject.strays.add(Address(found.name, found.item["sk"]["S"]))
        item = found.item.get("item", {}).get("M", {})
        if found.name in (REJECTED, DAMAGED):
            item = item.get("key", {}).get("M", {})
        key = read_item(item, found.generation.followed.key_names)
        if is_key_of(EntryName(found.generation, subject.entity), key, key_id(key)):
            subject.keys[key_id(key)] = key
    return subject


def subjects_for(generations: Iterable[Generation], keys: Sequence[Item]) -> list[Subject]:
    return [_subject(job) for generation in generations for job in from_keys(generation, keys)]


def _subject(job: Job) -> Subject:
    return Subject(job.generation, job.entity, {change.key_id: change.key for change in job.changes})
