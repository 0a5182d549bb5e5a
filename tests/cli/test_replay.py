import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.support import desk
from tests.support.command import COMMAND, sortview
from tests.support.desk import moved_ticket, ticket
from tests.support.events import json_lines, record

EXAMPLES = sorted(path.parent for path in Path(__file__).parents[2].glob("examples/*/events.jsonl"))


@pytest.fixture
def replay(tmp_path):
    def run(toml, records, *options):
        (tmp_path / "d.toml").write_text(toml)
        text = records if isinstance(records, str) else json_lines(records)
        return sortview("replay", "-", "-d", tmp_path / "d.toml", *options, stdin=text.encode())

    return run


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_each_example_gives_its_expected_listing(example):
    result = sortview("replay", example / "events.jsonl", "-d", example / "definitions.toml")
    assert (result.code, result.out) == (0, (example / "expected.txt").read_text(encoding="utf-8"))


def test_json_is_a_line_a_row_and_everything_else_is_on_stderr(replay):
    result = replay(desk.TICKETS, [record(1, None, ticket(1, team="x" * 200 + " é"))], "--json", "--trace")
    item = {"PK": "T#1", "status": "open", "priority": 1}
    assert result.lines == [{"projection": "tickets", "partition": ["x" * 200 + " é"], "item": item}]
    assert "1 record: 1 inserted; about 4 write units." in result.err


def test_the_trace_shows_a_move_from_and_to(replay):
    old, new = moved_ticket(8842), moved_ticket(8842, "pending")
    records = [
        record(number, *change, ("PK", "SK"))
        for number, change in enumerate([(None, old)] * 2 + [(None, new), (old, None)], 1)
    ]
    result = replay(desk.MOVED, records + records[:1], "--trace", "--batch-size", 2)
    assert "moved      moved  ticket=8842  status: open → pending" in result.out
    assert "stale      moved  ticket=8842" in result.out


def test_an_empty_listing_says_why_and_for_how_many(replay):
    items = [ticket(1, "closed"), ticket(2, "closed"), ticket(3, team=None)]
    result = replay(desk.TICKETS + desk.MOVED, [record(1, None, item) for item in items])
    assert (result.code, result.out) == (0, "")
    assert "where fails on status (2 items); partition field team is missing or empty (1 item)" in result.err
    assert (
        "moved: nothing is listed: SK does not match STATUS#{status}#TICKET#{ticket} (3 items)" in result.err
    )


def test_a_rejected_item_is_named_and_the_rest_are_listed(replay):
    result = replay(
        desk.TICKETS, [record(1, None, ticket(1, team={"a": 1})), record(1, None, ticket(2))], "--json"
    )
    assert [item["PK"] for item in result.items] == ["T#2"]
    assert re.search("rejected: partition field team holds a map.*such as PK=T#1", result.err)


def test_a_broken_file_prints_no_listing(replay):
    result = replay(desk.TICKETS, json_lines([record(1, None, ticket(1))]) + "{", "--batch-size", 1)
    assert (result.code, result.out) == (2, "")
    assert result.err.startswith("error: standard input, line 2")


def test_identity_outside_the_key_is_refused(replay):
    result = replay(desk.MOVED, [record(1, None, moved_ticket(1))])
    assert result.code == 2
    assert "'ticket' is not a key attribute" in result.err


def test_tables_whose_keys_could_collide_are_not_mixed(replay):
    result = replay(desk.TICKETS, [record(1, None, ticket(1)), record(1, None, {"id": "T#1"}, ["id"])])
    assert result.code == 2
    assert "one table's records at a time" in result.err


def test_item_text_cannot_steer_the_terminal(replay):
    text = "[bold]{0}\x1b[2J\r\n\u202e"
    result = replay(desk.TICKETS, [record(1, None, ticket(text, text, team=text, subject=text))], "--trace")
    assert r"[bold]{0}\x1b[2J\r\n\u202e" in result.out
    assert result.out.replace("\n", "").isprintable()


def test_the_installed_command_needs_no_aws_and_is_quiet_when_its_pipe_closes(tmp_path):
    (tmp_path / "d.toml").write_text(desk.TICKETS)
    (tmp_path / "e.jsonl").write_text(json_lines(record(1, None, ticket(number)) for number in range(3000)))
    arguments = [COMMAND, "replay", "e.jsonl", "-d", "d.toml", "--json"]
    bare = {"PATH": os.defpath, "AWS_EC2_METADATA_DISABLED": "true"}
    with subprocess.Popen(
        arguments, cwd=tmp_path, env=bare, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as run:
        assert b"T#0" in run.stdout.readline()
        run.stdout.close()
        assert run.stderr.read() == b""
    assert run.returncode == 141


def test_file_order_does_not_read_the_numbers_that_it_ignores(replay):
    assert len(replay(desk.TICKETS, [record("<next>", None, ticket(1))], "--file-order", "--json").items) == 1


def test_a_recording_without_new_images_is_refused_with_the_setting(replay):
    bare = record(1, None, ticket(1))
    del bare["dynamodb"]["NewImage"]
    assert "StreamViewType to NEW_AND_OLD_IMAGES" in replay(desk.TICKETS, [bare]).err


def test_the_fit_is_of_the_items_as_the_recording_leaves_them(replay):
    changes = [
        (2, None, ticket(1, subject="x")),
        (1, None, ticket(1, "odd")),
        (1, None, ticket(2, "odd")),
        (2, ticket(2), None),
    ]
    assert replay(desk.TICKETS, [record(*each) for each in changes]).err.splitlines()[0:2] == [
        "tickets: 1 item listed",
        "4 records: 1 inserted, 1 unchanged, 1 stale; about 6 write units.",
    ]


def test_an_attribute_that_no_definition_uses_is_still_a_near_miss(replay):
    assert (
        "did you mean 'team'?"
        in replay(desk.TICKETS.replace('"team"', '"TEAM"'), [record(1, None, ticket(1))]).err
    )


def test_totals_are_shown_and_expired_rows_are_not(replay):
    records = [
        record(1, None, item) for item in (ticket(1, ttl=5), ticket(2, priority=4), ticket(3, "solved"))
    ]
    counted = replay(desk.TICKETS + 'count = "status"\nsum = "priority"', records)
    assert "totals  open: 2 (priority 5); solved: 1 (priority 1)" in counted.out
    expiring = replay(desk.TICKETS + 'expires = "ttl"', records, "--json")
    assert len(expiring.items) == 2
    assert "not shown, as ttl has passed: 1 row" in expiring.err
