"""Pages: from a cursor either way, at an offset, or around one item."""

from functools import partial
from itertools import islice
from typing import NamedTuple

from sortview.errors import QueryError
from sortview.reading import counting
from sortview.reading.counting import Located
from sortview.reading.cursors import Position, Start, resume, write_cursor
from sortview.reading.merge import Found, Reading
from sortview.stored.keys import key_id
from sortview.stored.ledger import EntryName, sound_entry
from sortview.values import Item

_LOOKS = 5  # A row can move between the read of its entry and the read of its neighbours.
_MOST = 2**31 - 100  # DynamoDB's Limit has 32 bits.


class Rows(NamedTuple):
    """A page, in wire form."""

    found: list[Found]
    following: Start | None = None
    preceding: Start | None = None

    def cursors(self, reading: Reading) -> tuple[str | None, str | None]:
        following, preceding = (
            write_cursor(reading.selection, each) if each else None
            for each in (self.following, self.preceding)
        )
        return following, preceding


def check_number(name: str, given: object, least: int) -> None:
    if not (type(given) is int and least <= given < _MOST):
        raise QueryError(f"the {name} is {given!r}; give a whole number from {least}")


def page(reading: Reading, limit: int | None, cursor: str | None = None, offset: int = 0) -> Rows:
    if limit is not None:
        check_number("limit", limit, 1)
    check_number("offset", offset, 0)
    if cursor is not None and offset:
        raise QueryError("a cursor and an offset both say where to start; give one")
    if cursor is not None:
        start: Start | None = resume(reading.selection, cursor)
        skip = 0
    elif sought := counting.seek(reading, offset):
        start, skip = sought
    else:
        return Rows([], None, Start(Position("" if reading.selection.reverse else "~~"), back=True))
    wanted = limit and min(skip + limit + 1, _MOST)  # One more shows whether the listing goes on.
    found = list(islice(reading.rows(start, wanted), skip, wanted))
    more = limit is not None and len(found) > limit
    found = found[:limit]
    if not found:
        behind = start.turned() if start and not skip else None
        return Rows([], behind, None) if start and start.back else Rows([], None, behind)
    if start and start.back:
        return _between(reading, found[::-1], more_before=more, more_after=True)
    return _between(reading, found, more_before=bool(start or skip), more_after=more)


def _between(reading: Reading, found: list[Found], more_before: bool, more_after: bool) -> Rows:
    following = Start(reading.position(found[-1])) if more_after else None
    return Rows(found, following, Start(reading.position(found[0]), back=True) if more_before else None)


def around(reading: Reading, key: Item, count: int) -> Rows:
    """Empty if the item has no row in the selection."""
    check_number("count", count, 0)
    last = None
    for _ in range(_LOOKS):
        if (row := locate(reading, key)) in (None, last) or row is None:
            return Rows([])
        sides = [
            partial(_take, reading, Start(row.position, back=True), count + 1),
            partial(_take, reading, Start(row.position, inclusive=True), count + 2),
        ]
        before, after = reading.storage.together(sides)
        if after and after[0].rest == row.position.rest:
            found = before[:count][::-1] + after[: count + 1]
            return _between(reading, found, len(before) > count, len(after) > count + 1)
        last = row
    raise QueryError("the item's row kept moving while its neighbours were read; try again")


def position(reading: Reading, key: Item) -> int | None:
    if (row := locate(reading, key)) is None:
        return None
    if reading.filters:  # The row itself may be left out.
        first = _take(reading, Start(row.position, inclusive=True), 1)
        if not first or first[0].rest != row.position.rest:
            return None
    return counting.position(reading, row)


def _take(reading: Reading, start: Start, count: int) -> list[Found]:
    return list(islice(reading.rows(start, count), count))


def locate(reading: Reading, key: Item) -> Located | None:
    selection = reading.selection
    generation = selection.generation
    if (entity := generation.projection.entity(key, key_id(key))) is None:
        return None
    entry = sound_entry(reading.storage.items, EntryName(generation, entity))
    shown: dict[tuple[str, str], Located] = {}  # By rest and digest, as equal rows show once.
    for branch in selection.branches:
        for seat, stamp in entry.rows.items():
            if seat.partition == branch.partition and branch.rows.holds(stamp.sk):
                where = Position(stamp.sk[len(branch.prefix) :], branch.listing if reading.has_ties else 0)
                shown.setdefault((where.rest, stamp.digest), Located(where, stamp.sk, 1))
    if not shown:
        return None
    first = (max if selection.reverse else min)(shown.values())
    return first._replace(alongside=sum(rest == first.position.rest for rest, _ in shown))
