"""The reader, backfill and verify, in this process."""

from boto3.dynamodb.conditions import Key

import sortview
from benchmarks.harness import PROJECTIONS, comparison, require
from benchmarks.tables import Tables
from benchmarks.workloads import Workload, ticket
from sortview_processor.drift.verify import verify_all
from sortview_processor.storage.scan import Pace


def _tickets(count, **more):
    return Workload([ticket(number, **more) for number in range(count)], [])


def page(bench):
    workload = _tickets(100, team="team0")
    tables = Tables(bench, workload)
    listing = sortview.open(PROJECTIONS, "team")
    request = {"KeyConditionExpression": Key("pk").eq("team#team0"), "Limit": 100, "ConsistentRead": True}

    def check(items):
        workload.check(("team", "team0", item) for item in items)

    ours, theirs = bench.race(
        (lambda: listing.query("team0", limit=100).items, check),
        (lambda: tables.theirs.listings.query(**request)["Items"], check),
        runs=15,
    )
    work = f"A page of 100 through the reader (requests: {ours.requests})"
    yield comparison(work, ours.seconds, "`Table.query`", theirs.seconds, within=1)


def backfill(bench):
    for count, runs in ((100, 5), (10_000, 1)):
        tables = Tables(bench, _tickets(bench.size(count)), built=False)
        ours, theirs = bench.race(
            (tables.build, tables.check_ours),
            (tables.theirs.backfill, tables.check_theirs),
            runs=runs,
            warm=runs > 1,
        )
        work, baseline = f"Backfill of {count:,} items, no rate limit", "Scan and `batch_writer`"
        yield comparison(work, ours.seconds, baseline, theirs.seconds, faster=2 if count > 100 else None)


def verify(bench):
    for count, runs in ((100, 5), (10_000, 1)):
        yield comparison(f"`verify` of {count:,} items, no rate limit", _verify(bench, count, runs).seconds)


def _verify(bench, count, runs):
    store = Tables(bench, _tickets(bench.size(count))).store

    def run():
        faults, scanned = [], []
        verify_all(store, store.catalog().managed(), faults.extend, Pace(0), 10, scanned.append)
        return faults, sum(scanned)

    def check(result):
        require(not result[0], "verify found faults in a sound table")
        require(result[1] >= 3 * bench.size(count), "verify skipped items, rows or ledger entries")

    return bench.race((run, check), runs=runs, warm=False)[0]


CASES = [page, backfill, verify]
