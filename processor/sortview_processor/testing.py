"""For integration tests: a projection of your own table, kept by the real handler's code when you say so.

attached = attach("Tickets", "Projections", "definitions.toml")
table.put_item(Item=...)
attached.catch_up()

It uses one thread, so it works under moto as well as on a local engine.
"""

from os import PathLike
from pathlib import Path

from sortview.definitions.loading import load_definitions
from sortview.dynamo import aws
from sortview_processor.builds import apply
from sortview_processor.builds.lifecycle import Release
from sortview_processor.storage import creation
from sortview_processor.storage.dynamo import DynamoStore
from sortview_processor.storage.scan import Pace
from sortview_processor.storage.source import describe_source
from sortview_processor.stream.consumer import consume
from sortview_processor.stream.poller import StreamReader


class Attached:
    def __init__(self, store: DynamoStore, stream: StreamReader) -> None:
        self._store = store
        self._stream = stream

    def catch_up(self) -> None:
        """Apply every change that the source has had since the last call."""
        while batches := self._stream.poll():
            for batch in batches:
                consume(self._store, list(batch)).check()


def attach(source: str, table: str, definitions: str | PathLike[str]) -> Attached:
    """Create the projection table if need be, and build every definition. The source needs a stream."""
    store = DynamoStore(table)
    store.workers = 1
    projections, found = load_definitions(Path(definitions)), describe_source(store.beside(source))
    creation.create(store)
    apply.run(store, Release(projections, found.source, found.items), Pace(0))
    return Attached(store, StreamReader(aws.connect("dynamodbstreams"), found.source.stream))
