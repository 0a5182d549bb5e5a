"""Rule 8 on a live engine: a scan never undoes what the stream has done."""

import time
import tracemalloc
from collections import Counter
from unittest import mock

import pytest

from sortview_processor.storage import scan
from sortview_processor.storage.creation import create
from sortview_processor.storage.dynamo import DynamoStore
from sortview_processor.stream.consumer import consume
from tests.support import desk
from tests.support.desk import moved_ticket, ticket
from tests.support.events import wire
from tests.support.interference import before_each_call, clock_ahead, interrupted_apply, once_before
from tests.support.traffic import Traffic

# Registered a moment ago, records apply their images; registered "later", they only name keys (rule 9).
EITHER_AGE = pytest.mark.parametrize("skew", [-2, 60], ids=["new records", "old records"])


@EITHER_AGE
def test_a_backfill_racing_inserts_updates_moves_and_deletes_ends_equal_to_the_oracle(site, skew):
    traffic = Traffic(site.create_source(PK="S", SK="S"), range(24), seed=skew)
    create(site.store)
    with before_each_call(site, traffic.step), clock_ahead(skew), mock.patch.object(scan, "PAGE_ITEMS", 3):
        assert site.apply(desk.MOVED).code == 0
    assert traffic.steps > 40
    traffic.assert_listed()
    assert site.run("verify", "--settle", 0).code == 0


@EITHER_AGE
@pytest.mark.parametrize("later", [None, moved_ticket(1, "solved", "B")], ids=["deleted", "moved"])
def test_an_item_gone_between_scan_and_write_stays_gone(site, skew, later):
    site.create_source(PK="S", SK="S").put(moved_ticket(1))
    site.records()

    def overtake():
        site.move(moved_ticket(1), later) if later else site.delete(moved_ticket(1))
        consume(site.store, site.records()).check()

    with once_before(site, "TransactWriteItems", overtake), clock_ahead(skew):
        assert site.apply(desk.MOVED).code == 0
    assert site.listing("moved", "A") == []
    assert site.listing("moved", "B") == desk.expected_moved([later] if later else [], "B")


def test_a_late_duplicate_from_a_slow_registration_revives_nothing(site):
    site.create_source()
    create(site.store)
    seen = []

    def come_and_go():
        """Acknowledged while the catalog is still empty, and dated after `apply` first read its clock."""
        site.put(ticket(1))
        site.delete(ticket(1))
        seen.extend(site.records())
        consume(site.store, seen).check()
        set_lead(0)

    with clock_ahead(-60) as set_lead, once_before(site, "PutItem", come_and_go):
        assert site.apply(desk.TICKETS).code == 0
    consume(site.store, seen[:1]).check()
    assert site.listing("tickets", "A") == []


def test_an_interrupted_apply_resumes_where_it_stopped(site):
    items = [ticket(number) for number in range(40)]
    site.create_source().put(*items)
    scans = []

    def watch(operation, request):
        if operation == "Scan" and request["TableName"] == site.source and "Segment" in request:
            scans.append(len(site.client.scan(**request)["Items"]))

    with mock.patch.object(scan, "PAGE_ITEMS", 2), mock.patch.object(DynamoStore, "workers", 1):
        interrupted_apply(site, desk.TICKETS, after=8)
        done = len(site.stored("row#"))
        _, foretold = site.apply(desk.TICKETS, "--dry-run", "--json").lines
        with before_each_call(site, watch):
            result = site.apply(desk.TICKETS, "--json")
    assert result.lines[0]["action"] == "resume"
    assert f"Resuming after {done} items" in result.err
    assert sum(scans) == foretold["estimate"]["items"] == 40 - done < 30
    assert site.listing("tickets", "A") == desk.expected_tickets(items, "A")


def test_the_rate_is_shared_by_all_segments():
    clock = [0.0]

    def sleep(seconds):
        clock[0] += seconds

    pace = scan.Pace(500)
    with mock.patch.object(scan, "time", mock.Mock(monotonic=lambda: clock[0], sleep=sleep)):
        for _ in range(41):
            pace.admit(pace.page_items)
    assert clock[0] == pytest.approx(40 * pace.page_items / 500)


def measured(site, command):
    """The requests that a command makes, and the most memory that it holds after any one page."""
    requests, held = Counter(), []

    def count(operation, request):
        requests[operation] += 1
        if operation == "Scan" and request.get("TotalSegments") == 4:
            if not tracemalloc.is_tracing():  # Leaves out the client, which is the same at any size.
                tracemalloc.start()
            held.append(tracemalloc.get_traced_memory()[1])

    try:
        with before_each_call(site, count):
            assert command().code == 0
    finally:
        tracemalloc.stop()
    return requests.total(), max(held)


def test_ten_times_the_items_take_ten_times_the_requests_and_the_same_memory(site):
    figures = []
    for size in (100, 1000):
        site.source, site.table = site.source + "0", site.table + "0"
        site.create_source()
        for start in range(0, size, 25):
            items = (ticket(n, team=str(n % 50), subject="x" * 3000) for n in range(start, start + 25))
            puts = [{"PutRequest": {"Item": wire(item)}} for item in items]
            site.client.batch_write_item(RequestItems={site.source: puts})
        with (
            mock.patch.multiple(scan, PAGE_ITEMS=20, SAMPLE_ITEMS=16),
            mock.patch.object(DynamoStore, "workers", 1),
        ):
            backfill = measured(site, lambda: site.apply(desk.TICKETS))
            figures.append((backfill, measured(site, lambda: site.run("verify", "--rate", 0))))
    for (requests, memory), (more_requests, more_memory) in zip(*figures, strict=True):
        assert 3 < more_requests / requests <= 10  # Less than ten, as each run has some fixed requests.
        assert more_memory < 1.5 * memory  # Keeping the items would add 2.7 MB.


def test_a_machine_whose_clock_is_slow_lets_no_late_duplicate_revive_an_item(site):
    site.create_source().put(ticket(1))
    site.delete(ticket(1))
    inserted, _ = site.records()
    real = time.time
    with mock.patch("time.time", side_effect=lambda: real() - 600):
        assert site.apply(desk.TICKETS).code == 0
    consume(site.store, [inserted]).check()
    assert site.listing("tickets", "A") == []
