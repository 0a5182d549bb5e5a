"""Rule 15: telling a wrong tally from a busy one. A recount can miss a moving row, so it mends nothing."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from sortview.definitions.fields import lookup
from sortview.dynamo.table import Table
from sortview.errors import CatalogError
from sortview.reading.storage import read_all
from sortview.stored.catalog import Generation
from sortview.stored.stretch import Query, Stretch
from sortview.stored.tally import Total, amount, band_in
from sortview_processor.drift.diagnosis import Fault, partition_name
from sortview_processor.drift.inspection import RECHECKS, Subject


@dataclass
class _Suspect:
    generation: Generation
    partition: str
    rows: Stretch
    difference: Total  # The tally, less the rows.
    band: str


def miscounted(
    table: Table, partitions: Iterable[tuple[Generation, str]], settle: float
) -> Iterator[Subject]:
    """The bands whose tally is off by the same amount at every look for `settle` seconds.

    A row that moves during a look shifts the difference, but only damage keeps it from ever being nothing.
    """
    suspects: list[_Suspect] = []
    for generation, partition in partitions:
        whole = Stretch(generation.row_pk(partition))
        try:
            found = _differences(table, generation, partition, whole)
        except CatalogError:
            yield _finding(generation, partition, "holds something that is not a number")
            continue
        suspects += (
            _Suspect(generation, partition, _rows_of(generation, whole, band), difference, band)
            for band, difference in found.items()
        )
    for share in RECHECKS:
        if suspects:
            time.sleep(settle * share)
        suspects = [
            each
            for each in suspects
            if _differences(table, each.generation, each.partition, each.rows).get(each.band)
            == each.difference
        ]
    for each in suspects:
        wrong = f"is off by {each.difference.rows:+,} rows" if each.difference.rows else "has a wrong sum"
        yield _finding(each.generation, each.partition, f"{wrong} in band [{each.band.strip()}]")


def _rows_of(generation: Generation, whole: Stretch, band: str) -> Stretch:
    try:
        return generation.bands.rows(whole.pk, band)
    except (ArithmeticError, ValueError):  # A planted tally can be named anything.
        return whole


def _finding(generation: Generation, partition: str, wrong: str) -> Subject:
    detail = f"the tally of {partition_name(partition)} {wrong}; run `sortview apply --rebuild`"
    return Subject(generation, "", faults=[Fault("miscounted", detail, None)])


def _differences(table: Table, generation: Generation, partition: str, rows: Stretch) -> dict[str, Total]:
    bands, summed = generation.bands, generation.definition.sum
    totals: dict[str, Total] = defaultdict(Total)
    for stripe in read_all(table.query, Query(bands.tallies(generation.tally_pk(partition), rows))):
        stored = Total.from_attributes(stripe, len(summed))
        totals[band_in(stripe["sk"]["S"])] += Total(
            stored.rows, 0, stored.sums
        )  # A row does not show `fanned`.
    for row in read_all(table.query, Query(rows, keys_only=not summed)):
        item = row.get("item", {}).get("M", {})
        try:
            band = bands.band(row["sk"]["S"])
        except (ArithmeticError, ValueError):  # A planted row, which is reported as a ghost.
            continue
        totals[band] += -Total(1, 0, tuple(amount(lookup(item, field)) for field in summed))
    return {band: difference for band, difference in totals.items() if difference}
