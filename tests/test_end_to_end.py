"""A write to a source table reaches its listing through the engine's real stream and the real handler."""

import pytest
from boto3.dynamodb.types import Binary
from botocore.exceptions import ClientError

from tests.support import desk
from tests.support.desk import moved_ticket, thread, ticket


def set_attribute(site, item, name, value):
    site.client.update_item(
        TableName=site.source,
        Key=site.key(item),
        UpdateExpression="SET #name = :value",
        ExpressionAttributeNames={"#name": name},
        ExpressionAttributeValues={":value": {"S": value}},
    )


def test_dynamodb_refuses_to_update_a_key_attribute(site):
    site.create_source(PK="S", SK="S").put(moved_ticket(1))
    with pytest.raises(ClientError, match="part of the key"):
        set_attribute(site, moved_ticket(1), "SK", "STATUS#pending#TICKET#1")


@pytest.mark.parametrize("view", ["NEW_AND_OLD_IMAGES", "NEW_IMAGE", "OLD_IMAGE", "KEYS_ONLY"])
def test_updates_to_a_fixed_key_reorder_the_listing(site, view):
    site.create_source(view).put(ticket(1), ticket(2, priority=5), ticket(3), ticket(4))
    site.start(desk.TICKETS)
    set_attribute(site, ticket(2), "status", "pending")
    set_attribute(site, ticket(3), "status", "closed")
    site.delete(ticket(4))
    site.put(ticket(5, priority=9))
    site.drain()
    assert [item["PK"] for item in site.listing("tickets", "A")] == ["T#5", "T#1", "T#2"]


def test_a_transactional_key_move_ends_as_one_row(site):
    site.create_source(PK="S", SK="S").put(moved_ticket(900), moved_ticket(2800))
    site.start(desk.MOVED)
    site.move(moved_ticket(900), moved_ticket(900, "pending"))
    for half in reversed(site.records()):
        site.invoke([half])
        assert sorted(item["ticket"] for item in site.listing("moved", "A")) in (["2800"], ["2800", "900"])
    assert site.listing("moved", "A") == desk.expected_moved(
        [moved_ticket(2800), moved_ticket(900, "pending")], "A"
    )


def test_a_ranked_status_move_is_never_absent_though_its_remove_comes_alone(site):
    ranked = desk.MOVED.replace('["status", ', '[{ by = "status", rank = ["open", "pending", "solved"] }, ')
    site.create_source(PK="S", SK="S").put(moved_ticket(1), moved_ticket(2))
    site.start(ranked).move(moved_ticket(1), moved_ticket(1, "solved"))
    site.delete(moved_ticket(2))
    site.invoke([each for each in site.records() if each["eventName"] == "REMOVE"])
    assert site.listing("moved", "A") == desk.expected_moved([moved_ticket(1, "solved")], "A")
    assert "pending" not in str(site.stored("ledger#"))


def test_a_fan_out_too_big_for_one_transaction_reaches_every_member(site):
    site.create_source().start(desk.INBOX)
    members = [f"U{number}" for number in range(130)]
    site.put(thread(1, members[:120], sent=1), thread(2, members[:1], sent=2))
    site.drain()
    site.put(thread(1, members[10:] + members[:1], sent=3))
    site.drain()
    assert len(site.stored("row#")) == 122
    assert [item["PK"] for item in site.listing("inbox", "U0")] == ["M#1", "M#2"]
    assert site.listing("inbox", "U5") == []
    assert site.listing("inbox", "U129") == [{"PK": "M#1", "sent": 3}]


def test_binary_is_decoded_exactly_once(site):
    site.create_source(id="B").put({"id": b"\xff", "blob": {"inner": [b"\x00\x01"]}})
    site.start('[blobs]\npartition = []\nsort = ["id"]\ninclude = ["blob"]')
    site.put({"id": b"\x00\x01", "blob": {b"AAE="}})
    site.drain()
    assert site.listing("blobs") == [
        {"id": Binary(b"\x00\x01"), "blob": {Binary(b"AAE=")}},
        {"id": Binary(b"\xff"), "blob": {"inner": [Binary(b"\x00\x01")]}},
    ]
    assert site.run("verify", "--settle", 0).code == 0


def test_several_projections_share_one_delivery(site):
    site.create_source().start(desk.TICKETS + desk.INBOX)
    site.put(ticket(1, members={"U1"}, sent=4))
    site.drain()
    assert len(site.listing("tickets", "A")) == len(site.listing("inbox", "U1")) == 1


def test_follow_then_query_shows_a_write(site):
    site.create_source().put(ticket(1))
    assert site.apply(desk.TICKETS).code == 0
    site.put(ticket(2, priority=7))
    assert site.run("follow", "--once").code == 0
    assert [item["PK"] for item in site.run("query", "tickets", "A", "--json").items] == ["T#2", "T#1"]
