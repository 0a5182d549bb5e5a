"""What a build will take, from a sample of the source."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sortview.stored.catalog import Generation
from sortview.stored.ledger import NO_ENTRY
from sortview_processor.builds.prices import DOLLARS_PER_READ_UNIT, DOLLARS_PER_WRITE_UNIT
from sortview_processor.engine.changes import from_scan, placed
from sortview_processor.engine.planner import NO_READS, plan
from sortview_processor.storage.scan import Sample
from sortview_processor.storage.source import SourceTable


class Estimate(NamedTuple):
    items: int  # Still to be scanned.
    write_units: int
    dollars: float
    seconds: float | None  # Unknown when no rate limits it.
    at_least: bool  # The table has outgrown DynamoDB's count, which is up to six hours old.


def estimate(
    table: SourceTable,
    sample: Sample,
    generations: Sequence[Generation],
    scanned: Mapping[int, int],
    rate: int,
    units_rate: int,
) -> Estimate:
    """Plans the sample for real, and scales that up to the table.

    `scanned` says how far each resumed build has got. Each build scans the source once.
    """
    sampled = len(sample.items)
    total = sampled if sample.whole else max(table.items, sampled)
    left = {each.build: max(total - scanned.get(each.build, 0), 0) for each in generations}
    items = sum(left.values())
    write_units, read_units = 0.0, table.size / 4096 * items / max(total, 1)
    for generation in generations:
        scale = left[generation.build] / max(sampled, 1)
        jobs = from_scan(generation, (change for _, change in placed(generation, sample.items)))
        writes = (write for job in jobs for write in plan(job, NO_ENTRY, NO_READS, {}, 0, "").writes)
        write_units += scale * sum(2 * write.kilobytes for write in writes)
        read_units += scale * len(jobs)  # A ledger read for each entity.
    dollars = write_units * DOLLARS_PER_WRITE_UNIT + read_units * DOLLARS_PER_READ_UNIT
    seconds = max(items / rate, write_units / units_rate if units_rate else 0) if rate else None
    return Estimate(items, round(write_units), dollars, seconds, not sample.whole and table.items < sampled)
