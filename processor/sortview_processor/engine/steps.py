"""The writes from an entry to its target: one if it fits a transaction, or else rule 10's steps."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from sortview.stored.ledger import Entry
from sortview.stored.rows import Address, Placement, Row, Seat, Stamp
from sortview.stored.tally import Total
from sortview_processor.engine.changes import Job

MAX_ACTIONS = 100
MAX_KILOBYTES = 3_600  # Of a transaction's 4,096; the rest is for a ledger entry larger than its estimate.

Tallies = dict[Address, Total]
"""Changes, by partition and band."""


@dataclass(slots=True)
class Move:
    """The work in one seat. Its Delete and Put are never parted."""

    seat: Seat
    delete: Stamp | None
    put: Row | None
    kilobytes: int
    tallies: Tallies | None = None


@dataclass(slots=True)
class Write:
    """Rules 4 and 13: rows, tallies and entry, to commit together if its `rev` is still `expected`."""

    job: Job
    expected: str | None
    entry: Entry
    moves: list[Move]
    tallies: Tallies
    actions: int  # Its entry and rows. Tallies are apart, as the writes of one transaction share them.
    kilobytes: int  # Of those items; a transaction bills two write units for each.

    def load(self) -> Counter[str]:
        """The write units that it spends on each listing, by the `pk` of the listing's rows."""
        units: Counter[str] = Counter()
        for move in self.moves:
            units[self.job.generation.row_pk(move.seat.partition)] += 2 * move.kilobytes
        return units


def add_tallies(total: Tallies, changes: Mapping[Address, Total]) -> None:
    for band, change in changes.items():
        total[band] = total[band] + change if band in total else change


def steps(job: Job, entry: Entry, target: Entry, placement: Placement, entry_bytes: int) -> list[Write]:
    own = entry_bytes // 1024 + 1
    writes = [write := Write(job, entry.rev, target, [], {}, 1, own)]
    rows = entry.rows
    for move in _moves(job, entry.rows, placement.rows):
        actions = (move.delete is not None) + (move.put is not None)
        tallies = len(write.tallies) + len(move.tallies.keys() - write.tallies.keys() if move.tallies else ())
        full = (
            write.actions + actions + tallies > MAX_ACTIONS
            or write.kilobytes + move.kilobytes > MAX_KILOBYTES
        )
        if full and write.moves:
            rows = _after(rows, write.moves)
            write.entry = replace(target, rev=f"{target.rev}.{len(writes)}", rows=rows, unfinished=True)
            writes.append(write := Write(job, write.entry.rev, target, [], {}, 1, own))
        write.moves.append(move)
        write.actions += actions
        write.kilobytes += move.kilobytes
        if move.tallies:
            add_tallies(write.tallies, move.tallies)
    return writes


def _moves(job: Job, before: Mapping[Seat, Stamp], after: Mapping[Seat, Row]) -> Iterator[Move]:
    for seat, old in before.items():
        if seat not in after:
            yield Move(
                seat, old, None, old.kilobytes, _tallies(job, seat, old, None) if old.amounts else None
            )
    for seat, row in after.items():
        was, new = before.get(seat), row.stamp
        if was == new and not job.repair:
            continue
        tallies = _tallies(job, seat, was, new) if new.amounts else None
        if was and was.sk == new.sk:  # A transaction may not touch one item twice.
            yield Move(seat, None, row, max(was.kilobytes, new.kilobytes), tallies)
        else:
            yield Move(seat, was, row, new.kilobytes + (was.kilobytes if was else 0), tallies)
    if job.strays:
        known = {Address(seat.partition, stamp.sk) for seat, stamp in before.items()}
        known |= {Address(seat.partition, row.stamp.sk) for seat, row in after.items()}
        for stray in sorted(job.strays - known):  # Rule 15: no entry says what these added to a tally.
            yield Move(Seat(stray.partition), Stamp(stray.sk, "", 1), None, 1)


def _tallies(job: Job, seat: Seat, old: Stamp | None, new: Stamp | None) -> Tallies:
    """Rule 13: a move that changes no band or amount changes no tally."""
    band, tallies = job.generation.bands.band, Tallies()
    if old and old.amounts:
        tallies[Address(seat.partition, band(old.sk))] = -Total.of(old.amounts)
    if new and new.amounts:
        add_tallies(tallies, {Address(seat.partition, band(new.sk)): Total.of(new.amounts)})
    return {address: change for address, change in tallies.items() if change}


def _after(rows: Mapping[Seat, Stamp], moves: Iterable[Move]) -> dict[Seat, Stamp]:
    after = dict(rows)
    for move in moves:
        if move.put:
            after[move.seat] = move.put.stamp
        elif after.get(move.seat) == move.delete:  # A stray has no seat of its own.
            del after[move.seat]
    return after
