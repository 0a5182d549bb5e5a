from collections import Counter

import pytest

from sortview_processor.compare.gsi_model import GsiModel
from sortview_processor.compare.judge import Read, Written, judge
from sortview_processor.compare.workload import StatusChange, Ticket, Workload

OPEN, PENDING, SOLVED = (Ticket(1, status, n) for n, status in enumerate(("open", "pending", "solved")))
OTHER = Ticket(2, "open", 0)
MOVE = StatusChange(0, OPEN, PENDING)


def judged(writes, *reads):
    return judge([OPEN, OTHER], writes, [Read(started, [*rows, OTHER]) for started, *rows in reads], own=1)


def test_a_read_that_began_before_the_acknowledgement_owes_nothing():
    found = judged([Written(MOVE, 1)], (0.9, OPEN), (1.5, PENDING))
    assert (found.stale, found.lags_ms, found.wrong_at_end) == (0, [0], 0)


def test_lag_runs_from_the_acknowledgement_to_the_first_read_that_has_it():
    found = judged([Written(MOVE, 1)], (1.125, OPEN), (1.25, OPEN), (1.5, PENDING), (2, PENDING))
    assert (len(found.sightings), found.stale, found.lags_ms) == (4, 2, [500])


def test_a_change_that_was_folded_away_is_visible_once_its_successor_is():
    writes = [Written(MOVE, 1), Written(StatusChange(0, PENDING, SOLVED), 1.25)]
    found = judged(writes, (1.375, OPEN), (1.5, SOLVED))
    assert found.lags_ms == [250, 500]
    assert (found.lag_ms(0.5), found.lag_ms(0.99)) == (250, 500)


def test_going_back_to_an_old_state_is_stale():
    assert judged([Written(MOVE, 1)], (2, PENDING), (3, OPEN), (4, PENDING)).stale == 1


def test_missing_and_doubled_are_counted_apart_from_stale():
    found = judged([Written(MOVE, 1)], (2,), (3, PENDING, OPEN), (4, OPEN, PENDING), (5, PENDING))
    assert (found.stale, found.missing, found.doubled, found.wrong_at_end) == (0, 1, 2, 0)


@pytest.mark.parametrize("rows", [[], [OPEN], [OPEN, PENDING], [PENDING, PENDING], [Ticket(1, "solved", 1)]])
def test_anything_but_one_row_in_the_last_state_is_wrong(rows):
    assert judged([Written(MOVE, 1)], (2, *rows)).wrong_at_end == 1


@pytest.mark.parametrize(("rows", "wrong"), [([OPEN], 0), ([PENDING], 0), ([], 1), ([OPEN, PENDING], 1)])
def test_a_crashed_change_may_land_or_not_but_not_by_half(rows, wrong):
    found = judged([Written(MOVE, None)], (2, *rows))
    assert (found.wrong_at_end, found.stale, found.lag_ms(0.5)) == (wrong, 0, None)


def test_only_the_readers_own_ticket_counts_as_its_own_stale_read():
    writes = [Written(StatusChange(0, OTHER, Ticket(2, "solved", 1)), 1), Written(MOVE, 3)]
    found = judged(writes, (2, OPEN), (4, OPEN), (5, PENDING), (6,), (7, OPEN, PENDING))
    assert [each.state for each in found.sightings] == ["open", "stale", "pending", "wrong", "wrong"]
    assert (found.stale, found.own_stale) == (5, 1)


def test_the_seed_decides_the_workload():
    assert Workload(50, 100, 40, 10, 1).schedule == Workload(50, 100, 40, 10, 1).schedule
    assert Workload(50, 100, 40, 10, 1).schedule != Workload(50, 100, 40, 10, 2).schedule


def test_every_change_moves_a_ticket_on_from_its_last_state():
    workload = Workload(5, 200, 40, 50, 1)
    desk = {ticket.number: ticket for ticket in workload.start}
    for change in workload.schedule:
        assert change.old == desk[change.new.number]
        assert change.new.status != change.old.status
        desk[change.new.number] = change.new
    assert [desk[crash.new.number] for crash in workload.crashes] == [crash.new for crash in workload.crashes]


@pytest.mark.parametrize("hot", [0, 60, 100])
def test_the_hottest_tickets_get_their_share(hot):
    counts = Counter(change.new.number for change in Workload(1000, 2000, 40, hot, 1).schedule)
    assert sum(count for _, count in counts.most_common(3)) / 20 == pytest.approx(hot, abs=3)


def test_the_model_passes_through_the_published_figures():
    assert [GsiModel().fresh(ms) for ms in (0, 10, 100, 1000)] == pytest.approx([0.965, 0.995, 0.997, 1])
    assert GsiModel().lag_ms(0.5) == 0
    assert GsiModel().fresh(GsiModel().lag_ms(0.99)) == pytest.approx(0.99)


def test_added_lag_delays_every_modelled_write():
    assert GsiModel(200).lag_ms(0.99) == pytest.approx(GsiModel().lag_ms(0.99) + 200)
    assert GsiModel(200).stale_share(rate=1) == pytest.approx(0.2, abs=0.005)
    assert GsiModel(200).stale_share(rate=5) == 1
    assert 0 < GsiModel().stale_share(rate=1) < GsiModel().stale_share(rate=100) < 1
