"""One warm invocation of the handler, beside the two hand-written consumers."""

import io
import json
from contextlib import redirect_stdout
from types import SimpleNamespace
from unittest import mock

from benchmarks import workloads
from benchmarks.harness import require, spell, verdict
from benchmarks.tables import Tables
from sortview_processor import handler

COLUMNS = ("Work", "sortview", "of which CPU", "Write units", "batch-writer", "per-record", "Target")
GSI_UNITS_PER_MOVE = 2  # As documented: a delete and a put in the index.


def _race(bench, workload, *, per_record=False, runs=5):
    """Timings of sortview, batch-writer and (None unless asked for) per-record."""
    tables = Tables(bench, workload)
    event = json.loads(json.dumps({"Records": list(workload.records())}))  # As the runtime hands it over.
    context = SimpleNamespace(get_remaining_time_in_millis=lambda: 60_000)

    def contender(consume, check):
        def checked(reply):
            require(reply == {"batchItemFailures": []}, f"the batch was not finished: {reply}")
            check()

        return lambda: consume(event), checked

    with (
        redirect_stdout(io.StringIO()),
        mock.patch.object(handler, "projection_store", return_value=tables.store),
    ):
        ours, writer = bench.race(
            contender(lambda event: handler.handler(event, context), tables.check_ours),
            contender(tables.theirs.batch_writer, tables.check_theirs),
            runs=runs,
        )
    if not per_record:
        return ours, writer, None
    # It shares batch-writer's warm client, and a long run is its own average.
    slow = contender(tables.theirs.per_record, tables.check_theirs)
    return ours, writer, *bench.race(slow, runs=runs if len(workload.changes) < 10 else 1, warm=False)


def _row(work, ours, writer, per_record, *targets):
    def beside(theirs):
        return f"{spell(theirs.seconds)} ({theirs.seconds / ours.seconds:.1f}×)" if theirs else ""

    cells = (
        spell(ours.seconds),
        spell(ours.cpu),
        f"{ours.write_units:,}",
        beside(writer),
        beside(per_record),
    )
    return dict(zip(COLUMNS, (work, *cells, "; ".join(targets)), strict=True))


def _faster(name, times, ours, theirs):
    return verdict(f"{times}× {name}", theirs.seconds >= times * ours.seconds)


def moves(bench):
    ours, writer, slow = _race(bench, workloads.status_changes(bench.size(1000)), per_record=True, runs=7)
    targets = _faster("batch-writer", 3.5, ours, writer), _faster("per-record", 70, ours, slow)
    yield _row("1,000 status changes, all different items", ours, writer, slow, *targets)


def hot(bench):
    workload = workloads.status_changes(bench.size(1000), items=2 if bench.quick else 50)
    ours, writer, _ = _race(bench, workload)
    gsi = GSI_UNITS_PER_MOVE * len(workload.changes)
    cheap = verdict(f"half a GSI's {gsi:,} units", ours.write_units <= gsi / 2)
    targets = _faster("batch-writer", 10, ours, writer), cheap
    yield _row("1,000 changes to 50 hot items", ours, writer, None, *targets)


def hundred(bench):
    ours, writer, slow = _race(bench, workloads.status_changes(bench.size(100)), per_record=True, runs=9)
    yield _row("100 changes", ours, writer, slow, _faster("batch-writer", 1, ours, writer))


def one(bench):
    ours, writer, slow = _race(bench, workloads.status_changes(1), per_record=True, runs=9)
    trips = f"two round trips (it makes {ours.requests} requests in {ours.round_trips})"
    yield _row("1 change", ours, writer, slow, verdict(trips, ours.round_trips <= 2))


def big_batch(bench):
    workload = workloads.status_changes(bench.size(4000))
    yield _row("4,000 status changes", *_race(bench, workload, runs=1))


def key_moves(bench):
    yield _row("500 key moves (1,000 records)", *_race(bench, workloads.key_moves(bench.size(500)), runs=3))


def fan_out(bench):
    for count, rows in ((300, 3), (20, 50), (1, 1000)):
        workload = workloads.fan_out(bench.size(count), min(rows, 60) if bench.quick else rows)
        yield _row(f"Fan-out: {count} × {rows:,} rows", *_race(bench, workload, runs=3))


def large_items(bench):
    for copied, what in ((False, "not copied"), (True, "copied into the row")):
        workload = workloads.large_items(bench.size(250), copied)
        yield _row(f"250 changes to 10 KB items, {what}", *_race(bench, workload, runs=3))


def five_projections(bench):
    workload = workloads.five_projections(bench.size(200))
    yield _row("200 changes, five projections", *_race(bench, workload, runs=3))


CASES = [moves, hot, hundred, one, big_batch, key_moves, fan_out, large_items, five_projections]
