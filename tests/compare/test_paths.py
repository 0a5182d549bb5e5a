from math import ceil
from unittest import mock

import pytest

from sortview.errors import AwsError, SortviewError
from sortview.values import item_size
from sortview_processor.compare import trial
from sortview_processor.compare.workload import FIRST_TICKET, StatusChange, Ticket

OPEN, PENDING, SOLVED = (
    Ticket(FIRST_TICKET, each, n) for n, each in enumerate(("open", "pending", "solved"))
)
MOVE = StatusChange(0, OPEN, PENDING)


def loaded(path, *tickets):
    path.load(list(tickets))
    path.poll()
    path.meter.take()
    return path


def padded(item, size):
    return item | {"notes": {"S": "x" * size}}


def run(path):
    return trial.run(path, lambda count: None)


def test_a_guarded_move_from_a_state_already_left_is_refused(path):
    moving = loaded(path("key-move"), OPEN)
    moving.write(MOVE)
    with pytest.raises(AwsError, match="TransactionCanceled"):
        moving.write(StatusChange(0, OPEN, Ticket(FIRST_TICKET, "solved", 1)))
    assert moving.read() == [PENDING]


def test_crashes_lose_one_ticket_and_double_the_next(path):
    moving = path("unguarded-move", tickets=50, changes=2)
    first, second = moving.workload.schedule
    loaded(moving, first.old, second.old)
    assert [moving.write(first), moving.write(second)] == [False, False]
    assert set(moving.read()) == {second.old, second.new}


def test_a_write_is_billed_by_the_larger_of_the_old_and_new_item(path, place):
    moving = path("key-move")
    (table,), item = place.created, moving.design.item(OPEN)
    place.client.put_item(TableName=table, Item=padded(item, 4500))
    assert place.meter.take() == {"source": 5}
    place.client.put_item(TableName=table, Item=padded(item, 1100))
    assert place.meter.take() == {"source": 5}
    moving.write(MOVE)  # Deletes 2 KB and puts 1 KB, each twice over.
    assert place.meter.take() == {"source": 6}


def test_an_index_is_billed_twice_for_a_new_key(path, place):
    gsi = path("gsi")
    place.client.put_item(TableName=place.created[0], Item=padded(gsi.design.item(OPEN), 1100))
    assert place.meter.take() == {"source": 2, "index": 2}
    gsi.write(MOVE)
    assert place.meter.take() == {"source": 2, "index": 4}


def test_a_query_is_billed_by_4_kb_a_page_and_half_if_eventually_consistent(path, place):
    moving = path("key-move")
    for number in range(4):  # DynamoDB's page of 1 MB holds three.
        item = padded(moving.design.item(Ticket(number, "open", 0)), 300_000)
        place.client.put_item(TableName=place.created[0], Item=item)
    place.meter.take()
    units = ceil(3 * item_size(item) / 4096) + ceil(item_size(item) / 4096)
    assert len(moving.read()) == 4
    assert place.meter.take() == {"read_units": units, "requests": 2}
    assert moving.count("open") == 4
    assert place.meter.take() == {"read_units": units / 2, "requests": 2}


@pytest.mark.parametrize(("name", "tally"), [("projection", {}), ("projection-counted", {"tally": 4})])
def test_changes_in_one_batch_cost_one_move_and_only_a_tally_adds_to_it(path, name, tally):
    projection = loaded(path(name), OPEN)
    projection.write(MOVE)
    projection.write(StatusChange(0, PENDING, SOLVED))
    assert projection.read() == [OPEN]
    projection.meter.take()
    projection.poll()
    written = {part: units for part, units in projection.meter.take().items() if part in trial.WRITE_PARTS}
    assert written == {"row": 4, "ledger": 2} | tally
    assert projection.read() == [SOLVED]


def test_fresh_shows_the_readers_own_write_before_the_stream_does_and_nobody_elses(path):
    fresh = path("projection-fresh")
    own = fresh.workload.own
    other = next(each for each in fresh.workload.start if each != own)
    loaded(fresh, own, other)
    moved = [Ticket(each.number, "open" if each.status != "open" else "solved", 1) for each in (own, other)]
    for old, new in zip((own, other), moved, strict=True):
        fresh.write(StatusChange(0, old, new))
    assert set(fresh.read()) == {moved[0], other}


def test_a_count_pays_for_whole_rows_unless_there_is_a_tally(path, place):
    plain, counted = (run(path(name, listing=600)).costs for name in ("projection", "projection-counted"))
    rows = place.client.scan(TableName=place.prefix + "projection-rows")["Items"]
    size = sum(item_size(row) for row in rows if "item" in row and row["item"]["M"]["status"]["S"] == "open")
    assert plain["count"] == {"read_units": ceil(size / 4096) / 2, "requests": 1}
    assert counted["count"] == {"read_units": 0.5, "requests": 1}
    assert counted["rank"]["read_units"] < plain["rank"]["read_units"]


def test_a_wrong_count_is_never_priced(path):
    gsi = path("gsi")
    with (
        mock.patch.object(gsi, "count", return_value=99),
        mock.patch.object(trial, "SETTLE_SECONDS", 0.3),
        pytest.raises(SortviewError, match="gsi kept answering 99"),
    ):
        run(gsi)


def test_a_failing_consumer_stops_the_run_instead_of_passing_for_lag(path):
    projection = path("projection")
    poll = projection.poll

    def failing_once_loaded():
        if projection.read():
            raise AwsError("throttled")
        poll()

    with (
        mock.patch.object(projection, "poll", failing_once_loaded),
        pytest.raises(AwsError, match="throttled"),
    ):
        run(projection)
