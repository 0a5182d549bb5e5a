"""`each`, `let` and templates: the rows that one item gets."""

import pytest

from sortview.stored.rows import Rejected, stamps
from sortview.values import plain
from tests.support.projections import only_row, partitions, place

INBOX = """
each = { member = "members" }
let = { pinned = "member.userId in pinnedBy", unread = "time(lastAt) > (time(member.readAt) or 0)" }
where = "member.role != 'left' and not archived"
partition = "member.userId"
sort = [{ by = "pinned", descending = true }, { by = "lastAt", as = "timestamp", descending = true }]
include = ["preview", "unread"]
"""


def conversation(*members):
    return {
        "PK": "C#1",
        "lastAt": "2027-01-02",
        "preview": "Hi",
        "pinnedBy": {"u2"},
        "members": list(members),
    }


def rows(placement):
    return {tuple(seat): plain({"M": row.item}) for seat, row in placement.rows.items()}


def test_each_member_gets_a_row_of_their_own_and_one_who_left_gets_none():
    item = conversation(
        {"userId": "u1", "readAt": "2027-01-03"}, {"userId": "u2"}, {"userId": "u3", "role": "left"}
    )
    shared = {"PK": "C#1", "lastAt": "2027-01-02", "preview": "Hi"}
    assert rows(place(INBOX, item)) == {
        ("u1", 0): shared | {"pinned": False, "unread": False},
        ("u2", 0): shared | {"pinned": True, "unread": True},
    }


@pytest.mark.parametrize("include", ['["preview", "unread"]', '"all"'])
def test_a_read_receipt_changes_one_row_and_no_row_holds_another_members_data(include):
    toml, others = INBOX.replace('["preview", "unread"]', include), [{"userId": "u2"}, {"userId": "u3"}]
    before, after = (
        place(toml, conversation({"userId": "u1"} | read, *others)) for read in ({}, {"readAt": "2027-01-03"})
    )
    assert [seat.partition for seat, _ in stamps(after).items() - stamps(before).items()] == ["u1"]
    assert "u2" not in str(rows(after)["u1", 0])


@pytest.mark.parametrize(
    ("value", "expected"),
    [({"b": 1, "a": 2}, ["a", "b"]), ({"a", "b"}, ["a", "b"]), ("a", ["a"]), (None, [])],
)
def test_a_map_gives_its_keys_and_any_other_value_is_a_list_of_one(value, expected):
    assert (
        partitions(place('each.to = "to"\npartition = "to"\nsort = "PK"', {"PK": "1", "to": value}))
        == expected
    )


@pytest.mark.parametrize(("more", "expected"), [("", [2, 1]), ('sum = ["line"]', [2, 1, 2])])
def test_elements_in_one_partition_each_get_a_row_and_equal_ones_count_once_unless_summed(more, expected):
    placement = place(
        f'each.line = "lines"\npartition = []\nsort = "line"\n{more}', {"PK": "1", "lines": [2, 1, 2]}
    )
    assert [row["line"] for row in rows(placement).values()] == expected
    assert len({stamp.sk for stamp in stamps(placement).values()}) == len(expected)


@pytest.mark.parametrize(("members", "reason"), [(201, "the limit is 200"), (50_000, "the limit is 2,000")])
def test_too_many_elements_reject_the_item(members, reason):
    assert len(place(INBOX, conversation(*({"userId": n} for n in range(200)))).rows) == 200
    placement = place(INBOX, conversation(*({"userId": n} for n in range(members))))
    assert isinstance(placement, Rejected)
    assert reason in placement.reason


def test_names_may_use_one_another_in_any_order_and_their_own_means_the_attribute():
    toml = (
        'let = { loud = "title + \'!\'", title = "lower(title)" }\npartition = []\nsort = ["loud", "title"]'
    )
    assert rows(place(toml, {"PK": "1", "title": "Hi"})) == {
        ("", 0): {"PK": "1", "loud": "hi!", "title": "hi"}
    }


def test_caseless_partitions_are_one_and_the_row_keeps_the_original():
    toml = 'partition = { by = "tags", as = "caseless" }\nsort = { by = "title", as = "caseless" }'
    placement = place(toml, {"PK": "1", "tags": ["Python", "python", "Straße"], "title": "Éclair"})
    assert partitions(placement) == ["python", "strasse"]
    assert (only_row(placement).stamp.sk, only_row(placement).item["title"]) == (
        ":eclair :1",
        {"S": "Éclair"},
    )


@pytest.mark.parametrize(
    ("templates", "text", "expected"),
    [
        ('"TAG#{a:any}"', "TAG#C#", {"a": "C#"}),
        ('"run:{a:any}:{b}"', "run:09:05:00:x", {"a": "09:05:00", "b": "x"}),
        ('"{b}/{a:any}"', "x/y/z", {"a": "y/z", "b": "x"}),
        ('["{a}::{b}", "{a}"]', "u1", {"a": "u1"}),
        ('["{a}::{b}", "{a}"]', "u1::x", {"a": "u1", "b": "x"}),
        ('"x{a:any}x"', "xx", None),
    ],
)
def test_the_first_template_that_matches_gives_the_fields(templates, text, expected):
    placement = place(f'parse.PK = {templates}\npartition = []\nsort = "PK"', {"PK": text})
    assert rows(placement).get(("", 0)) == (expected and {"PK": text} | expected)


def test_an_amount_too_large_for_a_sum_rejects_the_item():
    assert "10^18" in place('partition = []\nsort = "n"\nsum = "n"', {"PK": "1", "n": 10**18}).reason
