"""Mending entities from the source, while writes go on."""

import secrets
from collections.abc import Iterable, Sequence
from math import inf

from sortview.stored import ledger
from sortview.stored.catalog import Generation
from sortview.stored.ledger import Damaged, Entry, EntryName
from sortview.values import Item
from sortview_processor.drift.diagnosis import DAMAGED_ENTRY
from sortview_processor.drift.inspection import Subject
from sortview_processor.engine.changes import Change, Job, Named, concerns, from_keys
from sortview_processor.engine.commit import Outcome, commit
from sortview_processor.engine.records import Record
from sortview_processor.storage.dynamo import DynamoStore
from sortview_processor.storage.notes import note_damaged
from sortview_processor.storage.scan import Pace


def refresh(
    store: DynamoStore, generations: Iterable[Generation], keys: Sequence[Item], deadline: float = inf
) -> Outcome:
    """Bring these keys' rows in line with the source without looking first: for a batch given up on."""
    jobs = [job for generation in generations for job in from_keys(generation, keys)]
    outcome = commit(store, jobs, deadline)
    note_damaged(store, outcome.damaged)
    return outcome


def refresh_records(store: DynamoStore, records: Sequence[Record], pace: Pace, deadline: float = inf) -> None:
    """Self-repair: refresh the keys of a batch that Lambda gave up on, but for what a scan has covered."""
    for generation in store.catalog().due(store.now()):
        keys = list({each.key_id: each.key for each in records if concerns(generation, each)}.values())
        for start in range(0, len(keys), pace.page_items):
            pace.admit(len(page := keys[start : start + pace.page_items]))
            refresh(store, [generation], page, deadline).check()


def repair(store: DynamoStore, subjects: Iterable[Subject]) -> None:
    """Rule 7. Nothing seen earlier is trusted: the repair reads the ledger and the source again."""
    jobs = []
    for each in subjects:
        if DAMAGED_ENTRY in each.faults:
            _clear_entry(store, each.name)
        if any(fault.mendable for fault in each.faults):
            changes: list[Change] = [Named(key, name) for name, key in each.keys.items()]
            jobs.append(Job(*each.name, changes, repair=True, strays=frozenset(each.strays)))
    commit(store, jobs).check()


def _clear_entry(store: DynamoStore, name: EntryName) -> None:
    """Replace a damaged entry by an empty one, unless another repair has got there first."""
    key = name.generation.ledger_key(name.entity)
    if (item := store.item(key)) and isinstance(ledger.from_attributes(name, item), Damaged):
        # Its slots are lost, so every record up to now must read the source.
        empty = Entry(secrets.token_urlsafe(12), {}, {}, {}, refreshed=int(store.now()))
        condition = "attribute_not_exists(rev) OR rev = :was"
        store.put_if(key | ledger.to_attributes(empty), condition, item.get("rev", {"S": ""}))
