"""A projection of one source table, kept by the handler's own code at Lambda's pace."""

import time
from math import floor
from typing import Any

from sortview.definitions.model import parse_definitions
from sortview.dynamo import aws
from sortview.dynamo.table import Table
from sortview.reading.selection import select
from sortview_processor.builds import apply
from sortview_processor.compare.designs import View
from sortview_processor.compare.workload import TEAM
from sortview_processor.storage.dynamo import DynamoStore
from sortview_processor.storage.scan import Pace
from sortview_processor.storage.source import describe_source
from sortview_processor.stream.consumer import consume
from sortview_processor.stream.poller import StreamReader

# Both list what the GSI lists, in its order, so that no path has an easier job.
OF_FIXED_KEYS = """
[tickets]
partition = "teamId"
sort = ["status"]
include = ["subject", "version"]
"""
OF_MOVES = """
[moved]
parse = { SK = "STATUS#{status}#TICKET#{ticket}" }
identity = ["ticket"]
partition = "PK"
sort = ["status"]
include = ["subject", "version"]
"""


class Follower:
    """Built while the source is empty, so that every row comes by the stream."""

    def __init__(self, source: Table, table: Table, definition: str, streams: aws.Client) -> None:
        self._store = DynamoStore(table.name, table.client)
        described = describe_source(source)
        apply.register(self._store, parse_definitions(definition), described)
        apply.build(self._store, Pace(0))
        (self._generation,) = self._store.catalog().generations
        self._stream = StreamReader(streams, described.stream)
        self.view = View(table, select(self._generation, [TEAM]).request())
        self.records: list[dict[str, Any]] = []
        """Those that have been applied."""

    def await_registration(self) -> None:
        """Records stamped in the second of registration count as old, and would take the slow road."""
        time.sleep(max(floor(self._generation.registered) + 1 - time.time(), 0))

    def poll(self) -> None:
        for batch in self._stream.poll():
            if failure := consume(self._store, list(batch)).failure:
                raise failure[1]
            self.records += batch
