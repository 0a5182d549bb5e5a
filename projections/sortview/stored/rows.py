"""Rows, and where an image stands: listed, rejected or unlisted."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from decimal import Decimal
from typing import ClassVar, NamedTuple

from sortview.stored import keys
from sortview.values import Item, read_item, to_json

REJECTED = "!!rejected"
DAMAGED = "!!damaged"
"""The partitions that list entities in trouble, for `status`. Escaping keeps real partitions out of them."""


class Seat(NamedTuple):
    """Which of its entity's rows a row is. A move stays in its seat, so no entity is there twice."""

    partition: str
    ordinal: int = 0


class Address(NamedTuple):
    partition: str
    sk: str


class Amounts(NamedTuple):
    """What a row adds to its tally, besides itself."""

    fanned: bool  # Its entity may have the same row in other partitions.
    sums: tuple[Decimal, ...]


class Stamp(NamedTuple):
    """What the ledger remembers of a row: enough to delete it, or to see that it is already right."""

    sk: str
    digest: str
    kilobytes: int
    amounts: Amounts | None = None  # None if it is not counted.


@dataclass(slots=True)
class Row:
    stamp: Stamp
    item: Item


@dataclass(slots=True)
class Listed:
    rows: Mapping[Seat, Row]
    unreadable: Set[str] = frozenset()  # Sort fields whose values sort last for that reason.
    uncut: Mapping[str, tuple[str, ...]] | None = None  # The values behind partition names that may be cut.


@dataclass(slots=True)
class Rejected:
    """Past a limit. Its one row is a marker."""

    rows: Mapping[Seat, Row]
    reason: str  # It is logged, so it quotes no item contents.


@dataclass(frozen=True, slots=True)
class Unlisted:
    reason: str
    rows: ClassVar[Mapping[Seat, Row]] = {}


Placement = Listed | Rejected | Unlisted

DELETED = Unlisted("deleted from the source")


def stamps(placement: Placement) -> dict[Seat, Stamp]:
    """The rows as a ledger entry has them. Two placements are alike if these are equal."""
    return {seat: row.stamp for seat, row in placement.rows.items()}


def stored_digest(row: Item) -> str:
    """The digest that the stamp of this stored row should have."""
    return keys.digest(to_json(read_item(row.get("item", {}).get("M", {})), sort_keys=True))


def shown(candidates: Iterable[tuple[Item, Placement]]) -> Placement:
    """Rule 16: of the source keys that are live at once, each partition shows its own greatest."""
    live = [(key, placement) for key, placement in candidates if placement.rows]
    if len(live) < 2:
        return next((placement for _, placement in live), DELETED)
    by_order = {keys.key_order(key): placement for key, placement in live}
    rows: dict[Seat, Row] = {}
    for order in sorted(by_order, reverse=True):
        taken = {seat.partition for seat in rows}
        rows |= {seat: row for seat, row in by_order[order].rows.items() if seat.partition not in taken}
    return Listed(rows)


def rejection(placement: Placement) -> str | None:
    """Why one of the source keys behind these rows is rejected, if one is."""
    marker = placement.rows.get(_MARKER)
    return marker.item["reason"]["S"] if marker else None


_MARKER = Seat(REJECTED)
