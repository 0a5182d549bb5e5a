"""What a caller's value, bound or prefix means for one sort field."""

from collections.abc import Callable
from typing import NamedTuple

from sortview.definitions import times
from sortview.errors import QueryError, suggest
from sortview.stored import keys
from sortview.stored.layout import Column
from sortview.values import Item, Value, as_text, from_python

_BEFORE_MISSING = "}"


class Span(NamedTuple):
    """Keys from this field on, both ends inclusive. Where the key cannot tell, a row must pass the checks."""

    low: str = ""
    high: str = _BEFORE_MISSING
    checks: tuple[Callable[[Item], bool], ...] = ()

    def both(self, other: "Span") -> "Span":
        return Span(max(self.low, other.low), min(self.high, other.high), self.checks + other.checks)


def value_of(field: str, given: object) -> Value:
    try:
        return from_python(given)
    except ValueError as error:
        raise QueryError(f"the value for {field} cannot be used: {error}") from None


def part_of(column: Column, given: object, room: int) -> str:
    if column.kind == "timestamp" and (whole := times.period(given)):
        return keys.time_part(whole.first, column.descending)
    if (part := column.encode(value_of(column.name, given), room)) is None:
        raise QueryError(f"{column.name} is sorted as a {column.kind}; give one in place of {given!r}")
    return part


def period_span(column: Column, whole: times.Period) -> Span:
    parts = [keys.time_part(end, column.descending) for end in whole]
    return Span(min(parts), max(parts) + keys.AFTER)


def bounded(column: Column, given: object, room: int) -> Span:
    """The keys that a bound takes in: a whole period, all values with the same head, or just the value."""
    if column.kind == "timestamp" and (whole := times.period(given)):
        return period_span(column, whole)
    part = part_of(column, given, room)
    if column.is_unranked(part):
        ranked = [as_text(value) or "" for value in column.rank]
        raise QueryError(f"{given!r} is outside the rank of {column.name}; {suggest(str(given), ranked)}")
    if head := _head(column, given, room):
        return Span(head, keys.successor(head))
    return Span(part, part + keys.AFTER)


def between(column: Column, start: object, end: object, room: int) -> Span:
    span = Span()
    first, last = (None if each is None else part_of(column, each, keys.WHOLE) for each in (start, end))
    if first is not None:
        exact = (lambda item: column.whole_part(item) >= first,) if _head(column, start, room) else ()
        span = span.both(Span(low=bounded(column, start, room).low, checks=exact))
    if last is not None:
        exact = (lambda item: column.whole_part(item) <= last,) if _head(column, end, room) else ()
        span = span.both(Span(high=bounded(column, end, room).high, checks=exact))
    if span.low > span.high or (span.checks and first and last and first > last):
        raise QueryError(
            f"{start!r} comes after {end!r} in the order of {column.name}; swap them: "
            "bounds follow the definition's order, even where it is descending or read in reverse"
        )
    return span


def prefixed(column: Column, prefix: object, room: int) -> Span:
    if column.rank or column.kind in ("number", "timestamp"):
        sorted_as = "by rank" if column.rank else f"as a {column.kind}"
        raise QueryError(f"prefix is for text, and {column.name} is sorted {sorted_as}; use start and end")
    if not isinstance(prefix, str):
        raise QueryError(f"the prefix is {prefix!r}; give text")
    whole = part_of(column, prefix, keys.WHOLE)
    whole = whole[:-1] if column.descending else whole  # Descending text ends with a mark.
    if head := _head(column, prefix, room):
        return Span(head, keys.successor(head), (lambda item: column.whole_part(item).startswith(whole),))
    return Span(whole, keys.successor(whole))


def _head(column: Column, given: object, room: int) -> str | None:
    """What the key keeps of a value, if that is not all of it."""
    part = part_of(column, given, room)
    return None if part == part_of(column, given, keys.WHOLE) else keys.head_of(part)
