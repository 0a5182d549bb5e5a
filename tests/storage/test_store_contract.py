"""What the planner relies on, held against every store: memory, moto and MiniStack."""

import os
import uuid

import pytest

from sortview.dynamo import aws
from sortview.stored.ledger import NO_ENTRY, EntryName
from sortview_processor.engine.changes import from_recording
from sortview_processor.engine.commit import Cancelled, commit
from sortview_processor.engine.planner import NO_READS, plan
from sortview_processor.engine.records import read_record
from sortview_processor.storage.creation import create
from sortview_processor.storage.dynamo import DynamoStore
from sortview_processor.storage.memory import MemoryStore
from tests.support import desk
from tests.support.desk import moved_ticket, ticket
from tests.support.events import record
from tests.support.projections import generation

TICKETS = generation(desk.TICKETS)


@pytest.fixture(params=["memory", "moto", "ministack"])
def store(request):
    if request.param == "memory":
        yield MemoryStore()
    elif request.param == "ministack":
        yield created(request.getfixturevalue("client"))
    else:
        from moto import mock_aws

        del os.environ["AWS_ENDPOINT_URL"]  # moto answers in this process, and only AWS's own host names.
        with mock_aws():
            store = created(aws.connect())
            store.workers = 1  # Its transactions are not safe in parallel.
            yield store


def created(client):
    store = DynamoStore(f"contract-{uuid.uuid4().hex[:8]}", client)
    create(store)
    return store


def jobs(*changes, of=TICKETS, keys=("PK",)):
    return from_recording(of, [read_record(record(*change, keys)) for change in changes])


def write(store, change, rev):
    (job,) = jobs(change)
    return plan(job, store.entries([job.name])[0], NO_READS, {}, 0, rev).writes[0]


def statuses(store):
    return sorted((item["PK"]["S"], item["status"]["S"]) for _, item in store.rows(TICKETS))


def test_entries_come_back_in_the_order_asked_with_absent_ones_empty(store):
    store.commit([first := write(store, (10**39, None, ticket(1)), "a")])
    assert store.entries([EntryName(TICKETS, "nobody"), first.job.name]) == [NO_ENTRY, first.entry]


@pytest.mark.parametrize("existing", [False, True])
def test_a_write_on_an_outdated_rev_cancels_its_whole_transaction(store, existing):
    if existing:
        store.commit([write(store, (1, None, ticket(1)), "a")])
    late = write(store, (2, None, ticket(1, "pending")), "b")
    store.commit([write(store, (3, None, ticket(1, "solved")), "c")])
    with pytest.raises(Cancelled) as lost:
        store.commit([write(store, (1, None, ticket(2)), "d"), late])
    assert lost.value.conflicts == {1}
    assert statuses(store) == [("T#1", "solved")]


def test_moves_and_removals_leave_exactly_the_wanted_rows(store):
    commit(store, jobs(*((1, None, ticket(number)) for number in range(3)))).check()
    commit(store, jobs((2, None, ticket(0, "pending", team="B")), (2, ticket(1), None))).check()
    assert statuses(store) == [("T#0", "pending"), ("T#2", "open")]


def test_a_value_held_in_a_slot_comes_to_light_whole(store):
    moved, keys = generation(desk.MOVED), ("PK", "SK")
    hidden, greater = moved_ticket(7, "open", subject={b"\0\xff"}), moved_ticket(7, "pending")
    commit(store, jobs((1, None, hidden), (1, None, greater), of=moved, keys=keys)).check()
    commit(store, jobs((2, greater, None), of=moved, keys=keys)).check()
    assert [item["subject"] for _, item in store.rows(moved)] == [{"BS": [b"\0\xff"]}]
