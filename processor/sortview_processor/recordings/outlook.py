"""What `preview` says beyond the listing: largest partitions, fan-out, cost, and a step for ranks."""

from collections.abc import Sequence
from decimal import Decimal
from math import floor, log10, sqrt
from statistics import fmean
from typing import NamedTuple

from sortview.stored import keys, ledger
from sortview.stored.catalog import Generation
from sortview.stored.ledger import Entry, Live
from sortview.stored.rows import Listed, stamps
from sortview_processor.recordings.replay import Listing, Replay

LARGEST_SHOWN = 3
LONG_LISTING = 1_000  # A shorter one is ranked cheaply enough from its rows.


class Outlook(NamedTuple):
    largest: list[Listing]
    mean_rows: float  # Of an entity.
    most_rows: int
    build_units: int
    move_units: float  # When all of an entity's rows move, on average, in a batch of its own.
    step: Decimal | None  # For `count` on the first sort field.


def outlook(run: Replay, generation: Generation, listings: Sequence[Listing], scale: float) -> Outlook | None:
    """`scale` is how many items of the table each one seen stands for. None if nothing is listed."""
    listed = [each for each in run.shown(generation) if isinstance(each, Listed)]
    if not listed:
        return None
    rows = [sum(row.stamp.kilobytes for row in each.rows.values()) for each in listed]
    entries = [_entry_kilobytes(generation, each) for each in listed]
    largest = sorted(listings, key=lambda each: -len(each.items))[:LARGEST_SHOWN]
    return Outlook(
        largest,
        fmean(len(each.rows) for each in listed),
        max(len(each.rows) for each in listed),
        round(2 * (sum(rows) + sum(entries)) * scale),
        2 * (2 * fmean(rows) + fmean(entries)),
        _step(largest[0], scale),
    )


def _entry_kilobytes(generation: Generation, placement: Listed) -> int:
    slot = Live(0, {}, placement if generation.projection.identity else None)
    return ledger.estimated_bytes(Entry("", stamps(placement), {"": slot}, {})) // 1024 + 1


def _step(listing: Listing, scale: float) -> Decimal | None:
    """A rank reads every tally and part of one band's rows. That is least with about √rows / 2 bands."""
    parts = (sk.partition(keys.SEPARATOR)[0] for sk in listing.sks)
    values = sorted(Decimal(keys.value_of(part)["N"]) for part in parts if keys.type_of(part) == "N")
    if len(values) * scale < LONG_LISTING:
        return None
    outliers = len(values) // 100
    width = float(values[-1 - outliers] - values[outliers]) / (sqrt(len(values) * scale) / 2)
    if width <= 0:
        return None
    power = floor(log10(width))
    rounded = next((each for each in (1, 2, 5) if each * 10.0**power >= width), 10)
    return (rounded * Decimal(10) ** power).normalize()
