"""Noticing that `follow` has been away for longer than the stream keeps records. Nothing alarms for it."""

from collections.abc import Sequence
from functools import partial

from sortview.stored.catalog import Generation
from sortview_processor.drift.repair import repair
from sortview_processor.drift.verify import verify_all
from sortview_processor.storage.dynamo import DynamoStore
from sortview_processor.storage.scan import Pace

SAFE_SECONDS = 23 * 3600  # The stream keeps 24 hours, and catching up takes some of them.
RATE = 2_000

_KEY = {"pk": {"S": "follow"}, "sk": {"S": "follow"}}


def note_followed(store: DynamoStore) -> None:
    store.put(_KEY | {"at": {"N": str(int(store.now()))}})


def outrun_by_the_stream(store: DynamoStore, generations: Sequence[Generation]) -> list[Generation]:
    """The served generations that may have missed records."""
    noted = store.item(_KEY)
    followed, oldest = int(noted["at"]["N"]) if noted else 0, store.now() - SAFE_SECONDS
    return [
        each for each in generations if each.state == "ready" and max(followed, each.registered or 0) < oldest
    ]


def mend(store: DynamoStore, generations: Sequence[Generation]) -> None:
    verify_all(store, generations, partial(repair, store), Pace(RATE), settle=0)
