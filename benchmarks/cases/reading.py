"""The reader's calls."""

from collections import Counter
from itertools import chain, islice

from boto3.dynamodb.conditions import Key

from benchmarks.baselines import FirstDraft
from benchmarks.cells import spell
from benchmarks.harness import SOURCE, equals
from benchmarks.tables import Projected, built
from benchmarks.workloads.inbox import long_inboxes
from benchmarks.workloads.tickets import HOT, Tickets, advanced, tickets
from benchmarks.workloads.workload import showing, wire
from sortview import any_of

TITLE = "Reading, strongly consistent"
COLUMNS = ("Work", "Time", "Requests", "Round trips", "Items read", "Read units", "Ratio")


def _row(work, timing, baseline="", theirs=None):
    counts = (timing.requests, timing.round_trips, timing.items_read, timing.read_units)
    ratio = f"{timing.seconds / theirs.seconds:.2f}× as long as {baseline}" if theirs else ""
    return work, spell(timing.seconds), *(f"{each:,g}" for each in counts), ratio


def _one_listing(count):
    return tickets(count, lambda _: {"team": HOT})


def _paging(listing, partition, rows, limit=50, **more):
    return lambda: listing.query(partition, limit=limit, **more).items, showing(rows[:limit])


def page(bench):
    workload = _one_listing(200)
    listing, rows = built(bench, workload).open("team"), workload.listings["team", HOT]
    (draft := FirstDraft(workload)).backfill()
    request = {"KeyConditionExpression": Key("pk").eq(f"team#{HOT}"), "Limit": 100, "ConsistentRead": True}
    by_hand = lambda: draft.listings.query(**request)["Items"], showing(rows[:100])
    ours, theirs = bench.race(_paging(listing, HOT, rows, 100), by_hand, runs=15)
    yield _row("A page of 100", ours, f"`Table.query` ({spell(theirs.seconds)})", theirs)


def merged(bench):
    agents = [f"agent{number}" for number in range(8)]
    items = tickets(bench.size(2000, 100), lambda number: {"team": HOT, "agent": agents[number % 8]}).before
    workload = Tickets(items, [], partitions=("team", "agent"))
    plain, sharded = built(bench, workload), Projected(bench, workload.sharded(8), "Sharded").build()
    rows = sorted(chain(*(workload.listings["agent", each] for each in agents)), key=workload.order)
    one, shards, partitions = bench.race(
        _paging(plain.open("team"), HOT, rows),
        _paging(sharded.open("team"), HOT, rows),
        _paging(plain.open("agent"), any_of(*agents), rows),
        runs=25,
    )
    yield _row("A page of 50", one)
    yield _row("The same over 8 shards", shards, "over one", one)
    yield _row("The same over 8 partitions", partitions, "over one", one)


def fresh(bench):
    workload = _one_listing(200)
    projected, old = built(bench, workload), workload.before[2]
    written = Tickets(workload.before, [(old, advanced(old))])  # It moves into the page.
    projected.store.client.put_item(TableName=SOURCE, Item=wire(advanced(old)))
    listing = projected.open("team")
    plain, ours = bench.race(
        _paging(listing, HOT, workload.listings["team", HOT]),
        _paging(listing, HOT, written.listings["team", HOT], fresh=[{"PK": old["PK"]}]),
        runs=25,
    )
    yield _row("A page of 50 with one `fresh` key", ours, f"without ({spell(plain.seconds)})", plain)


def around(bench):
    workload = _one_listing(bench.size(2000, 40))
    listing, rows = built(bench, workload).open("team"), workload.listings["team", HOT]
    middle = len(rows) // 2
    key = {"PK": workload.after[rows[middle]["id"]]["PK"]}
    neighbours, first = bench.race(
        (lambda: listing.around(HOT, key=key, count=5).items, showing(rows[middle - 5 : middle + 6])),
        (lambda: list(islice(listing.iterate(HOT), 10)), showing(rows[:10])),
        runs=9,
    )
    yield _row("`around`, five either side, in 2,000 rows", neighbours)
    yield _row("The first ten from `iterate`", first)


def tab_counts(bench):
    workload = _one_listing(bench.size(5000)).counted()
    listing = built(bench, workload).open("team")
    wanted = Counter(row["status"] for row in workload.listings["team", HOT])
    one, every = bench.race(
        (lambda: listing.count(HOT, match={"status": "open"}), equals(wanted["open"])),
        (lambda: listing.counts(HOT), equals(wanted)),
    )
    yield _row("One tab's `count`, in 5,000 rows", one)
    yield _row("Every tab's `counts`", every)


def unread_sum(bench):
    workload = long_inboxes(bench.size(2000))
    listing = built(bench, workload).open("inbox")
    wanted = sum(row["unread"] for row in workload.listings["inbox", "user0"])
    (timing,) = bench.race((lambda: listing.sum("user0", field="unread"), equals(wanted)))
    yield _row("The unread `sum` of 2,000 conversations", timing)


CASES = [page, merged, fresh, around, tab_counts, unread_sum]
