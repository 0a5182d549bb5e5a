"""Bands and their tallies. A band is a stretch of a listing; its tally holds its rows' number and sums."""

from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from itertools import zip_longest

from sortview.definitions import times
from sortview.definitions.operators import as_number, floor_divide
from sortview.errors import CatalogError
from sortview.stored import keys
from sortview.stored.layout import Layout
from sortview.stored.rows import Amounts
from sortview.stored.stretch import END, Stretch, under
from sortview.values import WIDE, Item, Value

STRIPES = 32
MAX_AMOUNT = Decimal(10) ** 18  # With 12 decimals, a hundred million such rows fit 38 digits.

_DECIMALS = Decimal("1E-12")
_ZERO = Decimal(0)


def amount(value: Value | None) -> Decimal:
    """What a value adds to a sum: true is 1, and anything unreadable is 0."""
    if (read := as_number(value)) is None:
        return _ZERO
    exact = Decimal(read["N"])
    return WIDE.quantize(exact, _DECIMALS).normalize(WIDE) if "." in read["N"] else exact


@dataclass(frozen=True, slots=True)
class Total:
    """What some rows come to, or a change in that. Equal totals compare equal."""

    rows: int = 0
    fanned: int = 0  # How many of them their entities may have in other partitions too.
    sums: tuple[Decimal, ...] = ()

    @classmethod
    def of(cls, amounts: Amounts) -> "Total":
        return cls(1, int(amounts.fanned), amounts.sums)

    def __add__(self, other: "Total") -> "Total":
        sums = [WIDE.add(a, b) for a, b in zip_longest(self.sums, other.sums, fillvalue=_ZERO)]
        return Total(self.rows + other.rows, self.fanned + other.fanned, tuple(sums) if any(sums) else ())

    def __neg__(self) -> "Total":
        return Total(-self.rows, -self.fanned, tuple([each.copy_negate() for each in self.sums]))

    def __bool__(self) -> bool:
        return bool(self.rows or self.fanned or any(self.sums))

    def to_attributes(self) -> Item:
        """Only what is not zero. The names are short, since a rank reads every tally of its listing."""
        named = {"n": self.rows, "f": self.fanned} | {f"s{at}": each for at, each in enumerate(self.sums)}
        return {name: {"N": f"{Decimal(each):f}"} for name, each in named.items() if each}

    @classmethod
    def from_attributes(cls, attributes: Item, sums: int) -> "Total":
        def read(name: str) -> Decimal:
            return Decimal(attributes[name]["N"]) if name in attributes else _ZERO

        try:
            return cls(int(read("n")), int(read("f")), tuple([read(f"s{at}") for at in range(sums)]))
        except KeyError:
            message = f"tally {attributes['pk']['S']} is damaged; run `sortview apply --rebuild`"
            raise CatalogError(message) from None


def stripe_sk(band: str, stripe: int) -> str:
    return f"{band}{stripe:02}"


def band_in(stripe: str) -> str:
    """Undo `stripe_sk`."""
    return stripe[:-2]


class Bands:
    """A band is named by the leading parts of its rows' keys, each followed by the separator.

    Under a `step`, the last is the part of the step's floor. So bands sort as their rows do.
    """

    def __init__(self, layout: Layout) -> None:
        count = layout.definition.count
        names = [column.name for column in layout.columns]
        self.depth = names.index(count.by) + 1 if count and count.by else 0
        self.step: Decimal | str | None = count.step if count else None
        self._column = layout.columns[self.depth - 1]
        self.floor = lru_cache(maxsize=4096)(self._floor)

    def band(self, sk: str) -> str:
        """The band of a row. Given a bound instead, where the bands at that bound begin."""
        parts = sk.split(keys.SEPARATOR, self.depth)[: self.depth]
        if self.step and len(parts) == self.depth:
            parts[-1] = self.floor(parts[-1].removesuffix(keys.AFTER))
        return "".join([part + keys.SEPARATOR for part in parts])

    def tallies(self, pk: str, rows: Stretch) -> Stretch:
        """The tallies, kept under `pk`, of every band that has rows in the stretch."""
        if not self.depth:
            return Stretch(pk)
        return Stretch(pk, self.band(rows.low).rstrip(), min(self.band(rows.high)[:-1] + keys.AFTER, END))

    def rows(self, pk: str, band: str) -> Stretch:
        """Where a band's rows lie."""
        prefix, separator, last = band[:-1].rpartition(keys.SEPARATOR)
        if not (ends := self._ends(last)):
            return under(pk, band)
        low, high = ends
        return Stretch(pk, prefix + separator + low, prefix + separator + high)

    def label(self, floor: str) -> Value | None:
        """How the part of a step's floor reads: a number, or a period such as 2027-01."""
        if isinstance(self.step, str) and self._is_stepped(floor):
            return {"S": self._period(floor, self.step)}
        return self._column.decode(floor)

    def share_before(self, sk: str) -> float | None:
        """How far through its band a row's value lies, in the listing's order. Only a step tells."""
        part = sk.split(keys.SEPARATOR)[self.depth - 1]
        if not self.step or not self._is_stepped(part):
            return None
        if isinstance(self.step, str):
            first = times.period_of(self._period(part, self.step)).first
            since = times.epoch_seconds(keys.instant_in(part, self._column.descending))
            share = (since - times.epoch_seconds(first)) / times.TYPICAL_SECONDS[self.step]
        else:
            share = (_number_in(part) - _number_in(self.floor(part))) / self.step
        return float(1 - share if self._column.descending else share)

    def _is_stepped(self, part: str) -> bool:
        """A missing value, or one of another type, is a band by itself."""
        return part[:1].isdigit() if isinstance(self.step, str) else keys.type_of(part) == "N"

    def _period(self, part: str, step: str) -> str:
        return keys.instant_in(part, self._column.descending)[: times.PERIODS[step]]

    def _floor(self, part: str) -> str:
        if not self.step or not self._is_stepped(part):
            return part
        if isinstance(self.step, str):
            return keys.time_part(
                times.period_of(self._period(part, self.step)).first, self._column.descending
            )
        floor = WIDE.multiply(floor_divide(_number_in(part), self.step), self.step)
        return self._column.number_part(floor.normalize(WIDE) if floor else _ZERO)

    def _ends(self, floor: str) -> tuple[str, str] | None:
        if not self.step or not self._is_stepped(floor):
            return None
        descending = self._column.descending
        if isinstance(self.step, str):
            parts = [
                keys.time_part(end, descending) for end in times.period_of(self._period(floor, self.step))
            ]
            return min(parts), max(parts) + keys.AFTER
        ceiling = WIDE.add(_number_in(floor), self.step)
        beyond = self._column.number_part(ceiling.normalize(WIDE) if ceiling else _ZERO)
        return (beyond + keys.AFTER, floor + keys.AFTER) if descending else (floor, beyond)


def _number_in(part: str) -> Decimal:
    return Decimal(keys.value_of(part)["N"])
