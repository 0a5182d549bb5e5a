"""Rule 11: what differs between an entity's source items, its ledger entry and its stored rows."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from sortview.stored.ledger import Damaged, Entry
from sortview.stored.projection import Projection
from sortview.stored.rows import DAMAGED, REJECTED, Address, Placement, Rejected, Unlisted, shown, stamps
from sortview.values import Item
from sortview_processor.builds.examiner import wider_identity
from sortview_processor.builds.misfits import doubled_remedy

Kind = Literal["missing", "ghost", "wrong", "rejected", "doubled", "miscounted"]


class Fault(NamedTuple):
    kind: Kind
    detail: str
    mark: object
    """Stays the same for as long as this very fault lasts. Mere lag changes it, as the slot advances."""
    key_ids: tuple[str, ...] = ()
    """The source keys at fault, where that is not the whole entity."""

    @property
    def mendable(self) -> bool:
        """The others are in the source item or the definition, or (rule 15) need a rebuild."""
        return self.kind in ("missing", "ghost", "wrong")


DAMAGED_ENTRY = Fault("wrong", "its ledger entry is damaged", None)


def source_faults(
    projection: Projection, entry: Entry, keys: Mapping[str, Item], placements: Mapping[str, Placement]
) -> list[Fault]:
    """Compare the ledger with the source. `keys` and `placements`, by `key_id`, cover every live slot."""
    unfinished = [Fault("wrong", "a move in several steps stopped part-way", entry.rev)] * entry.unfinished
    if entry.sealed:
        return [*unfinished, Fault("rejected", entry.rejected or "", None)]
    faults = [fault for key_id, each in placements.items() if (fault := _slot_fault(entry, key_id, each))]
    wanted = shown((keys[key_id], each) for key_id, each in placements.items())
    faults += unfinished
    if not faults and entry.rows != stamps(wanted):
        faults.append(Fault("wrong", "its ledger entry names rows that no source key calls for", entry.rev))
    faults += (
        Fault("rejected", each.reason, None, (key_id,))
        for key_id, each in placements.items()
        if isinstance(each, Rejected)
    )
    live = tuple(sorted(key_id for key_id, each in placements.items() if each.rows))
    if len(live) > 1:
        remedy = doubled_remedy(wider_identity(projection, [keys[key_id] for key_id in live]))
        faults.append(Fault("doubled", f"it is live under {len(live)} source keys; {remedy}", None, live))
    return faults


def _slot_fault(entry: Entry, key_id: str, placement: Placement) -> Fault | None:
    slot, live = entry.slot(key_id), entry.live.get(key_id)
    # A record that only names its key, as all do on a KEYS_ONLY stream, advances just the slot's time.
    mark, keys = (key_id, slot and (slot.sequence, slot.written)), (key_id,)
    if not live:
        return Fault("missing", "the source item is not listed", mark, keys) if placement.rows else None
    if isinstance(placement, Unlisted):
        return Fault("ghost", f"it should not be listed: {placement.reason}", mark, keys)
    if (stamps(live.held) if live.held else entry.rows) == stamps(placement):
        return None
    return Fault("wrong", "it is listed as it was before a later change", mark, keys)


def addresses(entry: Entry | Damaged) -> dict[Address, str]:
    """The rows that an entry has, each with its digest."""
    rows = entry.rows if isinstance(entry, Entry) else {}
    return {Address(seat.partition, stamp.sk): stamp.digest for seat, stamp in rows.items()}


def row_faults(entry: Entry | Damaged, stored: Mapping[Address, str]) -> Iterator[Fault]:
    """Compare the rows with the ledger. `stored` has the digest of each row that was found."""
    recorded = addresses(entry)
    for row, digest in recorded.items():
        if row not in stored:
            yield Fault("missing", f"its row in {partition_name(row.partition)} is gone", row)
        elif stored[row] != digest:
            yield Fault("wrong", f"its row in {partition_name(row.partition)} was altered", row)
    for row in stored:
        if row.partition == DAMAGED:
            yield Fault("wrong", "the handler skipped a change to it", row)
        elif row not in recorded:
            where = partition_name(row.partition)
            yield Fault("ghost", f"a row in {where} is unknown to the ledger (sk {row.sk})", row)


def partition_name(partition: str) -> str:
    return "the list of rejections" if partition == REJECTED else f"partition {partition or '[]'}"
