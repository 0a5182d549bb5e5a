"""What a reader saw, held against what the writer had been told. Times are seconds on one clock."""

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

from sortview_processor.compare.workload import StatusChange, Ticket


class Written(NamedTuple):
    change: StatusChange
    acknowledged: float | None  # None if the writer crashed part of the way.


class Read(NamedTuple):
    started: float
    rows: list[Ticket]


class Sighting(NamedTuple):
    """What one read showed of the reader's own ticket."""

    started: float
    state: str  # Its status; "stale" if that is out of date, and "wrong" unless it has one row.


@dataclass(frozen=True)
class Findings:
    sightings: list[Sighting]  # One for each read.
    stale: int
    missing: int
    doubled: int
    lags_ms: list[float]  # Sorted; one for each acknowledged change that became visible.
    wrong_at_end: int

    @property
    def own_stale(self) -> int:
        return sum(each.state == "stale" for each in self.sightings)

    def lag_ms(self, share: float) -> float | None:
        """The nearest-rank percentile."""
        return self.lags_ms[max(ceil(share * len(self.lags_ms)), 1) - 1] if self.lags_ms else None


def judge(start: Sequence[Ticket], writes: Sequence[Written], reads: Sequence[Read], own: int) -> Findings:
    """A read owes only the changes that were acknowledged before it started."""
    coming = deque((at, change.new) for change, at in writes if at is not None)
    owed = {ticket.number: ticket.version for ticket in start}
    unseen: list[tuple[float, Ticket]] = []
    lags: list[float] = []
    sightings = []
    stale = missing = doubled = 0
    for read in reads:
        shown = {row.number: row.version for row in sorted(read.rows, key=lambda row: row.version)}
        lags += [1000 * (read.started - at) for at, ticket in unseen if _shows(shown, ticket)]
        unseen = [(at, ticket) for at, ticket in unseen if not _shows(shown, ticket)]
        while coming and coming[0][0] <= read.started:
            at, ticket = coming.popleft()
            owed[ticket.number] = ticket.version
            if _shows(shown, ticket):
                lags.append(0)  # The wait for this read was the reader's, not the path's.
            else:
                unseen.append((at, ticket))
        stale += any(version < owed[number] for number, version in shown.items())
        missing += len(shown) < len(owed)
        doubled += len(shown) < len(read.rows)
        states = [
            row.status if row.version >= owed[own] else "stale" for row in read.rows if row.number == own
        ]
        sightings.append(Sighting(read.started, states[0] if len(states) == 1 else "wrong"))
    return Findings(sightings, stale, missing, doubled, sorted(lags), wrong(start, writes, reads[-1].rows))


def _shows(versions: dict[int, int], ticket: Ticket) -> bool:
    """A later version counts: a change that was folded away is no longer awaited."""
    return versions.get(ticket.number, -1) >= ticket.version


def wrong(start: Sequence[Ticket], writes: Sequence[Written], rows: Sequence[Ticket]) -> int:
    """Tickets not listed exactly once, in their last state. A crashed change may land or not."""
    allowed = {ticket.number: {ticket} for ticket in start}
    for change, acknowledged in writes:
        if acknowledged is not None:
            allowed[change.new.number].clear()
        allowed[change.new.number].add(change.new)
    copies = Counter(row.number for row in rows)
    right = sum(copies[row.number] == 1 and row in allowed[row.number] for row in rows)
    return len(allowed) - right
