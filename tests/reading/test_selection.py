from base64 import urlsafe_b64encode
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sortview.errors import CursorError, QueryError
from sortview.reading.cursors import Position, Start, resume, write_cursor
from sortview.reading.selection import Ask, any_of, select
from tests.support import desk
from tests.support.projections import generation, only_row, place

TOML = 'partition = []\nsort = ["a", { by = "b", descending = true }]'
values = st.sampled_from(["", "a", "a b", "a!", "ab", "b", "~"])


@given(values, values | st.none(), values, values | st.none(), values | st.none())
def test_a_selection_holds_exactly_the_rows_that_match(a, b, wanted, start, end):
    if None not in (start, end) and start < end:
        start, end = end, start
    selection = select(generation(TOML), Ask([], {"a": wanted}, start, end))
    in_bounds = b is not None and (start is None or b <= start) and (end is None or b >= end)
    expected = a == wanted and (in_bounds or start is end is None)
    assert (
        selection.branches[0].rows.holds(only_row(place(TOML, {"PK": "1", "a": a, "b": b})).stamp.sk)
        == expected
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"partition": []}, "one value each for team"),
        ({"partition": [None]}, "the value for team cannot be used"),
        ({"match": {"priority": 1}}, "skips the sort field 'status'"),
        ({"match": {"staus": "open"}}, "did you mean 'status'"),
        ({"match": {"status": "open", "priority": 1}, "start": 1}, "leaving none to bound"),
        ({"match": {"status": "open"}, "start": 1, "end": 5}, "swap them"),
        ({"end": "pendng"}, "outside the rank of status; did you mean 'pending'"),
        ({"prefix": "op"}, "prefix is for text"),
        ({"match": {"status": "open"}, "prefix": 1}, "give text"),
        ({"partition": [any_of(*range(51))], "match": {"status": any_of("a", "b")}}, "102 branches"),
        ({"match": {"status": any_of("open", "x" * 101)}}, "too many for any_of"),
    ],
)
def test_arguments_that_name_no_stretch_of_the_listing_are_refused(arguments, message):
    with pytest.raises(QueryError, match=message):
        select(generation(desk.TICKETS), Ask(**{"partition": ["A"]} | arguments))


def test_a_cursor_works_only_in_its_own_query():
    tickets = generation(desk.TICKETS)
    start = Start(Position("000open x"))
    cursor = write_cursor(select(tickets, Ask(["A"])), start)
    assert resume(select(tickets, Ask(["A"])), cursor) == start
    for other in (
        select(tickets, Ask(["B"])),
        select(tickets, Ask([any_of("A", "B")])),
        select(tickets, Ask(["A"], reverse=True)),
        select(replace(tickets, number=2), Ask(["A"])),
    ):
        with pytest.raises(CursorError):
            resume(other, cursor)


@given(st.text() | st.binary().map(lambda data: urlsafe_b64encode(data).decode()))
def test_any_other_text_is_a_cursor_error(text):
    with pytest.raises(CursorError):
        resume(select(generation(desk.TICKETS), Ask(["A"])), text)
