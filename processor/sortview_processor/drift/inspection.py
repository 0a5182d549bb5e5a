"""Looking at entities on a live table, and looking again until lag can be told from drift."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from sortview.stored.catalog import Generation
from sortview.stored.ledger import NO_ENTRY, Damaged, Entry, EntryName
from sortview.stored.rows import Address, stored_digest
from sortview.values import Item
from sortview_processor.drift.diagnosis import DAMAGED_ENTRY, Fault, addresses, row_faults, source_faults
from sortview_processor.storage.dynamo import DynamoStore

RECHECKS = (0.02, 0.08, 0.2, 0.3, 0.4)  # Pauses, as shares of the settling time.


@dataclass
class Subject:
    """An entity under examination, with the leads to it and what the last look showed."""

    generation: Generation
    entity: str
    keys: dict[str, Item] = field(default_factory=dict)  # Source keys, by `key_id`.
    strays: set[Address] = field(default_factory=set)
    faults: list[Fault] = field(default_factory=list)

    @property
    def name(self) -> EntryName:
        return EntryName(self.generation, self.entity)


def examine(store: DynamoStore, subjects: Sequence[Subject]) -> None:
    """Look once, setting each subject's faults."""
    for start in range(0, len(subjects), 100):
        part = subjects[start : start + 100]
        entries = store.entries([each.name for each in part])
        _examine(store, part, [NO_ENTRY if isinstance(entry, Damaged) else entry for entry in entries])
        for subject, entry in zip(part, entries, strict=True):
            if isinstance(entry, Damaged):  # Whatever else differs follows from this.
                subject.faults = [DAMAGED_ENTRY]


def _examine(store: DynamoStore, subjects: Sequence[Subject], entries: Sequence[Entry]) -> None:
    for subject, entry in zip(subjects, entries, strict=True):
        subject.keys |= {key_id: slot.key for key_id, slot in entry.live.items()}
    source = subjects[0].generation.followed
    images = store.source_items(source, (key for each in subjects for key in each.keys.values()))
    torn = []
    for subject, entry, stored in zip(subjects, entries, _stored(store, subjects, entries), strict=True):
        projection = subject.generation.projection
        placements = {
            key_id: projection.place(subject.entity, key, images.get(key_id))
            for key_id, key in subject.keys.items()
        }
        subject.faults = source_faults(projection, entry, subject.keys, placements)
        if faults := list(row_faults(entry, stored)):
            torn.append((subject, faults, stored))
    # Rows are read after their entry, so one may just have moved. Then the entry has moved with it.
    later = store.entries([subject.name for subject, _, _ in torn])
    for (subject, faults, stored), again in zip(torn, later, strict=True):
        still = set(row_faults(again, stored))
        subject.faults += [fault for fault in faults if fault in still]


def _stored(
    store: DynamoStore, subjects: Sequence[Subject], entries: Sequence[Entry]
) -> list[dict[Address, str]]:
    """The digest of each row that exists, of those that the ledger or a lead names."""
    named = [  # Sorted, as a set's order varies between processes and a simulation's seed must repeat.
        sorted(addresses(entry).keys() | subject.strays)
        for subject, entry in zip(subjects, entries, strict=True)
    ]
    keys = [each.generation.row_key(*row) for each, rows in zip(subjects, named, strict=True) for row in rows]
    digests = {
        (item["pk"]["S"], item["sk"]["S"]): stored_digest(
            item
        )  # Only digests are kept, as rows can be large.
        for start in range(0, len(keys), 100)
        for item in store.items(keys[start : start + 100])
    }
    return [
        {
            row: digest
            for row in rows
            if (digest := digests.get((each.generation.row_pk(row.partition), row.sk)))
        }
        for each, rows in zip(subjects, named, strict=True)
    ]


def confirm(store: DynamoStore, subjects: Iterable[Subject], settle: float) -> list[Subject]:
    """The subjects with a fault that is there at every look for `settle` seconds."""
    suspects = list(subjects)
    examine(store, suspects)
    lasting = [{(fault.kind, fault.mark) for fault in each.faults} for each in suspects]
    for share in RECHECKS:
        doubtful = [(each, marks) for each, marks in zip(suspects, lasting, strict=True) if marks]
        if not doubtful:
            break
        time.sleep(settle * share)
        examine(store, [each for each, _ in doubtful])
        for each, marks in doubtful:
            each.faults = [fault for fault in each.faults if (fault.kind, fault.mark) in marks]
            marks.intersection_update((fault.kind, fault.mark) for fault in each.faults)
    return [each for each in suspects if each.faults]
