"""Data that does not fit its definition is named, and a definition that fits badly is not served."""

import re

import pytest

import sortview
from sortview.values import from_plain
from sortview_processor.builds import gate, misfits
from sortview_processor.builds.fit import Fit
from tests.support import desk
from tests.support.desk import moved_ticket, ticket
from tests.support.interference import before_each_call
from tests.support.projections import generation

ALL = "partition = []\n"
BY_KEY = ALL + 'sort = "PK"\n'


def fit_of(toml, items, keys=("PK",)):
    built = generation(toml, keys)
    return built, gate.fit_of(
        built, [from_plain({"PK": str(at)} | item)["M"] for at, item in enumerate(items)]
    )


def report(toml, items, keys=("PK",)):
    built, fit = fit_of(toml, items, keys)
    return misfits.report(built.projection, Fit.from_data(fit.to_data()))


MISFITS = {
    "letter case": (
        'partition = "teamID"\nsort = "PK"',
        [{"teamId": 1}],
        "no item has teamID.*did you mean 'teamId'",
    ),
    "in a path": (ALL + 'sort = "sla.due_at"', [{"sla": {"dueAt": 1}}], "did you mean 'sla.dueAt'"),
    "a typo": (ALL + 'sort = "priorty"', [{"priority": 1}], "did you mean 'priority'"),
    "in an expression": (BY_KEY + 'where = "not archivd"', [{"archived": 1}], "did you mean 'archived'"),
    "of an element": (
        'each.m = "ms"\npartition = "m.userID"\nsort = "PK"',
        [{"ms": [{"userId": 1}]}],
        "'m.userId'",
    ),
    "through a list": ('partition = "ms.id"\nsort = "PK"', [{"ms": [{"id": 1}]}], "ms is a list.*each = "),
    "unreadable": (
        ALL + 'sort = { by = "a", as = "timestamp" }',
        [{"a": 5}, {"a": "soon"}],
        r"\(1 item, such as PK=1\)",
    ),
    "unreadable in an expression": (BY_KEY + 'where = "time(a) > 5"', [{"a": "soon"}], "a cannot be read"),
    "unreadable expiry": (BY_KEY + 'expires = "a"', [{"a": "soon"}], "a cannot be read"),
    "cut": (ALL + 'sort = "a"', [{"a": "x" * 900 + end} for end in "12"], "longer than the key holds"),
    "several types": (ALL + 'sort = "a"', [{"a": 1}, {"a": 2}, {"a": "x"}], "number and text.*such as PK=2"),
    "numbers as text": (ALL + 'sort = "a"', [{"a": "40"}, {"a": "100"}], 'add as = "number"'),
    "unranked": (ALL + 'sort = { by = "a", rank = ["x"] }', [{"a": "x"}, {"a": "X"}], "outside its rank"),
    "hidden": (BY_KEY + 'parse.k = "s_{s}"', [{"k": "s_open", "s": "OPEN"}], "parsed s hides an attribute"),
    "fails by type": (BY_KEY + "where.a = false", [{"a": 0}, {"a": 1}], r"by type alone.*\(1 item"),
    "holds by type": (BY_KEY + 'where = "a != 7"', [{"a": "7"}], "by type alone"),
    "begins alike": (
        BY_KEY + 'parse.k = "TAG#{tag}"',
        [{"k": "TAG#C#"}, {"k": "USER#1"}],
        r"\(1 item.*\{name:any\}",
    ),
    "two ways": (BY_KEY + 'parse.k = "{at}:{id}"', [{"k": "09:05:a"}], "in two ways"),
    "rejected": (
        'partition = "a"\nsort = "PK"',
        [{"a": {"b": 1}}],
        "rejected: partition field a holds a map",
    ),
}


@pytest.mark.parametrize("case", MISFITS)
def test_each_misfit_gets_one_line_with_its_count_a_key_and_the_remedy(case):
    toml, items, said = MISFITS[case]
    _, line = report(toml, items)
    assert re.search(said, line), line


def test_a_clean_run_is_one_line():
    items = [ticket(1, subject="x" * 2000), ticket(2, "closed"), {"status": "open"}]
    assert report(desk.TICKETS, items) == [
        "tickets: 1 item listed; left out: where fails on status (1 item); "
        "partition field team is missing or empty (1 item)"
    ]


def test_an_identity_that_is_too_narrow_gets_the_wider_one():
    items = [moved_ticket(1, status, team, subject="") for status, team in [("open", "A"), ("solved", "B")]]
    assert 'identity = ["PK", "ticket"]' in report(desk.MOVED, items, ("PK", "SK"))[1]


def test_the_report_stays_short_and_small_whatever_the_items():
    toml = ALL + f'sort = "a"\ninclude = {[f"absent{n}" for n in range(50)]}'
    items = [{"a": f"{n}{'x' * 900}", f"own{n}": 1} for n in range(5000)]
    assert len(report(toml, items)) == 10
    assert len(str(fit_of(toml, items)[1].to_data())) < 1000


@pytest.mark.parametrize(
    ("case", "items"),
    [("unreadable", [{"a": "soon"}]), ("fails by type", [{"a": 0}]), ("rejected", [{"a": {"b": 1}}])],
)
def test_the_gate_stops_where_most_of_twenty_items_misfit(case, items):
    toml = MISFITS[case][0]
    assert gate.sample_refusal([fit_of(toml, items * 19)], ()) is None
    assert "(20 items" in str(gate.sample_refusal([fit_of(toml, items * 20)], ()))


@pytest.mark.parametrize(
    "items",
    [
        [],
        [ticket(0), *[{"status": "closed"}] * 99],
        [ticket(n, "odd") for n in range(30)],
        [{"other": 1}] * 30,
    ],
    ids=["empty", "sparse", "partial rank", "not yet written"],
)
def test_the_gate_lets_the_ordinary_through(items):
    assert gate.sample_refusal([fit_of(desk.TICKETS, items)], ()) is None


@pytest.fixture
def served(site):
    site.create_source().put(*map(ticket, range(20)))
    return site.start(desk.TICKETS)


def test_a_near_miss_stops_apply_before_anything_is_written(served):
    before = served.stored()
    result = served.apply(desk.TICKETS.replace('"team"', '"Team"'))
    assert (result.code, served.stored()) == (2, before)
    assert "did you mean 'team'?" in result.err


def test_a_rebuild_that_lists_next_to_nothing_is_held_until_it_is_accepted(served):
    narrowed = desk.TICKETS.replace('{ not = "closed" }', '"closed"')
    result = served.apply(narrowed)
    assert (result.code, sortview.open(served.table, "tickets").count("A")) == (2, 20)
    assert "being served lists 20 items, and here nothing is listed: where fails on status" in result.err
    assert re.search("PROBLEM +build tickets +held", served.run("status").out)
    (token,) = re.findall(r"Accept=(\S+)\)", result.err)
    assert served.apply(narrowed.replace('"closed"', '"spam"'), "--accept", token, "--dry-run").code == 0
    assert gate.token(generation(narrowed.replace('"closed"', '"spam"'))) != token
    operations = []
    with before_each_call(
        served, lambda operation, request: operations.append((operation, request.get("TableName")))
    ):
        assert served.apply(narrowed, "--accept", "tickets").code == 0
    assert ("Scan", served.source) not in operations
    assert served.listing("tickets", "A") == []


def test_apply_verify_and_status_give_the_same_report(site):
    site.create_source().put(ticket(1, subject="x"), ticket(2, "odd"), ticket(3, team={"a": 1}))
    said = [site.apply(desk.TICKETS, "--dry-run").err, site.apply(desk.TICKETS).err]
    said += [site.run("verify", "--settle", 0).err, site.run("status").out]
    for text in said:
        assert "2 items listed; left out: rejected (1 item)" in text
        assert "outside its rank, which follows the ranked ones (1 item, such as PK=T#2)" in text


def test_three_teams_that_each_number_from_one_are_all_listed_and_the_wider_identity_is_named(site):
    site.create_source(PK="S", SK="S").put(*(moved_ticket(n, team=team) for team in "ABC" for n in (1, 2)))
    built, verified = site.apply(desk.MOVED), site.run("verify", "--settle", 0)
    assert [len(site.listing("moved", team)) for team in "ABC"] == [2, 2, 2]
    assert re.search(r'several keys.*\(6 items.*identity = \["PK", "ticket"]', built.err)
    assert 'identity = ["PK", "ticket"]' in verified.out
    assert "delete" not in verified.out
