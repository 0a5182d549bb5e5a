"""Changes: what a record, a scanned item or a bare key asks of one generation, grouped by entity."""

from collections.abc import Iterable
from math import inf
from typing import NamedTuple

from sortview.errors import RecordError
from sortview.stored.catalog import Generation
from sortview.stored.keys import key_id
from sortview.stored.rows import DELETED, Placement
from sortview.values import Item
from sortview_processor.engine.records import Record

SCANNED = 0
"""Rule 8: the version of a scanned image, which loses to any slot."""


class Change(NamedTuple):
    key: Item
    key_id: str
    sequence: int | None  # None applies whatever the slot holds, and keeps its number.
    placement: Placement | None  # None only names the key: its image is to be read from the source.
    position: int = 0  # Of its record in the batch.
    created: float = inf  # Of a live record.


class Job(NamedTuple):
    """All that one batch asks of one entity."""

    generation: Generation
    entity: str
    changes: list[Change]
    # A repair rewrites the rows that the ledger believes present, and deletes the strays (partition, sk).
    repair: bool = False
    strays: frozenset[tuple[str, str]] = frozenset()


def _group(generation: Generation, changes: Iterable[tuple[str, Change]]) -> list[Job]:
    jobs: dict[str, Job] = {}
    for entity, change in changes:
        if job := jobs.get(entity):
            job.changes.append(change)
        else:
            jobs[entity] = Job(generation, entity, [change])
    return list(jobs.values())


def from_recording(generation: Generation, records: Iterable[Record]) -> list[Job]:
    """Every record counts: no backfill stands behind a replay."""
    projection = generation.projection
    return _group(
        generation,
        [
            (entity, Change(key, slot, sequence, projection.place(entity, key, image)))
            for key, slot, image, sequence, _, _, _ in records
            if (entity := projection.entity(key, slot)) is not None
        ],
    )


def from_stream(generation: Generation, records: Iterable[tuple[int, Record]]) -> list[Job]:
    """Live records of this generation's stream, each with its position in the batch."""
    projection = generation.projection
    changes: list[tuple[str, Change]] = []
    newest: dict[str, tuple[int, str, Placement]] = {}  # By `key_id`.
    for position, record in reversed(list(records)):
        key, slot = record.key, record.key_id
        created = inf if (given := record.created()) is None else given
        # Rule 9: an old record only names a key. So does a test event that lacks its number or stream.
        sequence = record.sequence if record.stream and created > generation.registered else None
        if sequence and (later := newest.get(slot)) and sequence < later[0]:
            # Whenever this record applies, the later one applies after it: its image can never show.
            changes.append((later[1], Change(key, slot, sequence, later[2], position)))
            continue
        if (entity := projection.entity(key, slot)) is None:
            continue
        placement = projection.place(entity, key, record.image)
        if _changes_nothing(generation, entity, record, placement):
            continue
        if sequence:
            newest[slot] = (sequence, entity, placement)
        change = Change(key, slot, sequence, placement if sequence else None, position, created)
        changes.append((entity, change))
    return _group(generation, reversed(changes))


def _changes_nothing(generation: Generation, entity: str, record: Record, placement: Placement) -> bool:
    """Rule 5: a record may be dropped unread only on the evidence of its own two images."""
    if record.name == "INSERT":
        return placement.alike(DELETED)
    if _plainly_differs(record, placement):
        return False
    old = record.old_image()
    return old is not None and placement.alike(generation.projection.place(entity, record.key, old))


def _plainly_differs(record: Record, placement: Placement) -> bool:
    """Whether a text or number in the row has changed, which spares projecting the old image."""
    old, new = record.body.get("OldImage"), record.body.get("NewImage")
    if isinstance(old, dict) and new:
        for name, value in placement.item.items():
            if name in old and old[name] != new.get(name) == value and ("S" in value or "N" in value):
                return True
    return False


def from_scan(generation: Generation, items: Iterable[Item]) -> list[Job]:
    """Items that are not listed need no slot: the stream brings every later change."""
    projection = generation.projection
    changes = []
    for item in items:
        slot = key_id(key := generation.key_of(item))
        entity = projection.entity(key, slot)
        if entity is not None and (placement := projection.place(entity, key, item)).partitions:
            changes.append((entity, Change(key, slot, SCANNED, placement)))
    return _group(generation, changes)


def from_keys(generation: Generation, keys: Iterable[Item]) -> list[Job]:
    """Rule 7: keys to refresh from the source."""
    distinct = {key_id(key): key for key in keys}
    for key in distinct.values():
        if key.keys() != set(generation.key_names):
            raise RecordError(
                f"a key has {', '.join(key)}, but table {generation.source} is keyed by "
                f"{', '.join(generation.key_names)}; use records of that table"
            )
    return _group(
        generation,
        [
            (entity, Change(key, slot, None, None))
            for slot, key in distinct.items()
            if (entity := generation.projection.entity(key, slot)) is not None
        ],
    )
