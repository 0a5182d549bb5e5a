"""Rule 11: what differs between an entity's source items, its ledger entry and its stored rows."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from sortview.errors import SortviewError
from sortview.stored import ledger
from sortview.stored.catalog import Generation
from sortview.stored.keys import key_id as id_of
from sortview.stored.ledger import Entry
from sortview.stored.rows import REJECTED, Placement, shown
from sortview.values import Item

Kind = Literal["missing", "ghost", "wrong", "rejected", "doubled"]
KINDS: tuple[Kind, ...] = ("missing", "ghost", "wrong", "rejected", "doubled")

Row = tuple[str, str]
"""A partition and a sort key."""


class Fault(NamedTuple):
    kind: Kind
    detail: str
    mark: object
    """Stays the same for as long as this very fault lasts. Mere lag changes it, as the slot advances."""
    key_ids: tuple[str, ...] = ()
    """The source keys at fault, where that is not the whole entity."""

    @property
    def mendable(self) -> bool:
        """The others are in the source item or the definition, so no repair helps."""
        return self.kind not in ("rejected", "doubled")


DAMAGED = Fault("wrong", "its ledger entry is damaged", None)


def sound_entry(generation: Generation, entity: str, attributes: Item) -> Entry | None:
    """The entry in a stored item, or None if sortview cannot have written it."""
    try:
        entry = ledger.from_attributes(attributes)
        sound = (
            all(
                is_key_of(generation, entity, slot.key) and id_of(slot.key) == name
                for name, slot in entry.live.items()
            )
            and all(isinstance(slot.since, int) for slot in entry.dead.values())
            and all(
                isinstance(partition, str)
                and isinstance(stamp.kilobytes, int)
                and generation.projection.entity_of_row(stamp.sk) == entity
                for partition, stamp in entry.rows.items()
            )
        )
    except (SortviewError, LookupError, TypeError, ValueError, AttributeError):
        return None
    return entry if sound and entry.rev else None


def is_key_of(generation: Generation, entity: str, key: Item) -> bool:
    """For keys read from the projection table, where anything may have been planted."""
    return (
        key.keys() == set(generation.key_names)
        and all(value.get("S") or value.get("N") or value.get("B") for value in key.values())
        and generation.projection.entity(key, id_of(key)) == entity
    )


def source_faults(entry: Entry, placements: Mapping[str, tuple[Item, Placement]]) -> list[Fault]:
    """Compare the ledger with the source. `placements` covers every live slot, by `key_id`."""
    faults = [
        fault
        for key_id, (_, placement) in placements.items()
        if (fault := _slot_fault(entry, key_id, placement))
    ]
    wanted = shown(placements.values())
    if entry.unfinished:
        faults.append(Fault("wrong", "a move in several steps stopped part-way", entry.rev))
    elif not faults and not _shows(entry, wanted):
        faults.append(Fault("wrong", "its ledger entry names rows that no source key calls for", entry.rev))
    if wanted.rejected:
        faults.append(Fault("rejected", wanted.reason, None))
    live = tuple(sorted(key_id for key_id, (_, placement) in placements.items() if placement.partitions))
    if len(live) > 1:
        faults.append(
            Fault("doubled", f"it is live under {len(live)} source keys; delete all but one", None, live)
        )
    return faults


def _slot_fault(entry: Entry, key_id: str, placement: Placement) -> Fault | None:
    slot, live = entry.slot(key_id), entry.live.get(key_id)
    mark, keys = (key_id, slot and slot.sequence), (key_id,)
    if not live:
        return Fault("missing", "the source item is not listed", mark, keys) if placement.partitions else None
    if not placement.partitions:
        return Fault("ghost", f"it should not be listed: {placement.reason}", mark, keys)
    if live.placement.alike(placement) if live.placement else _shows(entry, placement):
        return None
    return Fault("wrong", "it is listed as it was before a later change", mark, keys)


def _shows(entry: Entry, placement: Placement) -> bool:
    return entry.rows == dict.fromkeys(placement.partitions, placement.stamp)


def row_faults(entry: Entry, stored: Mapping[Row, str]) -> Iterator[Fault]:
    """Compare the rows with the ledger. `stored` has the digest of each row that was found."""
    for partition, stamp in entry.rows.items():
        row = (partition, stamp.sk)
        if row not in stored:
            yield Fault("missing", f"its row in {_name(partition)} is gone", row)
        elif stored[row] != stamp.digest:
            yield Fault("wrong", f"its row in {_name(partition)} was altered", row)
    for row in stored:
        if not is_recorded(entry, row):
            yield Fault("ghost", f"a row in {_name(row[0])} is unknown to the ledger (sk {row[1]})", row)


def is_recorded(entry: Entry | None, row: Row) -> bool:
    return entry is not None and row[0] in entry.rows and entry.rows[row[0]].sk == row[1]


def _name(partition: str) -> str:
    return "the list of rejections" if partition == REJECTED else f"partition {partition or '[]'}"
