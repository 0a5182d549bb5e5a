"""Mending entities from the source, while writes go on."""

import secrets
from collections.abc import Iterable, Sequence
from math import inf

from sortview.stored import ledger
from sortview.stored.catalog import Generation
from sortview.values import Item
from sortview_processor.drift.diagnosis import DAMAGED, sound_entry
from sortview_processor.drift.inspection import Subject
from sortview_processor.engine.changes import Change, Job, from_keys
from sortview_processor.engine.commit import Outcome, commit
from sortview_processor.storage.dynamo import DynamoStore


def refresh(
    store: DynamoStore, generations: Iterable[Generation], keys: Sequence[Item], deadline: float = inf
) -> Outcome:
    """Bring these keys' rows in line with the source without looking first: for a batch given up on."""
    return commit(store, [job for generation in generations for job in from_keys(generation, keys)], deadline)


def repair(store: DynamoStore, subjects: Iterable[Subject]) -> None:
    """Rule 7. Nothing seen earlier is trusted: the repair reads the ledger and the source again."""
    jobs = []
    for each in subjects:
        if DAMAGED in each.faults:
            _clear_entry(store, *each.address)
        if any(fault.mendable for fault in each.faults):
            changes = [Change(key, name, None, None) for name, key in each.keys.items()]
            jobs.append(Job(*each.address, changes, repair=True, strays=frozenset(each.strays)))
    commit(store, jobs).check()


def _clear_entry(store: DynamoStore, generation: Generation, entity: str) -> None:
    """Replace a damaged entry by an empty one, unless another repair has got there first."""
    key = generation.ledger_key(entity)
    for item in store.get([key]):
        if sound_entry(generation, entity, item) is None:
            empty = ledger.to_attributes(ledger.NO_ENTRY._replace(rev=secrets.token_urlsafe(12)))
            store.put_if(key | empty, "attribute_not_exists(rev) OR rev = :was", item.get("rev", {"S": ""}))
