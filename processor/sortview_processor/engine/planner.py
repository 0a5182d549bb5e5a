"""The planner: a ledger entry and changes in, writes out. The numbered rules are in docs/architecture.md."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Literal, NamedTuple

from sortview.stored.catalog import WORKER_SECONDS
from sortview.stored.ledger import DEAD_SECONDS, Dead, Entry, Live
from sortview.stored.rows import DELETED, REJECTED, Placement, Stamp, shown
from sortview.values import Item
from sortview_processor.engine.changes import SCANNED, Change, Job

MAX_ACTIONS = 100
MAX_KILOBYTES = 3_600  # Of a transaction's 4,096; the rest is for a ledger entry larger than its estimate.
KEPT_DEAD_SLOTS = 8

Effect = Literal["inserted", "moved", "updated", "removed", "rejected", "unchanged", "stale"]


class Write(NamedTuple):
    """Rule 4: rows and their entry, to commit together if the entry's `rev` is still `expected`."""

    job: Job
    expected: str
    entry: Entry
    placement: Placement
    puts: list[str]  # Partitions that get the placement's row.
    deletes: list[tuple[str, str]]  # (partition, sk)
    kilobytes: int  # Of every item written; a transaction bills two write units for each.

    @property
    def actions(self) -> int:
        return 1 + len(self.puts) + len(self.deletes)


class Plan(NamedTuple):
    job: Job
    writes: list[Write]  # To commit one after another. More than one only under rule 10.
    effect: Effect
    stale: int  # Changes that their slot had already passed.
    placement: Placement


def keys_to_read(job: Job, entry: Entry) -> dict[str, Item]:
    """The source keys, by `key_id`, that must be read (after the entry) before this job is planned."""
    named = {
        change.key_id: change.key
        for change in job.changes
        if change.placement is None
        # Rule 9: a refresh stands in for records that never came, so it advanced no slot past this one.
        or change.created <= entry.refreshed
        # Rule 8: the slot may have been pruned since the scan, or left part-way by an earlier one.
        or (change.sequence == SCANNED and entry.rev and (entry.unfinished or not entry.slot(change.key_id)))
    }
    if named or job.repair:
        named |= {key_id: slot.key for key_id, slot in entry.live.items()}  # Rule 7.
    return named


def plan(job: Job, entry: Entry, fresh: Mapping[str, tuple[Item, Item | None]], now: int, rev: str) -> Plan:
    """`fresh` holds the key and image (None if absent) for each of `keys_to_read`. `rev` is a new token."""
    projection = job.generation.projection
    changes = job.changes
    if fresh:  # Read after every record of the batch was written, so these go last.
        changes = changes + [
            Change(key, key_id, None, projection.place(job.entity, key, image))
            for key_id, (key, image) in fresh.items()
        ]
    latest, stale = _fold(changes, entry)
    if not latest and not job.repair:
        return Plan(job, [], "stale", stale, DELETED)

    live, dead = entry.live.copy(), entry.dead.copy()
    for key_id, (sequence, key, placement) in latest.items():
        live.pop(key_id, None)
        dead.pop(key_id, None)
        if placement.partitions:
            live[key_id] = Live(sequence, key, placement if projection.identity else None)
        else:
            dead[key_id] = Dead(sequence, now)
    _prune(dead, now)

    # Without `identity` an entity has one source key, so its last change decides.
    placement = next(reversed(latest.values()))[2] if latest else DELETED
    if projection.identity and live:
        placement = shown([(slot.key, slot.placement) for slot in live.values() if slot.placement])
    rows = dict.fromkeys(placement.partitions, placement.stamp)
    refreshed = now if fresh and _refreshes(job) else entry.refreshed
    # Rule 5: even when no row differs the entry is written, to advance its slots and turn its `rev`.
    target = Entry(rev, rows, live, dead, False, placement.reason if REJECTED in rows else "", refreshed)
    return Plan(job, _steps(job, entry, target, placement), _effect(entry.rows, rows), stale, placement)


def _refreshes(job: Job) -> bool:
    """Not true of a read made only for a late record, or a busy entity would never stop reading."""
    return job.repair or any(change.placement is None for change in job.changes)


def _fold(changes: list[Change], entry: Entry) -> tuple[dict[str, tuple[int, Item, Placement]], int]:
    """The last change that applies to each source key. Rule 2: numbers are compared only within a key."""
    latest: dict[str, tuple[int, Item, Placement]] = {}
    stale = 0
    for key, key_id, sequence, placement, _, _ in changes:
        if placement is None:
            continue
        known = latest.get(key_id) or entry.slot(key_id)
        if sequence is None:
            latest[key_id] = (known[0] if known else SCANNED, key, placement)
            continue
        # Rule 10: the record that an unfinished move was heading for may come again, to finish it.
        resumes = entry.unfinished and known and sequence == known[0] and key_id not in latest
        if known is None or sequence > known[0] or resumes:  # Rule 1.
            latest[key_id] = (sequence, key, placement)
        else:
            stale += 1
    return latest, stale


def _prune(dead: dict[str, Dead], now: int) -> None:
    """Rule 3: a dead slot stays a week or, beyond the newest eight, until no worker can predate it."""
    while dead:
        oldest = next(iter(dead))
        if now - dead[oldest].since <= (WORKER_SECONDS if len(dead) > KEPT_DEAD_SLOTS else DEAD_SECONDS):
            return
        del dead[oldest]


_Move = tuple[str, bool, list[tuple[str, str]], int]
"""The work in one partition: its name, whether to put the row, what to delete, and the kilobytes."""


def _moves(job: Job, before: dict[str, Stamp], after: dict[str, Stamp]) -> Iterator[_Move]:
    for partition in before | after:
        old, new = before.get(partition), after.get(partition)
        if old == new and not job.repair:
            continue
        if old and new and old.sk == new.sk:  # A transaction may not touch one item twice.
            yield partition, True, [], max(old.kilobytes, new.kilobytes)
        elif old:
            yield partition, bool(new), [(partition, old.sk)], old.kilobytes + (new.kilobytes if new else 0)
        elif new:
            yield partition, True, [], new.kilobytes
    for partition, sk in sorted(job.strays):
        if all(rows.get(partition, ("",))[0] != sk for rows in (before, after)):
            yield partition, False, [(partition, sk)], 1


def _steps(job: Job, entry: Entry, target: Entry, placement: Placement) -> list[Write]:
    """One write if it fits a transaction; else rule 10's steps, each with a partition's Delete and Put."""
    writes: list[Write] = []
    expected, rows = entry.rev, entry.rows
    puts: list[str] = []
    deletes: list[tuple[str, str]] = []
    kilobytes = own = target.kilobytes()
    for partition, put, gone, size in _moves(job, entry.rows, target.rows):
        full = len(puts) + len(deletes) + put + len(gone) >= MAX_ACTIONS or kilobytes + size > MAX_KILOBYTES
        if full and (puts or deletes):
            rows = _without(rows, deletes) | dict.fromkeys(puts, placement.stamp)
            step = target._replace(rev=f"{target.rev}.{len(writes)}", rows=rows, unfinished=True)
            writes.append(Write(job, expected, step, placement, puts, deletes, kilobytes))
            expected, puts, deletes, kilobytes = step.rev, [], [], own
        if put:
            puts.append(partition)
        deletes += gone
        kilobytes += size
    writes.append(Write(job, expected, target, placement, puts, deletes, kilobytes))
    return writes


def _without(rows: dict[str, Stamp], deletes: list[tuple[str, str]]) -> dict[str, Stamp]:
    gone = set(deletes)
    return {partition: stamp for partition, stamp in rows.items() if (partition, stamp.sk) not in gone}


def _effect(before: dict[str, Stamp], after: dict[str, Stamp]) -> Effect:
    if before == after:
        return "unchanged"
    if REJECTED in after:
        return "rejected"
    if not after:
        return "removed"
    if not before or REJECTED in before:
        return "inserted"
    ((partition, stamp),) = islice(after.items(), 1)
    return "updated" if before.keys() == after.keys() and before[partition].sk == stamp.sk else "moved"
