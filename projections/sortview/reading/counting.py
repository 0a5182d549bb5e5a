"""Counts, sums and rank: whole bands from the tally, and the rows of what is left over.

With no tally, everything is left over. So the answers are the same, and a tally only makes them cheap.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from decimal import Decimal
from functools import partial
from itertools import islice
from typing import NamedTuple

from sortview.definitions.fields import lookup
from sortview.errors import QueryError, suggest
from sortview.reading.cursors import Position, Start
from sortview.reading.merge import Reading
from sortview.reading.selection import Branch
from sortview.reading.storage import read_all
from sortview.stored import keys
from sortview.stored.stretch import END, Query, Stretch
from sortview.stored.tally import Total, amount, band_in
from sortview.values import WIDE, Value


class Located(NamedTuple):
    """An entity's first row in a selection, by its ledger entry."""

    position: Position
    sk: str
    alongside: int  # How many of its rows show at that rest, itself included.


class Seek(NamedTuple):
    """The row at an offset comes `skip` rows after `start`."""

    start: Start | None
    skip: int


class _Piece(NamedTuple):
    """A whole band, or one row."""

    rest: str
    rows: int
    sum: Decimal = Decimal(0)


def count(reading: Reading) -> int:
    return sum(piece.rows for piece in _pieces(reading))


def total(reading: Reading, field: str) -> Decimal:
    definition = reading.selection.generation.definition
    if not definition.copies(field):
        raise QueryError(
            f"{field!r} is not in the rows, so it has no sum; {suggest(field, definition.copied)}"
        )
    result = Decimal(0)
    for piece in _pieces(reading, field):
        result = WIDE.add(result, piece.sum)
    return Decimal(f"{result.normalize(WIDE):f}")


def counts(reading: Reading) -> list[tuple[Value | None, int]]:
    """Each value of the next sort field as it is sorted, with its number of rows, in order."""
    selection = reading.selection
    columns, bands = selection.generation.layout.columns, selection.generation.bands
    if selection.fixed == len(columns):
        raise QueryError("the match fixes every sort field, leaving none to count by; drop the last")
    column, stepped = columns[selection.fixed], bool(bands.step) and bands.depth == selection.fixed + 1

    def first_part(rest: str) -> str:
        part = rest.partition(keys.SEPARATOR)[0]
        return bands.floor(part) if stepped else part

    def value_of(part: str) -> Value | None:
        if keys.head_of(part):  # The key may hold only its head.
            rows = _narrowed(reading, part, part + keys.AFTER).rows(wanted=1)
            part = next((column.whole_part(row.item) for row in rows), keys.MISSING)
        return bands.label(part) if stepped else column.decode(part)

    grouped = _grouped(_pieces(reading, depth=selection.fixed + 1), first_part, selection.reverse)
    return [(value_of(part), rows) for part, rows in grouped.items()]


def position(reading: Reading, row: Located) -> int:
    """How many rows come before this one. Of its own band, the side that looks shorter is read."""
    selection, rest = reading.selection, row.position.rest
    bands = selection.generation.bands
    share = bands.share_before(row.sk) if _has_tally(reading, selection.fixed + 1) else None
    if share is None or (share > 0.5) == selection.reverse:
        through = _narrowed(reading, low=rest) if selection.reverse else _narrowed(reading, high=rest)
        return max(count(through) - row.alongside, 0)
    band = _rests(reading, bands.band(row.sk)[len(row.sk) - len(rest) :])
    if selection.reverse:
        sides = [_narrowed(reading, low=band.low), _narrowed(reading, band.low, rest)]
    else:
        sides = [_narrowed(reading, high=band.high), _narrowed(reading, rest, band.high)]
    through_band, from_row = reading.storage.together([partial(count, side) for side in sides])
    return max(through_band - from_row, 0)


def seek(reading: Reading, offset: int) -> Seek | None:
    """None if the listing is no longer than that."""
    selection = reading.selection
    if not offset or reading.fresh or not _has_tally(reading, selection.fixed):
        return Seek(None, offset)
    prefix = selection.branches[0].prefix

    def band_of(rest: str) -> str:
        return selection.generation.bands.band(prefix + rest)[len(prefix) :]

    for name, rows in _grouped(_pieces(reading), band_of, selection.reverse).items():
        if offset >= rows:
            offset -= rows
            continue
        band = _rests(reading, name)
        near, far = (band.high, band.low) if selection.reverse else (band.low, band.high)
        if offset > rows / 2:
            backwards = reading.rows(
                Start(Position(far), back=True, inclusive=True), rows - offset, items=False
            )
            if found := next(islice(backwards, rows - offset - 1, None), None):
                return Seek(Start(reading.position(found), inclusive=True), 0)
        return Seek(Start(Position(near), inclusive=True), offset)
    return None


def _rests(reading: Reading, band: str) -> Stretch:
    """Where a band lies in every branch, given what follows the matched parts in its name."""
    if not band:
        return Stretch("")
    prefix = reading.selection.branches[0].prefix
    rows = reading.selection.generation.bands.rows("", prefix + band)
    return Stretch("", rows.low[len(prefix) :], rows.high[len(prefix) :])


def _narrowed(reading: Reading, low: str = "", high: str = END) -> Reading:
    return replace(reading, selection=reading.selection.within(low, high))


def _grouped(pieces: Iterator[_Piece], label: Callable[[str], str], reverse: bool) -> dict[str, int]:
    rows: dict[str, int] = defaultdict(int)
    for piece in pieces:
        rows[label(piece.rest)] += piece.rows
    return {name: rows[name] for name in sorted(rows, reverse=reverse) if rows[name]}


def _has_tally(reading: Reading, depth: int, field: str | None = None) -> bool:
    """Whether a tally tells this many leading sort fields apart, and counts what the reading would show."""
    selection = reading.selection
    definition, bands = selection.generation.definition, selection.generation.bands
    return (
        bool(definition.count and selection.branches)
        and bands.depth >= max(depth, selection.fixed + bool(bands.step))
        and (field is None or field in definition.sum)
        and not reading.filters
        and not (definition.each and selection.listings > 1)
    )


def _pieces(reading: Reading, field: str | None = None, depth: int = 0) -> Iterator[_Piece]:
    selection = reading.selection
    if _has_tally(reading, depth, field):
        splits = reading.storage.together([partial(_split, reading, each) for each in selection.branches])
        whole = [band for split in splits for band in split.whole]
        # The listings of a fan-out can share an entity, which a merged read shows once.
        if selection.listings == 1 or not any(tally.fanned for _, tally in whole):
            at = selection.generation.definition.sum.index(field) if field else None
            for rest, tally in whole:
                yield _Piece(
                    rest, tally.rows, tally.sums[at] if at is not None and tally.sums else Decimal(0)
                )
            parts = tuple(branch for split in splits for branch in split.parts)
            reading = replace(reading, selection=replace(selection, branches=parts))
    for row in reading.rows(items=field is not None):
        yield _Piece(row.rest, 1, amount(lookup(row.item, field))) if field else _Piece(row.rest, 1)


class _Split(NamedTuple):
    whole: list[tuple[str, Total]]  # Each band's rest and total.
    parts: list[Branch]


def _split(reading: Reading, branch: Branch) -> _Split:
    generation, rows = reading.selection.generation, branch.rows
    bands = generation.bands

    def covers(band: Stretch) -> bool:
        return rows.low <= band.low and band.high <= rows.high

    # Inside one band, the tally has nothing to say.
    ends = (bands.band(end) for end in (rows.low, rows.high))
    around = (bands.rows(rows.pk, name) for name in ends if name.count(keys.SEPARATOR) == bands.depth)
    if any(band.within(rows.low, rows.high) == rows and not covers(band) for band in around):
        return _Split([], [branch])
    totals: dict[str, Total] = defaultdict(Total)
    tallies = bands.tallies(generation.tally_pk(branch.partition), rows)
    for stripe in read_all(reading.fetch, Query(tallies, consistent=reading.consistent)):
        totals[band_in(stripe["sk"]["S"])] += Total.from_attributes(stripe, len(generation.definition.sum))
    split = _Split([], [])
    for name, tally in totals.items():
        if covers(band := bands.rows(rows.pk, name)):
            split.whole.append((name[len(branch.prefix) :], tally))
        elif tally and not (part := rows.within(band.low, band.high)).empty:
            split.parts.append(branch._replace(rows=part))
    return split
