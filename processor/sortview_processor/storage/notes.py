"""What the handler leaves in the table for `status`: entities that it skips, and listings that throttle."""

from collections.abc import Iterable

from sortview.stored.rows import DAMAGED
from sortview_processor.engine.changes import Job
from sortview_processor.storage.dynamo import DynamoStore

HOT_PK = "hot"
HOT_SECONDS = 3_600
_RENEWAL_SECONDS = 60
_MOST_HOT = 5


def note_skipped(store: DynamoStore, job: Job, reason: str) -> None:
    """Rule 18. The note is a row that no ledger entry has, so `verify` finds it and a repair removes it."""
    marker = job.generation.projection.reject(job.entity, job.changes[-1].key, reason)
    for row in marker.rows.values():
        store.put(job.generation.row_key(DAMAGED, row.stamp.sk) | {"item": {"M": row.item}})


def note_damaged(store: DynamoStore, jobs: Iterable[Job]) -> None:
    for job in jobs:
        note_skipped(store, job, "its ledger entry is damaged")


def note_hot(store: DynamoStore, listings: Iterable[str]) -> None:
    now = store.now()
    store.noted_hot = {pk: at for pk, at in store.noted_hot.items() if now - at < _RENEWAL_SECONDS}
    for pk in sorted(set(listings) - store.noted_hot.keys())[:_MOST_HOT]:
        store.noted_hot[pk] = now
        store.put({"pk": {"S": HOT_PK}, "sk": {"S": pk}, "expires": {"N": str(int(now) + HOT_SECONDS)}})
