"""One listing under the model of capacity and contention."""

from dataclasses import replace

from benchmarks.shards import Shards
from benchmarks.tables import Projected, built, load
from benchmarks.workloads.tickets import HOT, crowded, large_items

TITLE = "One busy listing. Capacity and contention are modelled; a partition key takes 250 moves a second"
COLUMNS = ("Work", "Run", "Rows a second into it", "Write units wasted")

_LIMITS = {"capacity": True, "contention": True, "puts_under": f"row#team#1#{HOT}"}


def _row(work, timing):
    wasted = timing.wasted_units / max(timing.write_units, 1)
    return work, f"{timing.seconds:.0f} s", f"{timing.puts / timing.seconds:,.0f}", f"{wasted:.1%}"


def _consume(bench, work, workload, count, seconds, **arrival):
    projected = built(bench, workload)
    shards = Shards(projected, count, **arrival)
    timing, _ = bench.measure(lambda: shards.run(bench.size(seconds, 0.3)), **_LIMITS)
    shards.finish()
    projected.check()
    return _row(work, timing)


def throttled(bench):
    # Each of four shards has a batch's worth of tickets, so that no two moves in a batch become one.
    workload = crowded(bench.size(4000, 600), rounds=bench.size(4, 1), fifths=3)
    for count, shards in ((1, "one stream shard"), (4, "four stream shards")):
        yield _consume(bench, f"A backlog with 60% of its moves in it, {shards}", workload, count, 30)


def sharded(bench):
    workload = crowded(bench.size(1000), rounds=bench.size(22, 1), fifths=5)
    few = replace(workload, changes=workload.changes[:4000])
    yield _consume(bench, "A backlog of its moves only, one partition key", few, 1, 10)
    yield _consume(bench, "The same with `shards = 8`", workload.sharded(8), 1, 10)


def contended(bench):
    workload = crowded(bench.size(3000, 40), rounds=1, fifths=5).counted()
    work = "Counted, with 200 moves a second arriving over 16 stream shards"
    yield _consume(bench, work, workload, bench.size(16, 4), 30, rate=200)


def heavy_build(bench):
    workload = replace(large_items(bench.size(500, 55), copied=True, team=HOT), changes=[])
    load(bench, workload)
    projected = Projected(bench, workload)
    timing, _ = bench.measure(projected.build, **_LIMITS)
    projected.check()
    yield _row("A build of 500 rows of 10 KB, of which it takes 50 a second", timing)


CASES = [throttled, sharded, contended, heavy_build]
