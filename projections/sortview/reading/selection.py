"""From the arguments of a call to the stretches of keys that it reads."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from math import prod
from typing import NamedTuple

from sortview.definitions import times
from sortview.definitions.fields import fold
from sortview.errors import QueryError, suggest
from sortview.reading.bounds import Span, between, bounded, part_of, period_span, prefixed, value_of
from sortview.stored import keys
from sortview.stored.catalog import Generation
from sortview.stored.layout import FIELD_BYTES, Column
from sortview.stored.stretch import END, Stretch, under
from sortview.values import Item, as_text

MAX_BRANCHES = 100


@dataclass(frozen=True)
class AnyOf:
    values: tuple[object, ...]


def any_of(*values: object) -> AnyOf:
    """Several values for one partition field, or one field of `match`. Their rows are merged."""
    if len(values) == 1 and isinstance(values[0], list | tuple | set | frozenset):
        raise QueryError("any_of takes the values themselves; write any_of(*values)")
    return AnyOf(values)


@dataclass(frozen=True)
class Ask:
    """The arguments that say which rows a call is about."""

    partition: Sequence[object]
    match: Mapping[str, object] | None = None
    start: object = None
    end: object = None
    prefix: str | None = None
    reverse: bool = False


class Branch(NamedTuple):
    """One stored partition, with one value for each matched field."""

    partition: str
    listing: int  # Which of the call's listings it is in. The shards of one share a number.
    prefix: str  # The matched parts. What follows them in a key is its *rest*, by which branches merge.
    rows: Stretch

    def within(self, low: str = "", high: str = END) -> "Branch":
        """Narrowed to these rests."""
        return self._replace(rows=self.rows.within(self.prefix + low, self.prefix + high))


class TypeDoubt(NamedTuple):
    """The caller's values for a field that sorts by stored type. If no row has their type, they are wrong."""

    column: int
    types: frozenset[str]


class PeriodDoubt(NamedTuple):
    """A date that must stand for its first instant. If rows lie later in it, they would be missed."""

    field: str
    later: Stretch


@dataclass(frozen=True)
class Selection:
    generation: Generation
    branches: tuple[Branch, ...]
    fixed: int  # How many leading sort fields each branch fixes.
    listings: int
    reverse: bool
    checks: tuple[Callable[[Item], bool], ...] = ()  # For bounds that reach beyond the cut of a long value.
    doubts: tuple[TypeDoubt | PeriodDoubt, ...] = ()

    def within(self, low: str = "", high: str = END) -> "Selection":
        narrowed = (branch.within(low, high) for branch in self.branches)
        return replace(self, branches=tuple(branch for branch in narrowed if not branch.rows.empty))


@dataclass
class _Narrowing:
    """The keys under one partition that the arguments taken so far allow."""

    room: int
    prefixes: list[str] = field(default_factory=lambda: [""])
    spans: list[Span] | None = None  # Of the next field.
    types: list[TypeDoubt] = field(default_factory=list)
    later: list[tuple[str, str, Span]] = field(default_factory=list)  # Field, prefix and span of a doubt.


def select(generation: Generation, ask: Ask) -> Selection:
    layout = generation.layout
    matched = _matched(generation, ask.match or {})
    named = listings_of(generation, ask.partition)
    _check_branches(len(named) * (layout.definition.shards or 1) * prod(map(len, matched)))
    is_bounded = not (ask.start is ask.end is ask.prefix is None)
    narrowing, fixed = _Narrowing(layout.first_room), len(matched)
    for index, values in enumerate(matched):
        column = layout.columns[index]
        if index == fixed - 1 and not is_bounded and any(_period(column, each) for each in values):
            narrowing.spans, fixed = _periods(column, values, narrowing.room), index
        else:
            parts = _fix(narrowing, index, column, values)
            narrowing.room = min((layout.room_after(narrowing.room, each) for each in parts), default=0)
    if is_bounded:
        if fixed == len(layout.columns):
            raise QueryError(
                "the match fixes every sort field, leaving none to bound; drop the bounds or a match"
            )
        _bound(narrowing, fixed, layout.columns[fixed], ask)
    partitions = [(each, listing) for listing, texts in enumerate(named) for each in layout.partitions(texts)]
    branches = [
        Branch(partition, listing, prefix, rows)
        for (partition, listing), prefix in product(partitions, narrowing.prefixes)
        for rows in _stretches(generation.row_pk(partition), prefix, narrowing.spans)
    ]
    periods = [
        PeriodDoubt(name, Stretch(generation.row_pk(partition), prefix + span.low, prefix + span.high))
        for (partition, _), (name, prefix, span) in product(partitions, narrowing.later)
    ]
    checks = tuple(check for span in narrowing.spans or () for check in span.checks)
    return Selection(
        generation, tuple(branches), fixed, len(named), ask.reverse, checks, (*narrowing.types, *periods)
    )


def listings_of(generation: Generation, partition: Sequence[object]) -> list[tuple[str, ...]]:
    """The texts of each listing that these partition values name."""
    fields = generation.definition.partition
    if len(partition) != len(fields):
        names = ", ".join(each.by for each in fields)
        wanted = f"one value each for {names}" if fields else "none: it is one global list"
        raise QueryError(f"{generation.name!r} was given {len(partition)} partition values; give {wanted}")
    choices = []
    for each, given in zip(fields, partition, strict=True):
        texts = (as_text(value_of(each.by, value)) or "" for value in _choices(given))
        choices.append(sorted({fold(text) if each.kind else text for text in texts}))
    _check_branches(prod(map(len, choices)))
    return list(product(*choices))


def _choices(given: object) -> tuple[object, ...]:
    return given.values if isinstance(given, AnyOf) else (given,)


def _check_branches(count: int) -> None:
    if count > MAX_BRANCHES:
        raise QueryError(
            f"that is {count:,} branches (partitions × shards × matched values), and one call merges at most "
            f"{MAX_BRANCHES}; name fewer, or define a listing that holds them together"
        )


def _matched(generation: Generation, match: Mapping[str, object]) -> list[tuple[object, ...]]:
    """The values that the match allows in each leading sort field."""
    fields = [column.name for column in generation.layout.columns]
    for name in match:
        if name not in fields:
            raise QueryError(f"{name!r} is not a sort field of {generation.name!r}; {suggest(name, fields)}")
    leading = fields[: len(match)]
    if skipped := [name for name in leading if name not in match]:
        raise QueryError(
            f"the match skips the sort field {skipped[0]!r}; match fields from the left: {', '.join(fields)}"
        )
    return [_choices(match[name]) for name in leading]


def _period(column: Column, given: object) -> times.Period | None:
    return times.period(given) if column.kind == "timestamp" else None


def _fix(narrowing: _Narrowing, index: int, column: Column, values: Sequence[object]) -> list[str]:
    parts = sorted(
        {keys.MISSING if each is None else part_of(column, each, narrowing.room) for each in values}
    )
    if parts[1:] and any(len(part.encode()) > FIELD_BYTES for part in parts):
        raise QueryError(
            f"a value for {column.name} takes over {FIELD_BYTES} bytes of the key, too many for any_of; "
            "query it by itself"
        )
    if types := frozenset(filter(None, map(keys.type_of, parts))) if column.by_stored_type else None:
        narrowing.types.append(TypeDoubt(index, types))
    for whole in filter(None, (_period(column, each) for each in values)):
        span, first = period_span(column, whole), keys.time_part(whole.first, column.descending)
        later = Span(span.low, first) if column.descending else Span(first + keys.AFTER, span.high)
        narrowing.later += [(column.name, prefix, later) for prefix in narrowing.prefixes]
    narrowing.prefixes = [prefix + part + keys.SEPARATOR for prefix in narrowing.prefixes for part in parts]
    return parts


def _periods(column: Column, values: Sequence[object], room: int) -> list[Span]:
    """Spans that do not overlap, so that no row is counted twice."""
    missing = Span(keys.MISSING, END)
    spans: list[Span] = []
    for span in sorted(missing if each is None else bounded(column, each, room) for each in values):
        if spans and span.low <= spans[-1].high:
            spans[-1] = Span(spans[-1].low, max(spans[-1].high, span.high))
        else:
            spans.append(span)
    return spans


def _bound(narrowing: _Narrowing, index: int, column: Column, ask: Ask) -> None:
    span = between(column, ask.start, ask.end, narrowing.room)
    if ask.prefix is not None:
        span = span.both(prefixed(column, ask.prefix, narrowing.room))
    narrowing.spans = [span]
    if column.by_stored_type:
        given = (each for each in (ask.start, ask.end, ask.prefix) if each is not None)
        narrowing.types += {TypeDoubt(index, frozenset(value_of(column.name, each))): None for each in given}


def _stretches(pk: str, prefix: str, spans: list[Span] | None) -> Iterator[Stretch]:
    if spans is None:
        yield under(pk, prefix)
    for span in spans or ():
        if span.low <= span.high:
            yield Stretch(pk, prefix + span.low, prefix + span.high)
