"""The planner: a ledger entry and changes in, writes out. The numbered rules are in docs/architecture.md."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from sortview.stored import ledger
from sortview.stored.ledger import DEAD_SECONDS, Dead, Entry, Live
from sortview.stored.rows import DELETED, REJECTED, Placement, Seat, Stamp, rejection, shown, stamps
from sortview.values import Item, item_size
from sortview_processor.engine.changes import Change, Imposed, Job, Named, Numbered, Scanned
from sortview_processor.engine.steps import Write, steps
from sortview_processor.engine.successors import successors

KEPT_DEAD_SLOTS = 2
MAX_ENTRY_BYTES = 380_000  # Of an item's 409,600; the rest is for its key and dead slots.

Effect = Literal["inserted", "moved", "updated", "removed", "rejected", "unchanged", "stale"]


class Reads(NamedTuple):
    """Source keys, by `key_id`, to be read after the entry and before the job is planned."""

    required: Mapping[str, Item] = {}
    candidates: Mapping[str, Item] = {}  # Rule 17: these matter only if they are there.


NO_READS = Reads()


@dataclass(slots=True)
class Plan:
    job: Job
    writes: list[Write]  # To commit one after another. More than one only under rule 10.
    effect: Effect
    placement: Placement  # What the entity shows afterwards.
    stale: int = 0  # Changes that their slot had already passed.
    doubled: bool = False  # Two of its keys were live before, and still are.


@dataclass(slots=True)
class _Latest:
    """What the changes make of one source key."""

    sequence: int
    key: Item
    placement: Placement
    written: int | None


def keys_to_read(job: Job, entry: Entry) -> Reads:
    if entry.sealed or not job.generation.source:
        return NO_READS
    required = {change.key_id: change.key for change in job.changes if _needs_source(change, entry)}
    if required or job.repair:
        required |= {key_id: slot.key for key_id, slot in entry.live.items()}  # Rule 7.
    return Reads(required) if required else NO_READS


def _needs_source(change: Change, entry: Entry) -> bool:
    if isinstance(change, Numbered):
        # Rules 9 and 18: a refresh, or a slot that was let go, leaves no number for this one to lose to.
        return bool(entry.refreshed and change.created and change.created <= entry.refreshed)
    if isinstance(change, Scanned):
        # Rule 8: the slot may have been let go since the scan, or left part-way by an earlier one.
        return bool(entry.rev) and (entry.unfinished or not entry.slot(change.key_id))
    return isinstance(change, Named)


def keys_to_read_again(planned: Plan, entry: Entry, reads: Reads) -> Reads:
    """Rule 17: where to look before a deleted key takes the entity's last rows.

    Only the plan shows that: the delete may have been found by a refresh, or come beside stale records.
    """
    job = planned.job
    if planned.effect != "removed" or not (job.generation.source and job.generation.projection.identity):
        return NO_READS
    removed = [each.key for each in job.changes if isinstance(each, Numbered) and each.placement is DELETED]
    candidates = {
        name: each
        for key in [*removed, *reads.required.values()]
        for name, each in successors(job.generation.projection, job.entity, key).items()
    }
    return Reads(reads.required, candidates) if candidates else NO_READS


def plan(job: Job, entry: Entry, reads: Reads, images: Mapping[str, Item], now: int, rev: str) -> Plan:
    """`images` has the source items that exist under the keys of `reads`. `rev` is a new token."""
    if entry.sealed:
        return _seal(job, entry, entry.rejected or "", rev)
    # What was just read is later than every record of the batch, so it goes last.
    changes = job.changes if reads is NO_READS else job.changes + _fresh(job, reads, images)
    latest, stale = _fold(changes, entry)
    if not latest and not job.repair:
        return Plan(job, [], "stale", DELETED, stale)

    holds = job.generation.projection.identity is not None
    live, dead = dict(entry.live), dict(entry.dead)
    placement: Placement = DELETED
    for key_id, each in latest.items():
        live.pop(key_id, None)
        dead.pop(key_id, None)
        placement = each.placement  # Without `identity` an entity has one source key, so this decides.
        if placement.rows:
            live[key_id] = Live(each.sequence, each.key, placement if holds else None, each.written)
        else:
            dead[key_id] = Dead(each.sequence, now, each.written)
    if holds and live:
        placement = shown([(slot.key, slot.held) for slot in live.values() if slot.held])

    refreshed = entry.refreshed
    if reads.required and _refreshes(job):
        refreshed = max(refreshed or 0, now)
    if dead and job.generation.source:
        refreshed = _prune(dead, now, refreshed)
    # Rule 5: even when no row differs the entry is written, to advance its slots and turn its `rev`.
    target = Entry(rev, stamps(placement), live, dead, False, rejection(placement), refreshed)
    size = ledger.estimated_bytes(target)
    if (size > MAX_ENTRY_BYTES // 8 or len(live) > 8) and _outgrows(entry, target):
        reason = (
            f"its ledger entry would pass 400 KB, with {len(live):,} live keys; widen identity, and rebuild"
        )
        return _seal(job, entry, reason, rev)
    doubled = len(live) > 1 and len(live.keys() & entry.live.keys()) > 1
    writes = steps(job, entry, target, placement, size)
    return Plan(job, writes, _effect(entry.rows, target.rows), placement, stale, doubled)


def _fresh(job: Job, reads: Reads, images: Mapping[str, Item]) -> list[Change]:
    place = job.generation.projection.place
    found = (
        Imposed(key, key_id, place(job.entity, key, images.get(key_id)))
        for key_id, key in {**reads.candidates, **reads.required}.items()
    )
    return [change for change in found if change.placement.rows or change.key_id in reads.required]


def _refreshes(job: Job) -> bool:
    """Not true of a read made only for a late record, or a busy entity would never stop reading."""
    return job.repair or any(isinstance(change, Named) for change in job.changes)


def _fold(changes: list[Change], entry: Entry) -> tuple[dict[str, _Latest], int]:
    """The last change that applies to each source key. Rule 2: numbers are compared only within a key."""
    latest: dict[str, _Latest] = {}
    named_at: dict[str, int] = {}
    stale = 0
    for change in changes:
        key_id = change.key_id
        if isinstance(change, Named):
            named_at[key_id] = int(change.created or 0)
            continue
        known = latest.get(key_id) or entry.slot(key_id)
        if isinstance(change, Imposed):
            written = max(named_at.get(key_id, 0), (known and known.written) or 0) or None
            latest[key_id] = _Latest(known.sequence if known else 0, change.key, change.placement, written)
            continue
        sequence, created = (change.sequence, change.created) if isinstance(change, Numbered) else (0, None)
        # Rule 10: the record that an unfinished move was heading for may come again, to finish it.
        resumes = entry.unfinished and known and sequence == known.sequence and key_id not in latest
        if known is None or sequence > known.sequence or resumes:  # Rule 1.
            latest[key_id] = _Latest(
                sequence, change.key, change.placement, int(created) if created else None
            )
        else:
            stale += 1
    return latest, stale


def _prune(dead: dict[str, Dead], now: int, refreshed: int | None) -> int | None:
    """Rules 3 and 18: let old dead slots go. Returns the time up to which records must read the source."""
    for key_id, slot in list(dead.items()):
        if len(dead) <= KEPT_DEAD_SLOTS and now - slot.since <= DEAD_SECONDS:
            break
        del dead[key_id]
        refreshed = max(refreshed or 0, slot.since)
    return refreshed


def _outgrows(entry: Entry, target: Entry) -> bool:
    """Part-way through a move in steps, an entry has rows of both."""
    largest = replace(target, rows={**entry.rows, **target.rows}, dead={})
    return item_size(ledger.to_attributes(largest)) > MAX_ENTRY_BYTES


def _seal(job: Job, entry: Entry, reason: str, rev: str) -> Plan:
    """Rule 18. With its slots gone the entry could never be right again, so it takes no more changes."""
    marker = job.generation.projection.reject(job.entity, job.changes[-1].key if job.changes else {}, reason)
    if entry.sealed and not entry.unfinished and not job.repair:
        return Plan(job, [], "rejected", marker)
    target = Entry(rev, stamps(marker), {}, {}, rejected=reason, sealed=True)
    return Plan(job, steps(job, entry, target, marker, ledger.estimated_bytes(entry)), "rejected", marker)


def _effect(before: Mapping[Seat, Stamp], after: Mapping[Seat, Stamp]) -> Effect:
    if before == after:
        return "unchanged"
    if _MARKER in after and before.get(_MARKER) != after[_MARKER]:
        return "rejected"
    if not after:
        return "removed"
    if not before or before.keys() == _ONLY_MARKER:
        return "inserted"
    if len(before) != len(after):
        return "moved"
    for seat, stamp in after.items():
        if seat not in before or before[seat].sk != stamp.sk:
            return "moved"
    return "updated"


_MARKER = Seat(REJECTED)
_ONLY_MARKER = {_MARKER}
