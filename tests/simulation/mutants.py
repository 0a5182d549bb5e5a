"""The twelve rules of docs/architecture.md, each broken by one edit to the real code."""

import inspect
import textwrap
from collections.abc import Callable
from contextlib import contextmanager
from typing import NamedTuple

from sortview_processor.builds import lifecycle
from sortview_processor.drift import diagnosis, inspection
from sortview_processor.engine import changes, commit, planner
from sortview_processor.storage import dynamo as store
from sortview_processor.stream import consumer


class Mutant(NamedTuple):
    function: Callable
    old: str
    new: str

    @contextmanager
    def applied(self):
        source = textwrap.dedent(inspect.getsource(self.function))
        assert source.count(self.old) == 1, f"{self.function.__name__} has changed; rewrite its mutant"
        compiled, original = {}, self.function.__code__
        exec(source.replace(self.old, self.new), self.function.__globals__, compiled)
        self.function.__code__ = compiled[self.function.__name__].__code__
        try:
            yield
        finally:
            self.function.__code__ = original


MUTANTS = {
    "1-any-number-applies": Mutant(planner._fold, "sequence > known[0]", "True"),
    "1-numbers-as-text": Mutant(planner._fold, "sequence > known[0]", "str(sequence) > str(known[0])"),
    "2-numbers-across-keys": Mutant(
        planner._fold,
        "sequence > known[0]",
        "sequence > max(each[0] for each in [known, *entry.live.values(), *entry.dead.values()])",
    ),
    "3-no-dead-slot": Mutant(planner.plan, "dead[key_id] = Dead(sequence, now)", "pass"),
    "4-unconditional-commit": Mutant(
        store.DynamoStore._actions, '{"Put": put}', '{"Put": {"TableName": table, "Item": entry}}'
    ),
    "5-slot-not-advanced": Mutant(
        planner.plan,
        "_steps(job, entry, target, placement)",
        "_steps(job, entry, target, placement) "
        "if projection.identity or job.repair or entry.unfinished or not rows or rows != entry.rows else []",
    ),
    "5-dropped-without-old-image": Mutant(changes._changes_nothing, "old is not None and", "old is None or"),
    "6-cached-catalog": Mutant(
        consumer.consume,
        "_start_early(store, guess, records, deadline) if guess",
        "(guess, None) if guess and guess.generations",
    ),
    "7-source-before-ledger": Mutant(
        commit._Chunk._plan, "plans = {}", "plans, entries = {}, self.store.read([job[:2] for job in jobs])"
    ),
    "8-scan-overwrites-slot": Mutant(changes.from_scan, "slot, SCANNED,", "slot, None,"),
    "9-old-images-apply": Mutant(changes.from_stream, "created > generation.registered", "True"),
    "9-dated-before-it-is-stored": Mutant(lifecycle._add, "now + WORKER_SECONDS", "now"),
    "9-refresh-forgotten": Mutant(planner.keys_to_read, "change.created <= entry.refreshed", "False"),
    "10-steps-not-recorded": Mutant(planner._steps, "rows=rows, unfinished", "unfinished"),
    "10-redelivery-does-not-resume": Mutant(planner._fold, " or resumes:", ":"),
    "11-no-recheck": Mutant(inspection.confirm, "in _RECHECKS:", "in ():"),
    "11-slots-not-compared": Mutant(diagnosis.source_faults, "wanted = ", "faults, wanted = [], "),
    "12-number-reused": Mutant(
        lifecycle._add,
        "catalog.last_number + 1",
        "max([0, *(each.number for each in catalog.generations)]) + 1",
    ),
    "12-retired-is-published": Mutant(lifecycle.publish, 'each.state == "building"', 'each.state != "ready"'),
}
