import json
import shlex

import pytest

from tests.support.command import sortview

TOML = '[mixed]\npartition = "team"\nsort = ["code", { by = "at", as = "timestamp" }]'
CODES = [7, 900, 2800, "007", "7", True]


@pytest.fixture
def query(site):
    items = (
        {"PK": str(at), "team": 1, "code": code, "at": 1_800_000_000 + at} for at, code in enumerate(CODES)
    )
    site.create_source().put(*items)
    site.start(TOML)
    return lambda *arguments: site.run("query", "mixed", *arguments)


def codes(result):
    return [item["code"] for item in result.items]


def test_a_field_whose_type_varies_sorts_numbers_then_text_then_booleans(query):
    assert codes(query(1, "--json")) == CODES
    assert query(1, "--count").out == "6\n"


def test_a_value_that_reads_as_a_number_matches_it_and_its_text_unless_quoted(query):
    assert codes(query(1, "--json", "--match", "code=007")) == [7, "007"]
    assert codes(query(1, "--json", "--match", 'code="007"')) == ["007"]
    assert codes(query(1, "--json", "--from", 8, "--to", 2800, "--reverse")) == [2800, 900]
    assert codes(query(1, "--json", "--match", "code=true", "--from", 1_800_000_005)) == [True]


def test_a_limited_page_gives_the_cursor_for_the_next(query):
    first = query(1, "--json", "--limit", 4)
    assert codes(first) + codes(query(1, "--json", "--cursor", first.err.split()[-1])) == CODES


def test_the_explained_request_reads_the_same_rows(site, query):
    *command, request = shlex.split(query(1, "--from", 900, "--to", 2800, "--explain").out)
    assert command == ["aws", "dynamodb", "query", "--cli-input-json"]
    rows = site.client.query(**json.loads(request))["Items"]
    assert [row["item"]["M"]["code"]["N"] for row in rows] == ["900", "2800"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "one value each for team"),
        ((1, "--match", "code"), "FIELD=VALUE"),
        ((1, "--cursor", "x"), "damaged"),
    ],
)
def test_a_wrong_query_gets_one_line(query, arguments, message):
    result = query(*arguments)
    assert (result.code, result.out, result.err.count("\n")) == (2, "", 1)
    assert message in result.err


def test_an_engine_that_is_not_there_gets_one_line():
    result = sortview("query", "mixed", "--table", "Projections")
    assert (result.code, result.err.count("\n")) == (2, 1)
    assert "AWS_ENDPOINT_URL" in result.err


@pytest.fixture
def prices(site):
    site.create_source().put(
        *({"PK": f"p{n}", "shop": "ab"[n % 2], "price": f"{n}0", "n": n} for n in range(1, 7))
    )
    site.start('[p]\npartition = "shop"\nsort = "price"\ninclude = ["n"]\nsum = "n"')
    return lambda *arguments: site.run("query", "p", "--json", *arguments)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["a", "--match", "price=40"], [4]),
        (["a", "--from", "40"], [4, 6]),
        (["a", "b", "--match", "price=30", "--match", "price=20"], [2, 3]),
        (["a", "--or", "shop=b", "--offset", 4], [5, 6]),
        (["b", "--prefix", "3"], [3]),
        (["a", "b", "--around", '{"PK": "p3"}', "--limit", 1], [2, 3, 4]),
    ],
)
def test_the_readers_arguments_work_from_text(prices, arguments, expected):
    assert [item["n"] for item in prices(*arguments).items] == expected


def test_counting_fresh_keys_and_branches(site, prices):
    assert prices("a", "--sum", "n").out + prices("a", "--position", '{"PK": "p4"}').out == "12\n1\n"
    assert prices("a", "--counts", "--to", 20).lines == [{"value": "20", "count": 1}]
    assert len(prices("a", "b", "--explain").lines) == 2
    site.delete({"PK": "p2"})
    assert len(prices("a", "--fresh", '{"PK": "p2"}').items) == 2
    assert "--count does not go with --limit" in prices("a", "--count", "--limit", 1).err
