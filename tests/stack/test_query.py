"""QueryFunction, as a program in another language meets it."""

import json
import os
from decimal import Decimal
from unittest import mock

import pytest

from sortview_processor.stack import query

TOML = '[p]\npartition = "in"\nsort = "n"\ninclude = ["more"]\nsum = "n"'
LONG = Decimal("0." + "1234567890" * 3)


@pytest.fixture
def ask(site):
    site.create_source().put(
        *({"PK": str(n), "in": "ab"[n % 2], "n": n, "more": "x" * 100} for n in range(6))
    )
    site.put({"PK": "long", "in": b"\0", "n": LONG, "more": [10**30 + 1, b"\xff"]})
    os.environ["SORTVIEW_TABLE"] = site.start(TOML).table

    def invoke(operation, **request):
        answer = query.handler(
            {"operation": operation, "projection": "p", "partition": ["a"]} | request, None
        )
        return json.loads(answer if isinstance(answer, bytes) else json.dumps(answer), parse_float=Decimal)

    return invoke


def numbers(answer):
    return [item["n"] for item in answer["items"]]


def test_it_answers_every_call_of_the_reader(ask):
    both = [{"any_of": ["a", "b"]}]
    assert numbers(first := ask("query", partition=both, limit=4)) == [0, 1, 2, 3]
    assert numbers(ask("query", partition=both, cursor=first["cursor"], fresh=[{"PK": "5"}])) == [4, 5]
    assert numbers(ask("around", partition=both, key={"PK": "3"}, count=1)) == [2, 3, 4]
    assert ask("position", key={"PK": "4"}) == {"position": 2}
    assert ask("count", start=1) | ask("sum", field="n") == {"count": 2, "sum": 6}
    assert ask("counts", end=0) == {"counts": [{"value": 0, "count": 1}]}


def test_every_digit_is_kept_both_ways(ask):
    answer = ask("query", partition=[{"B": "AA=="}], match={"n": {"N": str(LONG)}})
    assert answer["items"] == [{"PK": "long", "n": LONG, "more": [10**30 + 1, "/w=="]}]


def test_an_answer_that_would_be_too_large_is_cut_short_with_a_cursor(ask):
    with mock.patch.multiple(query, PAGE_BYTES=300):
        assert numbers(first := ask("query")) == [0, 2]
        assert numbers(ask("query", cursor=first["cursor"])) == [4]
        assert numbers(back := ask("query", cursor=ask("query", offset=9)["previous"])) == [2, 4]
        assert numbers(ask("query", cursor=back["previous"])) == [0]


@pytest.mark.parametrize(
    ("request_", "kind"),
    [
        ({"projection": "q"}, "UnknownProjectionError"),
        ({"cursor": "x"}, "CursorError"),
        ({"start": "1"}, "QueryError"),
        ({"limt": 1}, "QueryError"),
        ({"limit": 10**6}, "QueryError"),
        ({"partition": [{"any": 1}]}, "QueryError"),
        ({"fresh": [{"id": 1}]}, "QueryError"),
    ],
)
def test_an_error_has_a_stable_type(ask, request_, kind):
    assert ask("query", **request_)["error"]["type"] == kind
