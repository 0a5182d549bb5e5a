import json
import random
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from math import ceil
from unittest import mock

import pytest

from sortview.errors import AwsError
from sortview.values import item_size
from sortview_processor import runtime
from sortview_processor.storage.dynamo import DynamoStore
from sortview_processor.stream.consumer import consume
from tests.support import desk
from tests.support.desk import ticket
from tests.support.events import record
from tests.support.faults import Intercepted, Unreliable, cancellation, partial_read, refusal


@pytest.fixture
def live(site):
    site.create_source().put(ticket(1))
    return site.start(desk.TICKETS)


@pytest.fixture
def through(live, monkeypatch):
    """Puts an interceptor between the handler and the engine."""

    def install(*intercept):
        client = Intercepted(live.client, *intercept)
        monkeypatch.setattr(runtime, "projection_store", lambda: DynamoStore(live.table, client))
        return client

    return install


def change(site, sequence, old, new, **options):
    return record(sequence, old, new, stream=site.stream, **options)


def listed(site):
    return {item["PK"]: item["status"] for item in site.listing("tickets", "A")}


def emitted(capsys):
    return next(
        json.loads(line) for line in reversed(capsys.readouterr().out.splitlines()) if '"_aws"' in line
    )


def write_units(client):
    """From the sizes of the items sent. Every deleted row here is as small as the one that replaces it."""
    assert {operation for operation, _ in client.calls} <= {
        "get_item",
        "batch_get_item",
        "transact_write_items",
    }
    actions = [action for _, request in client.calls for action in request.get("TransactItems", ())]
    return sum(2 * ceil(item_size(each["Put"]["Item"]) / 1024) if "Put" in each else 2 for each in actions)


@pytest.mark.parametrize("changes", [1, 50])
def test_one_move_or_fifty_in_a_batch_cost_six_write_units(live, through, changes):
    live.put(*(ticket(1, "pending", priority) for priority in range(changes)))
    client = through()
    live.drain()
    assert (write_units(client), listed(live)) == (6, {"T#1": "pending"})


def test_a_change_to_nothing_projected_costs_no_write(live, through):
    live.put(ticket(1, views=7), ticket(2, "closed"), ticket(2, "closed", subject="still closed"))
    client = through()
    live.drain()
    assert [operation for operation, _ in client.calls if operation == "transact_write_items"] == []


def test_an_item_leaves_through_an_attribute_that_is_neither_sorted_nor_included(site):
    site.create_source().put(ticket(1))
    site.start('[tickets]\nwhere = { spam = { not = true } }\npartition = "team"\nsort = "status"')
    site.put(ticket(1, spam=True))
    site.drain()
    assert listed(site) == {}


def test_three_shards_with_redelivery_and_a_fifth_of_calls_failing_end_equal_to_the_oracle(live):
    chance, faults = random.Random(7), Unreliable(seed=7, share=0.2)
    items, shards = {1: ticket(1)}, [[], [], []]
    for sequence in range(1, 601):
        number = chance.randrange(40)
        old = items.pop(number, None)
        if not old or chance.random() > 0.1:
            items[number] = ticket(
                number, chance.choice(desk.STATUSES), chance.randrange(5), chance.choice(desk.TEAMS)
            )
        shards[number % 3].append(change(live, sequence, old, items.get(number)))
    store = DynamoStore(live.table, Intercepted(live.client, faults))

    def deliver(shard):
        at, again = 0, random.Random(len(shard))
        while at < len(shard):
            batch = shard[max(at - again.randrange(8), 0) : at + 8]
            try:
                failure = consume(store, batch).unfinished
            except AwsError:
                continue
            at = shard.index(batch[failure.position]) if failure else at + 8

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(deliver, shards))
    assert len(faults.injected) == 6
    for team in desk.TEAMS:
        assert live.listing("tickets", team) == desk.expected_tickets(items.values(), team)


def test_an_unprocessed_ledger_key_is_never_taken_as_absent(live, through):
    live.put(*(ticket(number) for number in range(2, 6)))
    live.drain()
    live.put(*(ticket(number, "pending") for number in range(1, 6)))

    def halve(operation, request, send):
        several = operation == "batch_get_item" and len(request["RequestItems"][live.table]["Keys"]) > 1
        return partial_read(request, send) if several else send(**request)

    client = through(halve)
    live.drain()
    assert [operation for operation, _ in client.calls].count("transact_write_items") == 1
    assert list(listed(live).values()) == ["pending"] * 5


@pytest.mark.parametrize("form", ["ValidationException", "ValidationError"])
def test_a_refused_entity_is_noted_for_repair_and_holds_up_nothing(live, through, form, capsys):
    def refuse_two(operation, request, send):
        if operation == "transact_write_items" and "T#2" in str(request):
            raise (
                refusal(form)
                if form == "ValidationException"
                else cancellation(request["TransactItems"], 0, form)
            )
        return send(**request)

    through(refuse_two)
    live.put(ticket(3), ticket(2), ticket(4))
    live.drain()
    assert (set(listed(live)), emitted(capsys)["Damaged"]) == ({"T#1", "T#3", "T#4"}, [1])
    assert "PK=T#2: DynamoDB refused" in live.run("status").out
    assert live.run("verify", "--repair", "--settle", 0).code == 0
    assert ("T#2" in listed(live), live.stored("row#tickets#1#!!")) == (True, [])


def test_an_entity_that_is_not_committed_is_reported_at_its_earliest_record(live, through):
    def conflict_on_two(operation, request, send):
        actions = request.get("TransactItems", ())
        if at := [index for index, action in enumerate(actions) if "T#2" in str(action)]:
            raise cancellation(actions, at[0], "TransactionConflict")
        return send(**request)

    through(conflict_on_two)
    items = [ticket(3), ticket(2), ticket(4), ticket(2, "solved")]
    batch = [change(live, f"00{number}", None, item) for number, item in enumerate(items, 1)]
    assert live.invoke(batch, seconds=2) == {"batchItemFailures": [{"itemIdentifier": "002"}]}
    assert set(listed(live)) == {"T#1", "T#3", "T#4"}

    through()
    live.invoke([change(live, 9, None, ticket(2, "pending"))])  # A later record, before the retry.
    assert live.invoke(batch[1:]) == {"batchItemFailures": []}
    assert listed(live)["T#2"] == "pending"


def test_the_handler_reports_before_its_time_is_up_even_if_a_call_hangs(live, through):
    released = threading.Event()

    def hang(operation, request, send):
        if operation == "transact_write_items":
            released.wait(30)
            raise refusal("ThrottlingException")
        return send(**request)

    through(hang)
    reply = live.invoke(
        [change(live, 1, ticket(1), ticket(1, views=1)), change(live, 2, None, ticket(2))], seconds=0.5
    )
    released.set()
    assert reply == {"batchItemFailures": [{"itemIdentifier": "2"}]}


def test_a_missing_permission_fails_the_batch_and_names_the_fix(live, through, caplog):
    def deny(operation, request, send):
        if operation == "transact_write_items":
            raise refusal("AccessDeniedException")
        return send(**request)

    through(deny)
    assert live.invoke([change(live, 5, None, ticket(2))])["batchItemFailures"] == [{"itemIdentifier": "5"}]
    assert "allow PutItem, UpdateItem and DeleteItem" in caplog.records[-1].cause


def test_a_rejected_entity_is_logged_by_key_counted_and_does_not_block_its_shard(live, capsys, caplog):
    live.put(ticket(1, team={"secret": 1}, subject="secret"), ticket(2))
    live.drain()
    assert listed(live) == {"T#2": "open"}
    assert (emitted(capsys)["Rejected"], caplog.records[-1].entity) == ([1], ":T#1")
    assert "secret" not in str(vars(caplog.records[-1]))


def test_records_of_another_stream_are_counted_and_not_applied(live, capsys):
    assert live.invoke([record(9, None, ticket(2))]) == {"batchItemFailures": []}
    assert (emitted(capsys)["UnknownStream"], listed(live)) == ([1], {"T#1": "open"})


@pytest.mark.parametrize("doubt", ["old", "hand-made"])
def test_an_old_or_hand_made_record_only_names_a_key(live, doubt):
    live.put(ticket(1, "solved"))
    options = {"stream": live.stream, "created": time.time() - 600} if doubt == "old" else {"stream": None}
    live.invoke(
        [record(10**30, None, ticket(1, "pending"), **options), record(10**30, None, ticket(2), **options)]
    )
    assert listed(live) == {"T#1": "solved"}


def test_a_record_that_the_scan_covers_is_dropped_unread(live, through):
    client = through()
    live.invoke([change(live, 5, None, ticket(2), created=time.time() - 1000)])
    assert [operation for operation, _ in client.calls] == ["get_item"]


def test_a_damaged_entry_is_left_as_it_is_shown_in_status_and_holds_up_nothing(live, capsys):
    (entry,) = live.stored("ledger#")
    live.store.put(damaged := entry | {"entry": {"S": "{"}})
    live.put(ticket(1, "solved"), ticket(2))
    live.drain()
    assert (listed(live), emitted(capsys)["Damaged"]) == ({"T#1": "open", "T#2": "open"}, [1])
    assert damaged in live.stored("ledger#")
    assert "PK=T#1: its ledger entry is damaged" in live.run("status").out
    assert live.run("verify", "--repair", "--settle", 0).code == 0
    assert listed(live) == {"T#1": "solved", "T#2": "open"}
    assert "damage" not in live.run("status").out


def test_a_throttle_is_no_conflict_and_its_listing_is_named(live, through, capsys, caplog):
    throttles = [1]

    def throttle_once(operation, request, send):
        if operation == "transact_write_items" and throttles and throttles.pop():
            raise cancellation(request["TransactItems"], 1, "ThrottlingError")
        return send(**request)

    through(throttle_once)
    live.put(ticket(2))
    live.drain()
    counts = emitted(capsys)
    assert (counts["Throttles"], counts["Conflicts"], len(listed(live))) == ([1], [0], 2)
    assert caplog.records[-1].listings == ["row#tickets#1#A"]
    assert re.search(r"throttling tickets +paced +A was throttled", live.run("status").out)


def test_a_worker_that_was_left_behind_sends_nothing_when_it_thaws(live, through):
    thawed, stopped = threading.Event(), []

    def freeze(operation, request, send):
        if operation == "batch_get_item":
            stopped.append(threading.current_thread())
            thawed.wait(30)
        return send(**request)

    client = through(freeze)
    assert live.invoke([change(live, 2, None, ticket(2))], seconds=0.3)["batchItemFailures"]
    with mock.patch("time.monotonic", return_value=0):  # A frozen machine's clock may have stood still.
        thawed.set()
        stopped[0].join()
    assert "transact_write_items" not in [operation for operation, _ in client.calls]


def test_unreadable_values_and_lasting_doubles_are_counted(site, capsys):
    site.create_source(PK="S", SK="S").start(
        desk.MOVED.replace('"status", {', '{ by = "at", as = "timestamp" }, {')
    )
    site.put(desk.moved_ticket(1, at="soon"), desk.moved_ticket(2), desk.moved_ticket(2, "solved"))
    site.drain()
    counts = emitted(capsys)
    assert (counts["Unreadable"], counts["Doubled"]) == ([1], [0])
    site.put(desk.moved_ticket(2, subject="still here"))
    site.drain()
    assert emitted(capsys)["Doubled"] == [1]


def test_a_key_cannot_hide_or_reorder_text_in_the_log():
    assert runtime.logger.registered_formatter.serialize({"entity": "a\u202eb"}) == '{"entity":"a\\u202eb"}'
