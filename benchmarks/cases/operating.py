"""Backfill, verify and the fake, in this process."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks.baselines import FirstDraft
from benchmarks.cells import COMPARED, comparison
from benchmarks.harness import SOURCE, equals
from benchmarks.processes import definitions_file
from benchmarks.tables import Projected, built, check_baseline, load
from benchmarks.workloads.tickets import tickets
from benchmarks.workloads.workload import showing
from sortview.testing import Fake
from sortview_processor.drift.verify import verify_all
from sortview_processor.storage.scan import PARALLEL_SEGMENTS, Pace, scan_segment

TITLE = "Building, checking and testing"
COLUMNS = COMPARED


def backfill(bench):
    for count, runs in ((100, 5), (10_000, 1)):
        load(bench, workload := tickets(bench.size(count)))
        projected = Projected(bench, workload)
        ours, theirs = bench.race(
            (projected.build, projected.check),
            (FirstDraft(workload).backfill, lambda _, own=workload: check_baseline(bench, own)),
            runs=runs,
            warm=runs > 1,
        )
        work = f"`apply` to {count:,} items, no rate limit"
        yield comparison(work, ours.seconds, "Scan and `batch_writer`", theirs.seconds)


def verify(bench):
    for count, runs in ((100, 5), (10_000, 3)):
        store = built(bench, tickets(bench.size(count))).store
        stored = len(bench.dump(SOURCE)) + len(bench.dump(store.name))
        ours, theirs = bench.race(
            (partial(_verify, store), equals(([], stored))),
            (partial(_scan_both, store), equals(stored)),
            runs=runs,
        )
        work = f"`verify` of {count:,} items, no rate limit"
        yield comparison(work, ours.seconds, "scanning both tables", theirs.seconds)


def _verify(store):
    faults, scanned = [], []
    verify_all(store, store.catalog().managed(), faults.extend, Pace(0), 10, scanned.append)
    return faults, sum(scanned)


def _scan_both(store):
    """With verify's client, pages and parallelism, and nothing done with the items."""

    def scan(table, segment):
        return sum(len(page.items) for page in scan_segment(table, segment, PARALLEL_SEGMENTS, Pace(0)))

    with ThreadPoolExecutor(PARALLEL_SEGMENTS) as pool:
        tables, segments = (store, store.beside(SOURCE)), range(PARALLEL_SEGMENTS)
        scans = [pool.submit(scan, table, segment) for table in tables for segment in segments]
        return sum(each.result() for each in scans)


def fake(bench):
    workload = tickets(bench.size(1000))

    def run(definitions):
        table = Fake(definitions, key=workload.key_names)
        for item in workload.before:
            table.put(item)
        return table.open("team").query("team7").items

    with definitions_file(workload) as path:
        (ours,) = bench.race((partial(run, path), showing(workload.listings["team", "team7"])))
    yield comparison("`Fake`: 1,000 puts and a query", ours.seconds)


CASES = [backfill, verify, fake]
