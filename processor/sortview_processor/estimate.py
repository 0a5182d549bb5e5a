"""What a build will take, from a sample of the source: for `apply --dry-run`."""

from collections.abc import Sequence
from typing import NamedTuple

from sortview.catalog import Generation
from sortview.ledger import NO_ENTRY
from sortview.table import Table
from sortview.values import read_item
from sortview_processor.changes import from_scan
from sortview_processor.lifecycle import Source
from sortview_processor.planner import plan

DOLLARS_PER_WRITE_UNIT = 0.625 / 1e6  # On demand, us-east-1, Standard class, as of November 2026.
DOLLARS_PER_READ_UNIT = 0.125 / 1e6
SAMPLE_ITEMS = 1_000


class Estimate(NamedTuple):
    items: int
    write_units: int
    dollars: float
    seconds: float | None  # Unknown when no rate limits it.


def estimate(table: Table, source: Source, generations: Sequence[Generation], rate: int) -> Estimate:
    """Plans the first page of a scan for real, and scales that up to the table."""
    page = table.call("scan", Limit=SAMPLE_ITEMS)
    sample = [read_item(item) for item in page["Items"]]
    items = max(source.items, len(sample)) if "LastEvaluatedKey" in page else len(sample)
    scale = items / max(len(sample), 1)
    plans = [
        plan(job, NO_ENTRY, {}, 0, "") for generation in generations for job in from_scan(generation, sample)
    ]
    write_units = round(scale * sum(2 * write.kilobytes for each in plans for write in each.writes))
    read_units = source.size / 4096 + scale * len(plans)  # The scan, and a ledger read for each entity.
    dollars = write_units * DOLLARS_PER_WRITE_UNIT + read_units * DOLLARS_PER_READ_UNIT
    return Estimate(items, write_units, dollars, items / rate if rate else None)
