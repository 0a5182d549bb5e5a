"""One warm invocation of the handler, beside the hand-written consumers."""

from functools import partial

from benchmarks.baselines import FirstDraft, Tuned
from benchmarks.cells import spell
from benchmarks.tables import Projected, check_baseline, consuming, load
from benchmarks.workloads import tickets
from benchmarks.workloads.workload import wire

TITLE = "One batch. In brackets, how many times as long as sortview"
COLUMNS = ("Work", "sortview", "safe", "blind", "batch-writer", "per-record", "sortview's CPU", "Write units")


def _row(bench, work, workload, *, per_record=False, runs=3):
    tuned, draft = Tuned(workload), FirstDraft(workload)
    load(bench, workload, [row for item in workload.before for row in tuned.rows.of(wire(item)).values()])
    theirs = partial(consuming, workload, check=partial(check_baseline, bench, workload))
    handling = Projected(bench, workload).build().handling()
    ours, *others = bench.race(handling, theirs(tuned.safe), theirs(tuned.blind), runs=runs, warm=runs > 1)
    # These mostly wait, so a long run is its own average.
    repeats = runs if len(workload.changes) < 10 else 1
    slow = [draft.batch_writer, draft.per_record] if per_record else [draft.batch_writer]
    draft.listings.get_item(Key={"pk": "warm", "sk": "warm"})
    others += bench.race(*map(theirs, slow), runs=repeats, warm=False)
    beside = [f"{spell(each.seconds)} ({each.seconds / ours.seconds:.2f}×)" for each in others]
    return work, spell(ours.seconds), *[*beside, ""][:4], spell(ours.cpu), f"{ours.write_units:,}"


def moves(bench):
    workload = tickets.status_changes(bench.size(1000))
    yield _row(bench, "1,000 status changes, all different items", workload, per_record=True, runs=7)


def hot(bench):
    workload = tickets.status_changes(bench.size(1000), items=bench.size(50, 2))
    yield _row(bench, "1,000 changes to 50 hot items", workload, runs=5)


def hundred(bench):
    yield _row(bench, "100 changes", tickets.status_changes(bench.size(100)), per_record=True, runs=9)


def one(bench):
    yield _row(bench, "1 change", tickets.status_changes(1), per_record=True, runs=9)


def big_batch(bench):
    yield _row(bench, "4,000 status changes", tickets.status_changes(bench.size(4000)), runs=1)


def key_moves(bench):
    yield _row(bench, "500 key moves (1,000 records)", tickets.key_moves(bench.size(500)))


def fan_out(bench):
    for count, rows in ((300, 3), (20, 50), (1, 1000)):
        workload = tickets.fan_out(bench.size(count, 2), bench.size(rows, 60))
        yield _row(bench, f"Fan-out: {count} × {rows:,} rows", workload)


def large_items(bench):
    for copied, what in ((False, "not copied"), (True, "copied into the row")):
        yield _row(bench, f"250 changes to 10 KB items, {what}", tickets.large_items(bench.size(250), copied))


def five_projections(bench):
    yield _row(bench, "200 changes, five projections", tickets.five_projections(bench.size(200)))


CASES = [moves, hot, hundred, one, big_batch, key_moves, fan_out, large_items, five_projections]
