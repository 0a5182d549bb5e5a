"""What an application may rely on, held against the fake and against a live engine alike."""

import asyncio
from contextlib import contextmanager
from datetime import date
from decimal import Decimal

import pytest
from pydantic import BaseModel

import sortview
from sortview import QueryError, any_of
from tests.support import desk
from tests.support.desk import moved_ticket
from tests.support.fakes import fake


class Live:
    """The fake's methods, on MiniStack."""

    def __init__(self, site, toml, key):
        self.site = site.create_source(**dict.fromkeys(key, "S")).start(
            toml if "[p]" in toml else f"[p]\n{toml}"
        )
        self.lags = False

    def put(self, item):
        self.site.put(item)
        self._deliver()

    def delete(self, key):
        self.site.delete(key)
        self._deliver()

    def open(self, name, **options):
        return sortview.open(self.site.table, name, **options)

    @contextmanager
    def lagging(self):
        self.lags = True
        yield
        self.lags = False
        self._deliver()

    def _deliver(self):
        if not self.lags:
            self.site.drain()


@pytest.fixture(params=["fake", "ministack"])
def table(request):
    def make(toml, *items, key=("PK",)):
        made = (
            fake(toml, key=key)
            if request.param == "fake"
            else Live(request.getfixturevalue("site"), toml, key)
        )
        with made.lagging():
            for at, item in enumerate(items):
                made.put({"PK": chr(ord("a") + at)} | item)
        return made

    return make


def keys(page):
    return "".join(item["PK"] for item in page.items)


def test_a_value_of_a_type_that_no_row_has_is_an_error_not_an_answer(table):
    toml = 'partition = "in"\nsort = [{ by = "n", descending = true }, "word"]\ncount = "n"'
    listing = table(toml, *({"in": 1, "n": n, "word": "x"} for n in (5, 500))).open("p")
    for call in (listing.query, listing.count, listing.iterate):
        for wrong in ({"start": "100"}, {"end": "100"}, {"match": {"n": "5"}}, {"prefix": "5"}):
            with pytest.raises(QueryError, match="n is stored as a number here, and was given text"):
                call(1, **wrong)
    with pytest.raises(QueryError, match="word is stored as text"):
        listing.query(1, match={"n": 5, "word": 7})
    assert keys(listing.query(1, start=100)) == "a"
    assert listing.query("an empty listing", start="100").items == []


@pytest.mark.parametrize("descending", ["true", "false"])
def test_a_date_or_a_month_is_the_whole_of_it(table, descending):
    times = ["2027-01-30T23:59:59Z", "2027-01-31T00:00:00Z", "2027-01-31T12:00:00Z", "2027-02-01T00:00:00Z"]
    sort = f'sort = [{{ by = "at", as = "timestamp", descending = {descending} }}, "PK"]'
    toml = f'partition = []\n{sort}\ncount = {{ by = "at", step = "month" }}'
    listing, way = table(toml, *({"at": at} for at in times)).open("p"), -1 if descending == "true" else 1
    early, late = ("start", "end")[::way]
    assert keys(listing.query(**{early: "2027-01-31"})) == "bcd"[::way]
    assert keys(listing.query(**{late: date(2027, 1, 31)})) == "abc"[::way]
    assert keys(listing.query(match={"at": "2027-01-31"})) == "bc"[::way]
    assert listing.count(match={"at": any_of("2027-01", "2027-01-31")}) == 3
    assert list(listing.counts().items()) == [("2027-01", 3), ("2027-02", 1)][::way]
    assert [listing.position(key={"PK": key}) for key in "abcd"] == [0, 1, 2, 3][::way]
    assert keys(listing.query(match={"at": "2027-02-01", "PK": "d"})) == "d"
    with pytest.raises(QueryError, match="rows later in that period"):
        listing.query(match={"at": "2027-01-31"}, start="a")


def test_six_sort_fields_leave_a_long_value_its_order(table):
    urls = [f"https://example.com/{'x' * 45}{number}" for number in range(8)]
    made = table('partition = []\nsort = ["url", "b", "c", "d", "e", "f"]', *({"url": url} for url in urls))
    assert keys(made.open("p").query(start=urls[0], end=urls[-1])) == "abcdefgh"


@pytest.mark.parametrize("descending", ["true", "false"])
def test_beyond_the_cut_bounds_and_prefixes_are_checked_on_the_value(table, descending):
    head = "é" * 600
    toml = f'partition = []\nsort = [{{ by = "t", descending = {descending} }}]\ncount = "t"'
    listing = table(toml, *({"t": head + tail} for tail in ("1", "2", "21", "3", "4"))).open("p")
    start, end = sorted([head + "2", head + "3"], reverse=descending == "true")
    assert sorted(keys(listing.query(start=start, end=end))) == ["b", "c", "d"]
    assert listing.count(prefix=head + "2") == 2
    assert listing.counts(prefix=head + "3") == {head + "3": 1}


def test_caseless_order_partitions_and_prefixes_ignore_case_and_accents(table):
    toml = 'partition = { by = "tag", as = "caseless" }\nsort = { by = "t", as = "caseless" }'
    titles = ["Banana", "apple", "zoo", "Éclair"]
    listing = table(
        toml, *({"t": title, "tag": tag} for title, tag in zip(titles, "PpPp", strict=True))
    ).open("p")
    assert [item["t"] for item in listing.query("P").items] == ["apple", "Banana", "Éclair", "zoo"]
    assert keys(listing.query("p", prefix="ECL")) == "d"
    assert list(listing.counts("p", end="B\N{COMBINING ACUTE ACCENT}Z")) == ["apple", "banana"]


def test_tallies_follow_moves_and_deletes_across_shards(table):
    toml = 'partition = "in"\nsort = { by = "s", rank = ["open", "done"] }\ninclude = ["n"]'
    toml += '\ncount = "s"\nsum = "n"\nshards = 4'
    amounts = [Decimal("0.1"), True, "nonsense", 2, None]
    made = table(toml, *({"in": "x", "s": "open", "n": n} for n in amounts))
    made.put({"PK": "d", "in": "x", "s": "done", "n": Decimal("0.2")})
    made.put({"PK": "f", "in": "x"})
    made.delete({"PK": "e"})
    listing = made.open("p")
    assert list(listing.counts("x").items()) == [("open", 3), ("done", 1), (None, 1)]
    assert (listing.sum("x", field="n"), listing.sum("x", field="n", start="done")) == (
        Decimal("1.3"),
        Decimal("0.2"),
    )
    assert keys(listing.query("x", offset=2, limit=2)) == "cd"
    with pytest.raises(QueryError, match="not in the rows"):
        listing.sum("x", field="m")


def test_fresh_shows_a_key_move_before_the_stream_does(table):
    made = table(desk.MOVED.replace("[moved]", "[p]"), moved_ticket(1), moved_ticket(2), key=("PK", "SK"))
    listing = made.open("p")
    with made.lagging():
        made.delete(moved_ticket(1))
        made.put(moved := moved_ticket(1, "solved"))
        for fresh, expected in (([], ["1", "2"]), ([moved], ["2", "1"]), ([moved_ticket(1)], ["2"])):
            assert [item["ticket"] for item in listing.query("A", fresh=fresh).items] == expected
        with pytest.raises(sortview.WaitTimeoutError):
            listing.wait_for(moved, timeout=0)
        with pytest.raises(QueryError, match="the limit is 25"):
            listing.query("A", fresh=map(moved_ticket, range(26)))
    listing.wait_for(moved, timeout=0)


def test_an_identity_that_is_too_narrow_hides_nothing_from_another_listing(table):
    tickets = [moved_ticket(number, team=team) for team in "ABC" for number in (1, 2)]
    listing = table(desk.MOVED.replace("[moved]", "[p]"), *tickets, key=("PK", "SK")).open("p")
    assert [listing.count(team) for team in ("A", "B", "C", any_of(*"ABC"))] == [2, 2, 2, 6]


def test_items_come_as_models_and_the_async_reader_has_the_same_answers(table):
    class Blob(BaseModel):
        PK: str
        n: int
        data: bytes

    made = table(
        'partition = []\nsort = "n"\ninclude = ["data"]', *({"n": n, "data": b"\0"} for n in range(40))
    )
    listing = made.open("p", model=Blob)
    assert listing.query(keep=lambda blob: blob.n == 1).items == [Blob(PK="b", n=1, data=b"\0")]

    async def read(awaited):
        return await awaited.query(limit=3), [each async for each in awaited.iterate()], await awaited.count()

    assert asyncio.run(read(sortview.aio.Listing(listing))) == (
        listing.query(limit=3),
        listing.query().items,
        40,
    )
    assert vars(sortview.aio.Listing(listing)).keys() == {name for name in dir(listing) if name[0] != "_"}
