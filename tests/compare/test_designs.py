from functools import partial
from unittest import mock

import pytest

from sortview.errors import AwsError
from sortview_processor.compare import designs, trial
from sortview_processor.compare.follower import OF_FIXED_KEYS, Follower
from sortview_processor.compare.tables import Shape
from sortview_processor.compare.workload import Change, Ticket, Workload

OPEN, PENDING = Ticket(1, "open", 0), Ticket(1, "pending", 1)
MOVE = Change(0, OPEN, PENDING)
MOVING, FIXED, INDEXED = Shape(("PK", "SK")), Shape(("PK",), streamed=True), Shape(("PK",), indexed=True)


def padded(item, size):
    return item | {"notes": {"S": "x" * size}}


def test_a_guarded_move_from_a_state_already_left_is_refused(create):
    (table,) = create(table=MOVING)
    designs.load(table, [designs.moving_item(OPEN)])
    designs.guarded_move(table, MOVE)
    with pytest.raises(AwsError, match="TransactionCanceled"):
        designs.guarded_move(table, Change(0, OPEN, Ticket(1, "solved", 1)))
    assert designs.table_view(table).read() == [PENDING]


def test_crashes_lose_one_ticket_and_double_the_next(create):
    (table,) = create(table=MOVING)
    second = Change(0, OPEN._replace(number=2), PENDING._replace(number=2))
    designs.load(table, [designs.moving_item(change.old) for change in (MOVE, second)])
    move = designs.unguarded_mover(table, [MOVE, second])
    for change in (MOVE, second):
        with pytest.raises(designs.Crash):
            move(change)
    assert designs.table_view(table).read() == [second.old, second.new]


def test_a_write_is_billed_by_the_larger_of_the_old_and_new_item(create):
    (table,) = create(table=MOVING)
    item = designs.moving_item(OPEN)
    table.call("put_item", Item=padded(item, 4500))
    assert table.client.take() == {"source": 5}
    table.call("put_item", Item=item)
    assert table.client.take() == {"source": 5}
    designs.load(table, [padded(item, 1100)])
    assert table.client.take() == {"source": 4}
    designs.guarded_move(table, MOVE)  # Deletes 2 KB and puts 1 KB, each twice over.
    assert table.client.take() == {"source": 6}


def test_an_index_is_billed_twice_for_a_new_key_and_once_otherwise(create):
    (table,) = create(table=INDEXED)
    table.call("put_item", Item=padded(designs.indexed_item(OPEN), 1100))
    assert table.client.take() == {"source": 2, "index": 2}
    designs.update(table, designs.indexed_item, MOVE)
    assert table.client.take() == {"source": 2, "index": 4}
    designs.update(table, designs.indexed_item, Change(0, PENDING, PENDING._replace(version=2)))
    assert table.client.take() == {"source": 2, "index": 2}


@pytest.fixture
def projection(create, place):
    source, rows = create(source=FIXED, rows=Shape(("pk", "sk")))
    follower = Follower(source, rows, OF_FIXED_KEYS, place.streams)
    write = partial(designs.update, source, designs.fixed_item)
    return trial.Path("projection", source, designs.fixed_item, write, follower.view, follower)


def test_changes_in_one_batch_cost_one_move(projection):
    trial.prepare(projection, [OPEN])
    projection.write(MOVE)
    projection.write(Change(0, PENDING, solved := Ticket(1, "solved", 2)))
    assert projection.view.read() == [OPEN]
    projection.follower.poll()
    assert projection.view.read() == [solved]
    assert projection.source.client.take() == {"source": 2}
    assert projection.view.table.client.take() == {"row": 4, "ledger": 2}


def test_a_failing_consumer_stops_the_run_instead_of_passing_for_lag(projection):
    with (
        mock.patch.object(projection.follower, "poll", side_effect=AwsError("throttled")),
        pytest.raises(AwsError, match="throttled"),
    ):
        trial.run(projection, Workload(3, 3, 100, 0, 1), lambda count: None)
