"""A workload laid out on the stand-in: its source, sortview's table and the baselines' table."""

import io
import json
from collections import Counter
from contextlib import redirect_stdout
from types import SimpleNamespace
from unittest import mock

import sortview
from benchmarks.baselines import FINISHED
from benchmarks.harness import LISTINGS, PROJECTIONS, SOURCE, equals
from benchmarks.workloads.workload import unwire, wire
from sortview.definitions.loading import parse_definitions
from sortview_processor import handler, runtime
from sortview_processor.builds import apply
from sortview_processor.builds.lifecycle import Release
from sortview_processor.storage.dynamo import DynamoStore
from sortview_processor.storage.scan import Pace
from sortview_processor.storage.source import describe_source

_CONTEXT = SimpleNamespace(get_remaining_time_in_millis=lambda: 120_000)


def load(bench, workload, listings=(), records=()):
    """Start again from the source before its changes, and the baselines' rows."""
    source = workload.key_names, [wire(item) for item in workload.before]
    bench.ask("Load", Tables={SOURCE: source, LISTINGS: (("pk", "sk"), listings)}, Records=records)


def built(bench, workload):
    """Start again from the source before its changes, and its projection."""
    load(bench, workload)
    return Projected(bench, workload).build()


def consuming(workload, consume, check):
    """A contender that is handed the workload's changes as one batch."""
    event = json.loads(json.dumps({"Records": list(workload.records())}))  # As the runtime hands it over.

    def checked(reply):
        equals(FINISHED)(reply)
        check()

    return lambda: consume(event), checked


def check_baseline(bench, workload):
    rows = (row for row in bench.dump(LISTINGS) if "seq" not in row)
    workload.check((*row["pk"]["S"].split("#"), unwire(row)) for row in rows)


class Projected:
    """One of sortview's tables over the loaded source."""

    def __init__(self, bench, workload, table=PROJECTIONS):
        self._bench = bench
        self.workload = workload
        self.store = DynamoStore(table)
        self._definitions = parse_definitions(workload.toml())

    def build(self):
        """As `apply` does, with no rate limit."""
        source = describe_source(self.store.beside(SOURCE))
        apply.run(self.store, Release(self._definitions, source.source, source.items), Pace(0))
        return self

    def open(self, name):
        return sortview.open(self.store.name, name)

    def handling(self):
        """The handler as a contender."""
        in_use = mock.patch.object(runtime, "_store", mock.Mock(return_value=self.store))

        def handle(event):
            with in_use, redirect_stdout(io.StringIO()):
                return handler.handler(event, _CONTEXT)

        return consuming(self.workload, handle, self.check)

    def check(self, _=None):
        """The stored rows against the oracle, and the rows that the tallies count."""
        rows = self._bench.dump(self.store.name, "row#")
        self.workload.check((*_listing(row), unwire(row["item"]["M"])) for row in rows)
        tallied = Counter()
        for stripe in self._bench.dump(self.store.name, "tally#"):
            tallied[_listing(stripe)] += unwire(stripe).get("n", 0)
        listings = self.workload.listings.items()
        equals({name: len(own) for name, own in listings if self._definitions[name[0]].count})(dict(tallied))


def _listing(stored):
    _, projection, _, partition = stored["pk"]["S"].split("#")
    return projection, partition.partition("!!")[0]  # Less its shard.
