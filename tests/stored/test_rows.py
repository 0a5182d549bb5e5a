from decimal import Decimal

import pytest

from sortview.errors import DefinitionError
from sortview.stored.rows import Listed, Rejected
from sortview.values import item_size, plain
from tests.support import desk
from tests.support.projections import generation, only_row, partitions, place

GLOBAL = 'partition = []\nsort = ["PK"]\n'


def row(placement):
    return plain({"M": only_row(placement).item})


@pytest.mark.parametrize(
    ("condition", "listed", "left_out"),
    [
        ('"open"', ["open", ["x", "open"], {"open"}], ["Open", None, ["x"]]),
        ("[1, 2.5]", [Decimal("1.0"), Decimal("2.50")], ["1", True]),
        ("true", [True], [1, "true"]),
        ('{ not = ["a", "b"] }', ["c", None, {"c"}], ["a", "b", {"c", "a"}, ["b"]]),
        ('{ prefix = "T#" }', ["T#", "T#1", {"T#1", "x"}], ["t#1", 1, None]),
        ("{ exists = true }", ["", False], [None]),
        ("{ exists = false }", [None], [0]),
    ],
)
def test_where_decides_who_is_listed(condition, listed, left_out):
    toml = GLOBAL + f"where = {{ x = {condition} }}"
    assert [value for value in listed + left_out if place(toml, {"PK": "1", "x": value}).rows] == listed


def test_a_parsed_field_is_text_and_where_may_name_it_by_number():
    toml = GLOBAL + 'parse = { PK = "T#{id}" }\nwhere = { id = 7 }'
    assert row(place(toml, {"PK": "T#7", "id": "hidden"})) == {"PK": "T#7", "id": "7"}


@pytest.mark.parametrize("key", ["t#7", "T#7#COMMENT#1", "T#", "xT#7"])
def test_a_template_matches_the_whole_value_or_not_at_all(key):
    assert place(GLOBAL + 'parse = { PK = "T#{id}" }', {"PK": key}).reason == "PK does not match T#{id}"


def test_a_template_splits_long_text_without_backtracking():
    toml = GLOBAL + 'parse = { x = "{a}-{b}-{c}-{d}.end" }'
    assert not place(toml, {"PK": "1", "x": "-" * 300_000}).rows
    assert row(place(toml, {"PK": "1", "x": "1-2-3-4-5.end.end"}))["d"] == "4-5.end"


def test_lists_and_sets_fan_out_to_distinct_texts_and_multiply():
    item = {"PK": "1", "a": [7, "7", "", None, "x y"], "b": {"p", "q"}}
    assert partitions(place('partition = ["a", "b"]\nsort = "PK"', item)) == [
        "7 p",
        "7 q",
        "x!_y p",
        "x!_y q",
    ]


@pytest.mark.parametrize("value", [None, "", []])
def test_an_item_without_a_partition_is_not_listed(value):
    placement = place('partition = "a"\nsort = "PK"', {"PK": "1", "a": value})
    assert (placement.rows, placement.reason) == ({}, "partition field a is missing or empty")


def test_a_row_has_key_sort_fields_and_includes_with_paths_nested():
    toml = 'partition = "team"\nsort = ["sla.due", "a.b"]\ninclude = ["sla.tier", "absent"]'
    item = {
        "PK": "1",
        "team": "A",
        "sla": {"due": 1, "tier": 2, "x": 3},
        "a.b": "literal",
        "a": {"b": "path"},
    }
    assert row(place(toml, item)) == {"PK": "1", "sla": {"due": 1, "tier": 2}, "a.b": "literal"}
    assert row(place(toml.replace('["sla.tier", "absent"]', '"all"'), item)) == item


def nested(levels):
    return "leaf" if levels == 1 else {"in": nested(levels - 1)}


@pytest.mark.parametrize(
    ("extra", "fits", "too_much", "reason"),
    [
        ("", {"to": list(range(1000))}, {"to": list(range(1001))}, "1,001 rows"),
        ("", {"to": ["a"]}, {"to": {"a": "secret"}}, "holds a map"),
        ("", {"to": ["a"]}, {"to": [["secret"]]}, "nested list"),
        ("", {"body": "x" * 409_000}, {"body": "x" * 409_500}, "limit is 409,600"),
        ('identity = "PK"', {"body": "x" * 32_000}, {"body": "x" * 33_000}, "limit is 32,768"),
        ('identity = "PK"', {"body": [True] * 2_000}, {"body": [True] * 15_000}, "limit is 32,768"),
        ("", {"body": nested(31)}, {"body": nested(32)}, "deeper than 32"),
    ],
    ids=["rows", "map", "nested list", "size", "size under identity", "booleans under identity", "nesting"],
)
def test_an_image_past_a_limit_is_rejected_with_the_reason(extra, fits, too_much, reason):
    toml = f'partition = "to"\nsort = "PK"\ninclude = ["body"]\n{extra}'
    assert isinstance(place(toml, {"PK": "1", "to": "a"} | fits), Listed)
    placement = place(toml, {"PK": "1", "to": "a"} | too_much)
    assert isinstance(placement, Rejected)
    assert reason in placement.reason
    assert "secret" not in placement.reason


def test_the_largest_accepted_row_fits_dynamodb():
    toml = f'[{"n" * 64}]\npartition = "to"\nsort = "PK"\ninclude = ["body"]'
    placements = (
        place(toml, {"PK": "1", "to": "\U00010000" * 99, "body": "x" * n}) for n in range(409_500, 0, -1)
    )
    largest = next(each for each in placements if isinstance(each, Listed))
    stored = generation(toml).row_key(*partitions(largest), only_row(largest).stamp.sk)
    stored["item"] = {"M": only_row(largest).item}
    assert item_size(stored) + 8 <= 400 * 1024  # With room for a nine-digit generation.


def test_both_keys_of_a_moved_ticket_are_one_entity():
    before, after = (
        place(desk.MOVED, desk.moved_ticket(7, status), ("PK", "SK")) for status in ("open", "solved")
    )
    entity_of_row = generation(desk.MOVED).layout.entity_of
    assert entity_of_row(only_row(before).stamp.sk) == entity_of_row(only_row(after).stamp.sk) == ":7"


def test_identity_must_come_from_the_key():
    with pytest.raises(DefinitionError, match="'ticket' is not a key attribute"):
        generation(desk.MOVED).projection.check_keys(["PK"])
