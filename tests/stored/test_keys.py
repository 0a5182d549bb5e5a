from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sortview.definitions.model import SortField
from sortview.stored import keys
from sortview.stored.layout import Column
from sortview.values import from_python
from tests.support.projections import only_row, place

awkward = st.text(st.sampled_from(' !"#$~}_.:\0\t\x7faz09é\uffff\U00010000'), max_size=6)
texts = awkward | st.text(max_size=12)
numbers = st.integers(-20, 20).map(Decimal) | st.builds(
    lambda digits, exponent: Decimal(f"{digits}E{exponent}"),
    st.integers(-(10**38) + 1, 10**38 - 1),
    st.integers(-130, 87) | st.integers(-3, 3),
)
scalars = numbers | texts | st.binary(max_size=4) | st.booleans()
TYPE_ORDER = [Decimal, str, bytes, bool]


def part(value, descending=False, kind=None, rank=None, room=120, table_format=2, pattern=None):
    field = SortField.model_construct(by="x", rank=rank, descending=descending, pattern=pattern)
    column = Column(field, kind, cut_escaped=table_format == 2)
    return (None if value is None else column.encode(from_python(value), room)) or keys.MISSING


def compare(a, b):
    return (a > b) - (a < b)


def python_order(a, b, descending):
    if a is None or b is None:
        return compare(a is None, b is None)
    order = compare((TYPE_ORDER.index(type(a)), a), (TYPE_ORDER.index(type(b)), b))
    return -order if descending else order


def key_order(a, b):
    return compare(" ".join([*a, "entity"]).encode(), " ".join([*b, "entity"]).encode())


@pytest.mark.parametrize("values", [numbers, texts, awkward, st.binary(max_size=4), scalars | st.none()])
@given(data=st.data(), descending=st.booleans())
def test_keys_sort_like_their_values_and_differ_when_they_do(values, data, descending):
    a, b = data.draw(values), data.draw(values)
    assert key_order([part(a, descending)], [part(b, descending)]) == python_order(a, b, descending)


@given(st.lists(st.tuples(awkward | st.none(), awkward | st.none(), st.booleans()), min_size=2, max_size=6))
def test_earlier_fields_decide_before_later_ones(fields):
    expected = next((order for a, b, down in fields if (order := python_order(a, b, down))), 0)
    left, right = ([part(field[side], field[2]) for field in fields] for side in (0, 1))
    assert key_order(left, right) == expected


@given(scalars, st.booleans())
def test_a_part_holds_nothing_at_or_below_the_separator(value, descending):
    assert min(part(value, descending)) > keys.SEPARATOR


@given(st.integers(54, 60), awkward, awkward, st.booleans(), st.sampled_from([1, 2]))
def test_long_text_is_exact_within_its_room_and_distinct_beyond_it(length, a, b, descending, table_format):
    a, b = "x" * length + a, "x" * length + b
    found = key_order(*([part(each, descending, table_format=table_format)] for each in (a, b)))
    assert (found == 0) == (a == b)
    if a.encode()[:60] != b.encode()[:60]:
        assert found == python_order(a, b, descending)


@given(st.integers(108, 120), awkward, awkward)
def test_format_2_keeps_twice_as_much_ascending_text(length, a, b):
    a, b = "x" * length + a, "x" * length + b
    if keys.escape(a).encode()[:120] != keys.escape(b).encode()[:120]:
        assert key_order([part(a)], [part(b)]) == python_order(a, b, False)


@given(scalars, st.booleans())
def test_a_part_that_was_not_cut_can_be_read_back(value, descending):
    assert keys.value_of(part(value, descending)) == from_python(value)


long_values = st.builds(
    lambda unit, length, tail: unit * length + tail,
    st.sampled_from(["\0", "x", "é"]),
    st.sampled_from([31, 32, 33, 48, 49, 65, 66, 97, 98, 99, 3000]) | st.integers(0, 900),
    st.sampled_from(["", "\U00010000" * 9]),
) | st.sampled_from([b"\xff" * 3000, Decimal("-" + "9" * 38 + "E-100")])
sorted_values = st.lists(st.tuples(long_values, st.booleans()), min_size=1, max_size=6)


def sort_key(fields, table_format, key="x" * 70 + "\U00010000" * 400):
    sort = ", ".join(
        f'{{ by = "f{at}", descending = {str(down).lower()} }}' for at, (_, down) in enumerate(fields)
    )
    item = {"PK": key} | {f"f{at}": value for at, (value, _) in enumerate(fields)}
    return only_row(place(f"partition = []\nsort = [{sort}]", item, table_format=table_format)).stamp.sk


@given(sorted_values, st.sampled_from([1, 2]))
def test_the_longest_values_fit_a_sort_key_with_an_ordinal(fields, table_format):
    assert len(sort_key(fields, table_format).encode()) <= 1024 - len(" +c7") * (table_format == 2)


@given(sorted_values)
def test_a_key_that_format_1_did_not_cut_is_spelled_the_same_in_format_2(fields):
    old = sort_key(fields, 1, key="k")
    if not any(map(keys.head_of, old.split())):
        assert sort_key(fields, 2, key="k") == old


@given(st.lists(texts, min_size=1, max_size=2))
def test_short_partition_names_can_be_read_back(values):
    assert keys.partition_texts(keys.partition_key(values), len(values)) == values


def test_long_partitions_stay_apart():
    first, second = (keys.partition_key(["é" * 2000 + end]) for end in "ab")
    assert first != second
    assert len(first.encode()) < 180


@pytest.mark.parametrize(
    ("descending", "expected"),
    [(False, ["open", "pending", 7, "odd", None]), (True, ["pending", "open", 7, "odd", None])],
)
def test_unranked_values_follow_ranked_ones_and_missing_is_last(descending, expected):
    def position(value):
        return part(value, descending, rank=["open", "pending"])

    assert all(a < b for a, b in pairwise(map(position, expected)))


def test_900_sorts_before_2800_as_a_number_even_when_stored_as_text():
    values = [Decimal(-1), "0900", "2800", Decimal(2801), "1e9", "soon"]
    assert all(a < b for a, b in pairwise(part(value, kind="number") for value in values))


moments = st.datetimes(datetime(1974, 1, 1), datetime(2999, 1, 1), timezones=st.just(UTC))


def spellings(moment):
    seconds = Decimal((moment - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)) / 10**6
    elsewhere = moment.astimezone(timezone(timedelta(hours=-9, minutes=-30)))
    naive = moment.replace(tzinfo=None).isoformat()
    return [naive, naive + "Z", elsewhere.isoformat(), seconds, seconds * 1000, f"{seconds * 1000:f}"]


@given(moments, moments, st.integers(0, 5), st.integers(0, 5), st.booleans())
def test_times_sort_by_instant_whether_iso_seconds_or_milliseconds(a, b, first, second, descending):
    left, right = (
        part(spellings(a)[first], descending, "timestamp"),
        part(spellings(b)[second], descending, "timestamp"),
    )
    assert key_order([left], [right]) == (compare(b, a) if descending else compare(a, b))


def test_nanoseconds_order_times():
    early, late = (part(f"2027-01-01T00:00:00.00000000{digit}Z", kind="timestamp") for digit in "12")
    assert early < late


@pytest.mark.parametrize(
    "value", ["25/08/2023 02:14:20", "", True, Decimal("1E+30"), "0001-01-01T00:00+09:00"]
)
def test_what_is_not_a_time_sorts_last(value):
    assert part(value, kind="timestamp") == keys.MISSING
