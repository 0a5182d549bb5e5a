"""Rule 11: what differs between an entity's source items, its ledger entry and its stored rows."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from sortview.ledger import Entry
from sortview.rows import REJECTED, Placement, shown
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

    @property
    def mendable(self) -> bool:
        """The others are in the source item or the definition, so no repair helps."""
        return self.kind not in ("rejected", "doubled")


def source_faults(entry: Entry, placements: Mapping[str, tuple[Item, Placement]]) -> Iterator[Fault]:
    """Compare the ledger with the source. `placements` covers every live slot, by `key_id`."""
    for key_id, (_, placement) in placements.items():
        slot, live = entry.slot(key_id), entry.live.get(key_id)
        mark = (key_id, slot and slot.sequence)
        if not live:
            if placement.partitions:
                yield Fault("missing", "the source item is not listed", mark)
        elif not placement.partitions:
            yield Fault("ghost", f"source key {key_id} is held live, but: {placement.reason}", mark)
        elif (
            not live.placement.alike(placement)
            if live.placement
            else entry.rows != dict.fromkeys(placement.partitions, placement.stamp)
        ):
            yield Fault("wrong", "it is listed as it was before a later change", mark)
    if entry.unfinished:
        yield Fault("wrong", "a move in several steps stopped part-way", entry.rev)
    if (wanted := shown(placements.values())).rejected:
        yield Fault("rejected", wanted.reason, None)
    live_keys = sorted(key_id for key_id, (_, placement) in placements.items() if placement.partitions)
    if len(live_keys) > 1:
        detail = f"it is live under {len(live_keys)} source keys ({', '.join(live_keys)}); delete all but one"
        yield Fault("doubled", detail, None)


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


def is_recorded(entry: Entry, row: Row) -> bool:
    return row[0] in entry.rows and entry.rows[row[0]].sk == row[1]


def _name(partition: str) -> str:
    return "the list of rejections" if partition == REJECTED else f"partition {partition or '[]'}"
