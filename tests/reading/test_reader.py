import asyncio
import subprocess
import sys
import threading
import time
from decimal import Decimal

import boto3
import pytest

import sortview
from sortview.stored.catalog import CATALOG_KEY, READER_CACHE_SECONDS
from tests.support import desk
from tests.support.desk import moved_ticket, ticket
from tests.support.faults import Intercepted

ITEMS = [ticket(number, desk.STATUSES[number % 4], number % 5) for number in range(16)]
EXPECTED = desk.expected_tickets(ITEMS, "A")


@pytest.fixture
def tickets(site):
    site.create_source().put(*ITEMS, ticket(99, team="B"))
    site.start(desk.TICKETS)
    return sortview.open(site.table, "tickets")


def test_query_iterate_and_count_agree_with_the_oracle(tickets):
    assert tickets.query("A") == sortview.Page(EXPECTED, None)
    assert list(tickets.iterate("A", reverse=True)) == EXPECTED[::-1]
    assert (tickets.count("A"), tickets.count("A", match={"status": "open"}), tickets.count("none")) == (
        12,
        4,
        0,
    )


def test_bounds_are_inclusive_and_follow_the_definitions_order(tickets):
    assert tickets.query("A", start="pending").items == EXPECTED[4:]
    found = tickets.query("A", match={"status": "open"}, start=3, end=2).items
    assert [item["priority"] for item in found] == [3, 2]


@pytest.mark.parametrize("reverse", [False, True])
def test_pages_are_full_until_the_listing_ends_however_dynamodb_cuts_them(site, tickets, reverse):
    def cut(operation, request, send):
        return send(**request | ({"Limit": 3} if operation == "query" else {}))

    listing = sortview.open(site.table, "tickets", client=Intercepted(site.client, cut))
    pages = [listing.query("A", limit=4, reverse=reverse)]
    while pages[-1].cursor:
        pages.append(listing.query("A", limit=4, reverse=reverse, cursor=pages[-1].cursor))
    assert [len(page.items) for page in pages] == [4, 4, 4]
    assert [item for page in pages for item in page.items] == EXPECTED[:: -1 if reverse else 1]


def test_a_page_is_one_consistent_request(site, tickets):
    listing = sortview.open(site.table, "tickets", client=(client := Intercepted(site.client)))
    listing.query("A", limit=5)
    assert [request["ConsistentRead"] for operation, request in client.calls if operation == "query"] == [
        True
    ]


def test_a_row_that_moves_during_a_call_is_given_once(site, tickets):
    def move_between_pages(operation, request, send):
        if "ExclusiveStartKey" in request:
            site.put(EXPECTED[0] | {"team": "A", "status": "solved"})
            site.drain()
        return send(**request | ({"Limit": 5} if operation == "query" else {}))

    listing = sortview.open(site.table, "tickets", client=Intercepted(site.client, move_between_pages))
    assert listing.query("A").items == EXPECTED


def test_an_open_reader_follows_a_rebuild_and_refuses_its_old_cursors(site, tickets, monkeypatch):
    cursor = tickets.query("A", limit=1).cursor
    site.start(desk.TICKETS.replace("descending = true", "descending = false"))
    real = time.time
    monkeypatch.setattr(time, "time", lambda: real() + READER_CACHE_SECONDS)
    assert tickets.query("A", limit=1).items[0]["priority"] == 0
    with pytest.raises(sortview.CursorError, match="start again"):
        tickets.query("A", cursor=cursor)


def test_reserved_words_and_huge_numbers_come_back_as_they_went_in(site):
    site.create_source().start('[odd]\npartition = "status"\nsort = ["#name", "size"]\ninclude = "all"')
    item = {"PK": {"S": "1"}, "status": {"N": "7"}, "#name": {"S": ":pk) OR"}, "size": {"N": "1" + "0" * 40}}
    site.client.put_item(TableName=site.source, Item=item | {"pk": {"NS": ["1"]}, "item": {"NULL": True}})
    site.drain()
    (found,) = sortview.open(site.table, "odd").query("7", match={"#name": ":pk) OR"}, start=10**40).items
    assert found == {
        "PK": "1",
        "status": 7,
        "#name": ":pk) OR",
        "size": Decimal("1E40"),
        "pk": {1},
        "item": None,
    }


def test_wait_for_returns_only_once_the_listing_matches(site, tickets):
    for write in (lambda: site.put(ticket(0, "pending")), lambda: site.delete(ticket(0))):
        write()
        with pytest.raises(TimeoutError, match="sortview status"):
            tickets.wait_for({"PK": "T#0"}, timeout=0.05)
        site.drain()
        tickets.wait_for({"PK": "T#0"}, timeout=0)
    site.put(ticket(0, team={"a": 1}))
    with pytest.raises(sortview.RejectedError, match="holds a map"):
        tickets.wait_for({"PK": "T#0"})


def test_wait_for_sees_a_key_move_through(site):
    old, new = moved_ticket(7, "pending"), moved_ticket(7, "open")
    site.create_source(PK="S", SK="S").put(old)
    site.start(desk.MOVED).move(old, new)
    moved, halves = (
        sortview.open(site.table, "moved"),
        sorted(site.records(), key=lambda raw: raw["eventName"]),
    )
    for half in halves:
        with pytest.raises(sortview.WaitTimeoutError):
            moved.wait_for(new, timeout=0)
        site.invoke([half])
    moved.wait_for(new, timeout=0)


def test_what_cannot_be_opened_says_why(site, tickets):
    with pytest.raises(sortview.UnknownProjectionError, match="did you mean 'tickets'"):
        sortview.open(site.table, "ticket")
    with pytest.raises(sortview.AwsError, match="table nowhere does not exist"):
        sortview.open("nowhere", "tickets")
    with pytest.raises(sortview.CatalogError, match="not a projection table"):
        sortview.open(site.source, "tickets")
    site.store.put(CATALOG_KEY | {"format": {"N": "2"}})
    with pytest.raises(sortview.CatalogError, match="upgrade sortview"):
        sortview.open(site.table, "tickets")


def test_the_reader_loads_without_the_processor():
    code = "import sortview, sys; sortview.open; print({'sortview_processor', 'typer'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_catalog_member_that_it_does_not_know_is_ignored(site, tickets):
    (catalog,) = site.stored("catalog")
    later = catalog["generations"]["S"].replace('{"name"', '{"later":1,"name"')
    site.store.put(catalog | {"generations": {"S": later}, "more": {"N": "1"}})
    assert site.listing("tickets", "A") == EXPECTED


def test_a_listing_whose_stream_is_off_raises_until_it_is_rebuilt(site, tickets):
    site.client.update_table(TableName=site.source, StreamSpecification={"StreamEnabled": False})
    assert site.apply(desk.TICKETS).code == 2
    with pytest.raises(sortview.StaleError, match="stale_ok"):
        site.listing("tickets", "A")
    assert sortview.open(site.table, "tickets", stale_ok=True).count("A") == 12
    on = {"StreamEnabled": True, "StreamViewType": "NEW_IMAGE"}
    site.client.update_table(TableName=site.source, StreamSpecification=on)
    assert site.apply(desk.TICKETS).code == 0
    assert site.listing("tickets", "A") == EXPECTED


def test_a_client_of_the_wrong_kind_is_named(site, tickets):
    class Asynchronous:
        async def __aenter__(self): ...

    resource = boto3.resource("dynamodb")
    wrong = {resource.meta.client: "resource's meta.client", Asynchronous(): "asynchronous"}
    for client, cause in [*wrong.items(), (resource, "ServiceResource"), (resource.Table("x"), "Table")]:
        with pytest.raises(sortview.AwsError, match=cause):
            sortview.open(site.table, "tickets", client=client)
    assert asyncio.run(count_by_await(site.table, boto3.client("dynamodb"))) == 12


async def count_by_await(table, client):
    return await (await sortview.aio.open(table, "tickets", client=client)).count("A")


def test_wait_for_returns_while_the_item_keeps_changing(site, tickets):
    def stay_one_write_ahead(operation, request, send):
        if operation == "batch_get_item" and site.source in request["RequestItems"]:
            site.put(ticket(0, subject=str(time.monotonic())))  # No look sees this one in the source.
            site.drain()
            site.put(ticket(0, subject=str(time.monotonic())))
        return send(**request)

    listing = sortview.open(site.table, "tickets", client=Intercepted(site.client, stay_one_write_ahead))
    listing.wait_for({"PK": "T#0"}, timeout=30)
    assert any("subject" in item for item in site.listing("tickets", "A"))


def test_wait_for_believes_the_rows_and_not_the_ledger(site, tickets):
    (row,) = [each for each in site.stored("row#") if each["sk"]["S"].endswith(":T#0")]
    site.store.delete_all([{"pk": row["pk"], "sk": row["sk"]}])
    with pytest.raises(sortview.WaitTimeoutError):
        tickets.wait_for({"PK": "T#0"}, timeout=0)


def test_a_merged_read_leaves_no_thread_behind(tickets):
    before = threading.active_count()
    assert next(tickets.iterate(sortview.any_of("A", "B", "C")))
    assert threading.active_count() <= before


def test_calls_read_little_more_than_they_return(site):
    site.create_source().put(*({"PK": str(n), "n": n, "even": n % 2 == 0} for n in range(200)))
    site.start(
        '[p]\npartition = []\nsort = "n"\ninclude = ["even"]\ncount = { by = "n", step = 20 }\nsum = "even"'
    )
    read = []

    def meter(operation, request, send):
        reply = send(**request)
        read.extend([len(reply["Items"])] if operation == "query" else [])
        return reply

    listing = sortview.open(site.table, "p", client=Intercepted(site.client, meter))

    def rows_read(answer, expected):
        assert answer == expected
        return [read.pop() for _ in range(len(read))]

    assert rows_read(next(listing.iterate())["n"], 0) == [32]
    assert sorted(rows_read(len(listing.around(key={"PK": "99"}, count=5).items), 11)) == [6, 7]
    (stripes,) = rows_read(listing.sum(field="even"), 100)
    assert stripes <= 40
    assert sum(rows_read(listing.position(key={"PK": "198"}), 198)) == stripes + 2
    assert sum(rows_read(len(listing.query(offset=195, limit=10).items), 5)) == stripes + 10
