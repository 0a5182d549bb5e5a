"""Looking at entities on a live table, and looking again until lag can be told from drift."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from sortview.catalog import Generation, owner
from sortview.ledger import Entry
from sortview.rows import Placement, item_digest
from sortview.table import Table
from sortview.values import Item, read_item
from sortview_processor.diagnosis import Fault, Row, row_faults, source_faults

_RECHECKS = (0.02, 0.08, 0.2, 0.3, 0.4)  # Pauses, as shares of the settling time.


@dataclass
class Subject:
    """An entity under examination, with the leads to it and what the last look showed."""

    generation: Generation
    entity: str
    keys: dict[str, Item] = field(default_factory=dict)  # Source keys, by `key_id`.
    strays: set[Row] = field(default_factory=set)
    placements: dict[str, tuple[Item, Placement]] = field(default_factory=dict)
    faults: list[Fault] = field(default_factory=list)

    @property
    def address(self) -> tuple[Generation, str]:
        return self.generation, self.entity


def examine(table: Table, subjects: Sequence[Subject], entries: Sequence[Entry] | None = None) -> None:
    """Look once, setting each subject's faults. `entries` are ledger entries that were just read."""
    for start in range(0, len(subjects), 100):
        part = subjects[start : start + 100]
        known = entries[start : start + 100] if entries else table.read([each.address for each in part])
        _examine(table, part, known)


def _examine(table: Table, subjects: Sequence[Subject], entries: Sequence[Entry]) -> None:
    for subject, entry in zip(subjects, entries, strict=True):
        subject.keys |= {key_id: slot.key for key_id, slot in entry.live.items()}
    images = table.fetch(subjects[0].generation, (key for each in subjects for key in each.keys.values()))
    torn = []
    for subject, entry, stored in zip(subjects, entries, _stored(table, subjects, entries), strict=True):
        place = subject.generation.projection.place
        subject.placements = {
            key_id: (key, place(subject.entity, key, images.get(key_id)))
            for key_id, key in subject.keys.items()
        }
        subject.faults = list(source_faults(entry, subject.placements))
        if faults := list(row_faults(entry, stored)):
            torn.append((subject, faults, stored))
    # Rows are read after their entry, so one may just have moved. Then the entry has moved with it.
    for (subject, faults, stored), entry in zip(
        torn, table.read([each[0].address for each in torn]), strict=True
    ):
        still = set(row_faults(entry, stored))
        subject.faults += [fault for fault in faults if fault in still]


def _stored(table: Table, subjects: Sequence[Subject], entries: Sequence[Entry]) -> list[dict[Row, str]]:
    """The digest of each row that exists, of those that the ledger or a lead names."""
    named = [
        {(partition, stamp.sk) for partition, stamp in entry.rows.items()} | subject.strays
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
