"""Changes: what a record, a scanned item or a bare key asks of one generation, grouped by entity."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from sortview.errors import RecordError
from sortview.stored.catalog import WORKER_SECONDS, Generation
from sortview.stored.keys import key_id
from sortview.stored.ledger import EntryName
from sortview.stored.projection import Projection
from sortview.stored.rows import Address, Listed, Placement, stamps
from sortview.values import Item
from sortview_processor.engine.records import Record


@dataclass(slots=True)
class Numbered:
    """Rule 1: a record's image, which applies if its number exceeds its slot's."""

    key: Item
    key_id: str
    placement: Placement
    sequence: int
    created: float | None = None


@dataclass(slots=True)
class Scanned:
    """Rule 8: an image from a scan, which loses to any slot."""

    key: Item
    key_id: str
    placement: Placement


@dataclass(slots=True)
class Imposed:
    """An image that applies whatever its slot holds: read from the source, or typed with no number."""

    key: Item
    key_id: str
    placement: Placement


@dataclass(slots=True)
class Named:
    """Rule 7: a key whose image is to be read from the source."""

    key: Item
    key_id: str
    created: float | None = None


Change = Numbered | Scanned | Imposed | Named


@dataclass(slots=True)
class Job:
    """All that one batch asks of one entity."""

    generation: Generation
    entity: str
    changes: list[Change]
    position: int = 0  # Of its earliest record in the batch.
    # A repair rewrites the rows that the ledger believes present, and deletes the strays.
    repair: bool = False
    strays: frozenset[Address] = frozenset()

    @property
    def name(self) -> EntryName:
        return EntryName(self.generation, self.entity)


class _Jobs(dict[str, Job]):
    def __init__(self, generation: Generation) -> None:
        self._generation = generation

    def add(self, entity: str, change: Change, position: int = 0) -> None:
        if job := self.get(entity):
            job.changes.append(change)
        else:
            self[entity] = Job(self._generation, entity, [change], position)


def from_recording(generation: Generation, records: Iterable[Record]) -> list[Job]:
    """Every record counts: no backfill stands behind a replay."""
    projection, jobs = generation.projection, _Jobs(generation)
    for record in records:
        key, slot = record.key, record.key_id
        if (entity := projection.entity(key, slot)) is not None:
            placement, sequence = projection.place(entity, key, record.image), record.sequence
            jobs.add(
                entity,
                Imposed(key, slot, placement)
                if sequence is None
                else Numbered(key, slot, placement, sequence),
            )
    return list(jobs.values())


def from_stream(generation: Generation, batch: Sequence[Record]) -> list[Job]:
    """The net change of each key in a live batch."""
    histories: dict[str, list[Record]] = {}
    positions: dict[str, int] = {}
    for position, record in enumerate(batch):
        if concerns(generation, record):
            histories.setdefault(record.key_id, []).append(record)
            positions.setdefault(record.key_id, position)
    projection, jobs = generation.projection, _Jobs(generation)
    for slot, history in histories.items():
        entity = projection.entity(history[-1].key, slot)
        if entity is not None and (change := _net_change(generation, entity, history)):
            jobs.add(entity, change, positions[slot])
    return list(jobs.values())


def concerns(generation: Generation, record: Record) -> bool:
    """Not a record of another stream, nor (rule 20) one so much older that the scan covers it."""
    if record.stream and record.stream != generation.followed.stream:
        return False
    created, registered = record.created(), generation.registered
    return created is None or registered is None or created > registered - WORKER_SECONDS


def _net_change(generation: Generation, entity: str, history: list[Record]) -> Change | None:
    """The newest record that changes anything stands for all: each would apply only to be replaced by it."""
    projection = generation.projection
    if len(history) > 1 and all(record.sequence for record in history):
        history.sort(key=lambda record: record.sequence or 0)
    for record in reversed(history):
        created = record.created()
        if record.bare:
            return Named(record.key, record.key_id, created)
        placement = projection.place(entity, record.key, record.image)
        if _changes_nothing(projection, entity, record, placement):
            continue
        # Rule 9: an old record only names a key. So does a test event that lacks its number or stream.
        if not record.sequence or not record.stream or _is_old(generation, created):
            return Named(record.key, record.key_id, created if record.stream else None)
        return Numbered(record.key, record.key_id, placement, record.sequence, created)
    return None


def _is_old(generation: Generation, created: float | None) -> bool:
    return created is not None and (generation.registered is None or created <= generation.registered)


def _changes_nothing(projection: Projection, entity: str, record: Record, placement: Placement) -> bool:
    """Rule 5: a record may be dropped unread only on the evidence of its own two images."""
    if record.name == "INSERT":
        return not placement.rows
    if isinstance(placement, Listed) and _changes_a_copied_value(projection, record):
        return False
    old = record.old_image(projection.attributes)
    return old is not None and stamps(placement) == stamps(projection.place(entity, record.key, old))


def _changes_a_copied_value(projection: Projection, record: Record) -> bool:
    """Then the rows differ, which spares placing the old image. A set may differ only in its order."""
    old, new = record.body.get("OldImage"), record.image or {}
    if isinstance(old, dict):
        for name in projection.verbatim:
            value = new.get(name)
            if value and value != old.get(name) and ("S" in value or "N" in value):
                return True
    return False


def placed(generation: Generation, items: Iterable[Item]) -> Iterator[tuple[Item, Scanned]]:
    """Each whole source item, with where it stands."""
    projection, source = generation.projection, generation.followed
    for item in items:
        key = source.key_of(item)
        yield item, Scanned(key, key_id(key), projection.stand(key, item))


def from_scan(generation: Generation, scanned: Iterable[Scanned]) -> list[Job]:
    """Items that are not listed need no slot: the stream brings every later change."""
    projection, jobs = generation.projection, _Jobs(generation)
    for change in scanned:
        if change.placement.rows and (entity := projection.entity(change.key, change.key_id)) is not None:
            jobs.add(entity, change)
    return list(jobs.values())


def from_keys(generation: Generation, keys: Iterable[Item]) -> list[Job]:
    """Rule 7: keys to refresh from the source."""
    source, jobs = generation.followed, _Jobs(generation)
    for slot, key in {key_id(key): key for key in keys}.items():
        if key.keys() != set(source.key_names):
            raise RecordError(
                f"a key has {', '.join(key)}, but table {source.table} is keyed by "
                f"{', '.join(source.key_names)}; use records of that table"
            )
        if (entity := generation.projection.entity(key, slot)) is not None:
            jobs.add(entity, Named(key, slot))
    return list(jobs.values())
