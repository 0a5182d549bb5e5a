"""What expressions and counts add to the handler's work."""

from dataclasses import replace

from benchmarks.cells import spell
from benchmarks.tables import Projected, built
from benchmarks.workloads import inbox as inboxes
from benchmarks.workloads.tickets import status_changes

TITLE = "What a definition costs"
COLUMNS = ("Work", "Time", "Write units a change", "Against the plain definition")


def _row(work, workload, timing):
    return work, spell(timing.seconds), f"{timing.write_units / len(workload.changes):.4g}"


def _against_plain(bench, work, workload, plain):
    contenders = built(bench, workload).handling(), Projected(bench, plain, "Plain").build().handling()
    ours, theirs = bench.race(*contenders, runs=7, contention=True)
    _, time, units = _row(work, plain, theirs)
    beside = f"{ours.seconds / theirs.seconds:.2f}× as long as {time}, at {units} units"
    return *_row(work, workload, ours), beside


def inbox(bench):
    each, plain = (
        inboxes.new_messages(bench.size(300), kind) for kind in (inboxes.Inbox, inboxes.PlainInbox)
    )
    yield _against_plain(bench, "300 messages to inboxes with `each`, three members", each, plain)


def read_receipt(bench):
    for members in (3, 50, 200):
        workload = inboxes.read_receipt(members)
        (timing,) = bench.race(built(bench, workload).handling())
        yield _row(f"One member's read receipt, of {members} members", workload, timing)


def counted_moves(bench):
    for count, work in ((1000, "1,000 moves over 20 counted listings"), (1, "A lone counted move")):
        plain = replace(status_changes(bench.size(count)), partitions=("region",))
        yield _against_plain(bench, work, plain.counted(), plain)


CASES = [inbox, read_receipt, counted_moves]
