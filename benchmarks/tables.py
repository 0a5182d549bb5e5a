"""A workload laid out on the stand-in: its source, sortview's table and the baselines' table."""

from benchmarks.baselines import HandWritten
from benchmarks.harness import LISTINGS, PROJECTIONS, SOURCE
from benchmarks.workloads import unwire, wire
from sortview.dynamo.table import Table
from sortview_processor.builds import apply
from sortview_processor.storage.dynamo import DynamoStore
from sortview_processor.storage.scan import Pace
from sortview_processor.storage.source import describe_source


class Tables:
    def __init__(self, bench, workload, *, built=True, records=()):
        self._bench = bench
        self._workload = workload
        self.store = DynamoStore(PROJECTIONS)
        self.theirs = HandWritten(workload)
        rows = [wire(row) for item in workload.before if built for row in self.theirs.rows(item).values()]
        bench.load(workload.key_names, [wire(item) for item in workload.before], rows, records)
        apply.register(self.store, workload.definitions(), describe_source(Table(SOURCE, self.store.client)))
        if built:
            self.build()

    def build(self):
        apply.build(self.store, Pace(0))

    def check_ours(self, _=None):
        rows = [(row["pk"]["S"].split("#"), row) for row in self._stored(PROJECTIONS)]
        self._workload.check((pk[1], pk[3], unwire(row["item"]["M"])) for pk, row in rows if pk[0] == "row")

    def check_theirs(self, _=None):
        self._workload.check((*row["pk"]["S"].split("#"), unwire(row)) for row in self._stored(LISTINGS))

    def _stored(self, table):
        return sorted(self._bench.dump(table), key=lambda row: row["sk"]["S"].encode())
