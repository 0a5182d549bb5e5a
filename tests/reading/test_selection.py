from base64 import urlsafe_b64encode
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sortview.errors import CursorError, QueryError
from sortview.reading.selection import select
from tests.support import desk
from tests.support.projections import generation, place

TOML = 'partition = []\nsort = ["a", { by = "b", descending = true }]'
values = st.sampled_from(["", "a", "a b", "a!", "ab", "b", "~"])


@given(values, values | st.none(), values, values | st.none(), values | st.none())
def test_a_selection_holds_exactly_the_rows_that_match(a, b, wanted, start, end):
    if None not in (start, end) and start < end:
        start, end = end, start
    selection = select(generation(TOML), [], {"a": wanted}, start, end)
    in_bounds = b is not None and (start is None or b <= start) and (end is None or b >= end)
    expected = a == wanted and (in_bounds or start is end is None)
    assert (selection.low <= place(TOML, {"PK": "1", "a": a, "b": b}).stamp.sk <= selection.high) == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"partition": []}, "one value each for team"),
        ({"partition": [None]}, "the value for team cannot be used"),
        ({"match": {"priority": 1}}, "skips the sort field 'status'"),
        ({"match": {"staus": "open"}}, "did you mean 'status'"),
        ({"match": {"status": "open", "priority": 1}, "start": 1}, "leaving none to bound"),
        ({"match": {"status": "open"}, "start": 1, "end": 5}, "swap them"),
    ],
)
def test_arguments_that_name_no_stretch_of_the_listing_are_refused(arguments, message):
    with pytest.raises(QueryError, match=message):
        select(generation(desk.TICKETS), **{"partition": ["A"]} | arguments)


def test_a_cursor_works_only_in_its_own_query():
    tickets = generation(desk.TICKETS)
    cursor = select(tickets, ["A"]).cursor("000open x")
    assert select(tickets, ["A"]).resume(cursor) == "000open x"
    for other in (
        select(tickets, ["B"]),
        select(tickets, ["A"], reverse=True),
        select(replace(tickets, number=2), ["A"]),
    ):
        with pytest.raises(CursorError):
            other.resume(cursor)


@given(st.text() | st.binary().map(lambda data: urlsafe_b64encode(data).decode()))
def test_any_other_text_is_a_cursor_error(text):
    with pytest.raises(CursorError):
        select(generation(desk.TICKETS), ["A"]).resume(text)
