"""Looking at entities on a live table, and looking again until lag can be told from drift."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from sortview.dynamo.table import Address, Table
from sortview.stored.catalog import Generation, owner
from sortview.stored.ledger import NO_ENTRY, Entry
from sortview.stored.rows import item_digest
from sortview.values import Item, read_item
from sortview_processor.drift.diagnosis import DAMAGED, Fault, Row, row_faults, sound_entry, source_faults

_RECHECKS = (0.02, 0.08, 0.2, 0.3, 0.4)  # Pauses, as shares of the settling time.


@dataclass
class Subject:
    """An entity under examination, with the leads to it and what the last look showed."""

    generation: Generation
    entity: str
    keys: dict[str, Item] = field(default_factory=dict)  # Source keys, by `key_id`.
    strays: set[Row] = field(default_factory=set)
    faults: list[Fault] = field(default_factory=list)

    @property
    def address(self) -> Address:
        return self.generation, self.entity


def read_entries(table: Table, subjects: Sequence[Subject]) -> list[Entry | None]:
    """Each subject's ledger entry. A damaged one, at which every other reader stops, is None."""
    keys = [each.generation.ledger_key(each.entity) for each in subjects]
    found = {item["pk"]["S"]: item for item in table.get({key["pk"]["S"]: key for key in keys}.values())}
    return [
        sound_entry(*each.address, item) if (item := found.get(key["pk"]["S"])) else NO_ENTRY
        for each, key in zip(subjects, keys, strict=True)
    ]


def examine(table: Table, subjects: Sequence[Subject], entries: Sequence[Entry | None] = ()) -> None:
    """Look once, setting each subject's faults. `entries` are ledger entries that were just read."""
    for start in range(0, len(subjects), 100):
        part = subjects[start : start + 100]
        known = entries[start : start + 100] or read_entries(table, part)
        _examine(table, part, [entry or NO_ENTRY for entry in known])
        for subject, entry in zip(part, known, strict=True):
            if entry is None:  # Whatever else differs follows from this.
                subject.faults = [DAMAGED]


def _examine(table: Table, subjects: Sequence[Subject], entries: Sequence[Entry]) -> None:
    for subject, entry in zip(subjects, entries, strict=True):
        subject.keys |= {key_id: slot.key for key_id, slot in entry.live.items()}
    images = table.fetch(subjects[0].generation, (key for each in subjects for key in each.keys.values()))
    torn = []
    for subject, entry, stored in zip(subjects, entries, _stored(table, subjects, entries), strict=True):
        place = subject.generation.projection.place
        placements = {
            key_id: (key, place(subject.entity, key, images.get(key_id)))
            for key_id, key in subject.keys.items()
        }
        subject.faults = source_faults(entry, placements)
        if faults := list(row_faults(entry, stored)):
            torn.append((subject, faults, stored))
    # Rows are read after their entry, so one may just have moved. Then the entry has moved with it.
    later = read_entries(table, [subject for subject, _, _ in torn])
    for (subject, faults, stored), again in zip(torn, later, strict=True):
        still = set(row_faults(again or NO_ENTRY, stored))
        subject.faults += [fault for fault in faults if fault in still]


def _stored(table: Table, subjects: Sequence[Subject], entries: Sequence[Entry]) -> list[dict[Row, str]]:
    """The digest of each row that exists, of those that the ledger or a lead names."""
    named = [  # Sorted, as a set's order varies between processes and a simulation's seed must repeat.
        sorted({(partition, stamp.sk) for partition, stamp in entry.rows.items()} | subject.strays)
        for subject, entry in zip(subjects, entries, strict=True)
    ]
    keys = [each.generation.row_key(*row) for each, rows in zip(subjects, named, strict=True) for row in rows]
    digests = {}
    for start in range(0, len(keys), 100):  # Only the digests are kept, since rows can be large.
        for item in table.get(keys[start : start + 100]):
            _, number, partition = owner(item["pk"]["S"])
            digests[number, partition, item["sk"]["S"]] = item_digest(
                read_item(item.get("item", {}).get("M", {}))
            )
    return [
        {row: digests[address] for row in rows if (address := (subject.generation.number, *row)) in digests}
        for subject, rows in zip(subjects, named, strict=True)
    ]


def confirm(table: Table, subjects: Iterable[Subject], settle: float) -> list[Subject]:
    """The subjects with a fault that is there at every look for `settle` seconds."""
    suspects = list(subjects)
    examine(table, suspects)
    lasting = [{(fault.kind, fault.mark) for fault in each.faults} for each in suspects]
    for share in _RECHECKS:
        doubtful = [(each, marks) for each, marks in zip(suspects, lasting, strict=True) if marks]
        if not doubtful:
            break
        time.sleep(settle * share)
        examine(table, [each for each, _ in doubtful])
        for each, marks in doubtful:
            each.faults = [fault for fault in each.faults if (fault.kind, fault.mark) in marks]
            marks.intersection_update((fault.kind, fault.mark) for fault in each.faults)
    return [each for each in suspects if each.faults]
