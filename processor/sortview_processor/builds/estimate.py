"""What a build will take, from a sample of the source: for `apply --dry-run`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sortview.dynamo.table import Table
from sortview.stored.catalog import Generation
from sortview.stored.ledger import NO_ENTRY
from sortview.values import read_item
from sortview_processor.builds.lifecycle import Source
from sortview_processor.engine.changes import from_scan
from sortview_processor.engine.planner import plan

DOLLARS_PER_WRITE_UNIT = 0.625 / 1e6  # On demand, us-east-1, Standard class, as of November 2026.
DOLLARS_PER_READ_UNIT = 0.125 / 1e6
SAMPLE_ITEMS = 1_000


class Estimate(NamedTuple):
    items: int  # Still to be scanned.
    write_units: int
    dollars: float
    seconds: float | None  # Unknown when no rate limits it.
    at_least: bool  # The table has outgrown DynamoDB's count, which is up to six hours old.


def estimate(
    table: Table, source: Source, generations: Sequence[Generation], scanned: Mapping[int, int], rate: int
) -> Estimate:
    """Plans the first page of a scan for real, and scales that up to the table.

    `scanned` says how far each resumed build has got. Each build scans the source once.
    """
    page = table.call("scan", Limit=SAMPLE_ITEMS)
    sample = [read_item(item) for item in page["Items"]]
    more = "LastEvaluatedKey" in page
    total = max(source.items, len(sample)) if more else len(sample)
    left = {each.build: max(total - scanned.get(each.build, 0), 0) for each in generations}
    items = sum(left.values())
    write_units, read_units = 0.0, source.size / 4096 * items / max(total, 1)
    for generation in generations:
        scale = left[generation.build] / max(len(sample), 1)
        plans = [plan(job, NO_ENTRY, {}, 0, "") for job in from_scan(generation, sample)]
        write_units += scale * sum(2 * write.kilobytes for each in plans for write in each.writes)
        read_units += scale * len(plans)  # A ledger read for each entity.
    dollars = write_units * DOLLARS_PER_WRITE_UNIT + read_units * DOLLARS_PER_READ_UNIT
    seconds = items / rate if rate else None
    return Estimate(items, round(write_units), dollars, seconds, more and source.items < len(sample))
