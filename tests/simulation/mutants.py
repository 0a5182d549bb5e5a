"""The rules of docs/architecture.md, each broken by one edit to the real code."""

import inspect
import textwrap
from collections.abc import Callable
from contextlib import contextmanager
from typing import NamedTuple

from sortview.dynamo.clock import Clock
from sortview.stored import rows
from sortview_processor.builds import apply, lifecycle
from sortview_processor.drift import diagnosis, inspection, recount
from sortview_processor.engine import changes, commit, planner, steps
from sortview_processor.engine.stripes import Stripes
from sortview_processor.storage.dynamo import DynamoStore
from sortview_processor.storage.transaction import Transaction
from sortview_processor.stream import consumer


class Mutant(NamedTuple):
    function: Callable
    old: str
    new: str
    seed: int | None = None  # Of a schedule that fails. Without one, test_stories.py must need the rule.

    @contextmanager
    def applied(self):
        source = textwrap.dedent(inspect.getsource(self.function))
        assert source.count(self.old) == 1, f"{self.function.__name__} has changed; rewrite its mutant"
        compiled, original = {}, self.function.__code__
        edited = "from __future__ import annotations\n" + source.replace(self.old, self.new)
        exec(edited, self.function.__globals__, compiled)
        self.function.__code__ = compiled[self.function.__name__].__code__
        try:
            yield
        finally:
            self.function.__code__ = original


_SEND = "self.send(lambda client: client.transact_write_items(TransactItems=actions))"
_MEND = """for each in suspects:
        key = {"pk": {"S": each.generation.tally_pk(each.partition)}, "sk": {"S": each.band + "31"}}
        values = {":n": {"N": str(-each.difference.rows)}}
        update = {"Key": key, "UpdateExpression": "ADD n :n", "ExpressionAttributeValues": values}
        table.send(lambda client: client.transact_write_items(TransactItems=[{"Update": update}]))
    for share in RECHECKS:"""

MUTANTS = {
    "1-any-number-applies": Mutant(planner._fold, "sequence > known.sequence", "True", seed=14),
    "1-numbers-as-text": Mutant(
        planner._fold, "sequence > known.sequence", "str(sequence) > str(known.sequence)", seed=14
    ),
    "2-numbers-across-keys": Mutant(
        planner._fold,
        "sequence > known.sequence",
        "sequence > max(each.sequence for each in [known, *entry.live.values(), *entry.dead.values()])",
        seed=338,
    ),
    "3-no-dead-slot": Mutant(
        planner.plan, "dead[key_id] = Dead(each.sequence, now, each.written)", "pass", seed=74
    ),
    "4-unconditional-commit": Mutant(
        Transaction._entry,
        "if write.expected is None:",
        'return {"TableName": self._table, "Item": item}\n    if False:',
        seed=49,
    ),
    "5-slot-not-advanced": Mutant(
        planner.plan,
        "steps(job, entry, target, placement, size)",
        "steps(job, entry, target, placement, size) "
        "if holds or job.repair or entry.unfinished or not target.rows or target.rows != entry.rows else []",
        seed=792,
    ),
    "5-dropped-without-old-image": Mutant(
        changes._changes_nothing, "old is not None and", "old is None or", seed=14
    ),
    "6-cached-catalog": Mutant(
        consumer._apply_while_reading_catalog,
        "return not catalog.exception() and",
        "return bool(guess) or not catalog.exception() and",
        seed=266,
    ),
    "7-source-before-ledger": Mutant(
        commit._Chunk._read_and_plan,
        "now, rev = int(",
        "again = self.store.entries([job.name for job, _, _ in sound])\n"
        "    sound = [(j, new if isinstance(new, Entry) else e, r) for (j, e, r), new in zip(sound, again)]\n"
        "    now, rev = int(",
        seed=1327,
    ),
    "8-scan-overwrites-slot": Mutant(
        changes.from_scan,
        "jobs.add(entity, change)",
        "jobs.add(entity, Imposed(change.key, change.key_id, change.placement))",
        seed=475,
    ),
    "9-old-images-apply": Mutant(changes._net_change, " or _is_old(generation, created)", "", seed=462),
    "9-dated-before-it-is-stored": Mutant(
        apply.register,
        "return catalog",
        "return lifecycle.date(catalog, [each.number for each in catalog.active], store.now())",
    ),
    "9-refresh-forgotten": Mutant(planner.plan, "refreshed = max(refreshed or 0, now)", "pass"),
    "10-steps-not-recorded": Mutant(steps.steps, "rows=rows, unfinished", "unfinished", seed=137),
    "10-redelivery-does-not-resume": Mutant(planner._fold, " or resumes:", ":", seed=705),
    "11-no-recheck": Mutant(inspection.confirm, "in RECHECKS:", "in ():", seed=186),
    "11-slots-not-compared": Mutant(diagnosis.source_faults, "faults += unfinished", "faults = unfinished"),
    "12-number-reused": Mutant(
        lifecycle._add,
        "catalog.last_number + 1",
        "max([0, *(each.number for each in catalog.generations)]) + 1",
    ),
    "12-retired-is-published": Mutant(
        lifecycle.publish, 'each.state == "building"', 'each.state != "ready"', seed=1232
    ),
    "13-tally-after-its-rows": Mutant(
        DynamoStore.commit,
        _SEND,
        f"at = len(actions) - len(stripes); [{_SEND} for actions in (actions[:at], actions[at:]) if actions]",
        seed=0,
    ),
    "13-one-entity-counted": Mutant(
        Transaction.__init__, "totals[tally] + change if tally in totals else change", "change", seed=19
    ),
    "14-stripe-shared": Mutant(Stripes._take, " if (tally, each) not in self._busy", "", seed=317),
    "14-stripe-kept": Mutant(DynamoStore.commit, "self._stripes.conflicted()", "pass"),
    "15-mended-in-place": Mutant(recount.miscounted, "for share in RECHECKS:", _MEND, seed=187),
    "15-one-recount": Mutant(recount.miscounted, "in RECHECKS:", "in ():"),
    "16-one-key-for-all-partitions": Mutant(rows.shown, "reverse=True)", "reverse=True)[:1]", seed=637),
    "17-no-successor": Mutant(planner.keys_to_read_again, "if candidates else", "if False else", seed=219),
    "18-damage-holds-up-the-shard": Mutant(
        consumer._settle_failures,
        "result.skipped.append(job)",
        "outcome.failed.append(Failure(job, reason))",
        seed=100,
    ),
    "18-slot-let-go-unnoted": Mutant(planner._prune, "refreshed = max(refreshed or 0, slot.since)", "pass"),
    "19-throttle-as-conflict": Mutant(commit._Chunk._send, "pacer.throttled(cancelled.hot, sent_at)", "pass"),
    "19-oldest-not-first": Mutant(commit._Chunk._send, "self.shared.give_way(self)", "pass"),
    "20-machine-time": Mutant(Clock.now, "if self._offset is None", "if True"),
    "20-dropped-too-soon": Mutant(changes.concerns, " - WORKER_SECONDS", "", seed=26),
}
