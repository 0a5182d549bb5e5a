"""`replay --trace`: what each batch did to each entity."""

from collections.abc import Callable, Sequence
from itertools import islice

from sortview.definitions.fields import lookup
from sortview.stored.rows import DELETED, Listed, Placement
from sortview.values import spell_key
from sortview_processor.cli.listings import cell
from sortview_processor.cli.terminal import counted
from sortview_processor.engine.planner import Plan
from sortview_processor.recordings.replay import Replay


class Trace:
    def __init__(self, replay: Replay, write: Callable[[str], None]) -> None:
        self._replay = replay
        self._write = write
        self._batches = 0
        self._last: dict[tuple[str, str], Placement] = {}

    def batch(self, records: int, plans: Sequence[Plan]) -> None:
        self._batches += 1
        self._write(f"batch {self._batches}: {counted(records, 'record')}")
        for plan in plans:
            job = plan.job
            before = self._last.get((job.generation.name, job.entity), DELETED)
            if plan.writes:
                self._last[job.generation.name, job.entity] = plan.placement
            details = [self._describe(plan, before)]
            if plan.stale and plan.writes:
                details.append(f"({plan.stale} stale)")
            self._write(
                "  ".join(["", f"{plan.effect:<9}", job.generation.name, _name(plan), *details]).rstrip()
            )

    def _describe(self, plan: Plan, before: Placement) -> str:
        after = plan.placement
        if plan.effect == "stale":
            return f"{counted(plan.stale, 'record')} already passed"
        if not isinstance(after, Listed):
            return after.reason
        if plan.effect in ("unchanged", "updated"):
            return ""
        new = self._position(plan, after)
        if plan.effect == "inserted" or not isinstance(before, Listed):
            return "at " + ", ".join(f"{field}={text}" for field, text in new.items())
        old = self._position(plan, before)
        return ", ".join(
            f"{field}: {old[field]} → {text}" for field, text in new.items() if old[field] != text
        )

    def _position(self, plan: Plan, placement: Listed) -> dict[str, str]:
        generation = plan.job.generation
        partitions = list({seat.partition: None for seat in placement.rows})
        names = ["/".join(self._replay.partition_values(generation, each)) for each in partitions[:4]]
        more, items = len(partitions) - len(names), [row.item for row in placement.rows.values()]
        position = {
            field.by: " | ".join(islice({cell(lookup(item, field.by)): None for item in items}, 4))
            for field in generation.definition.sort
        }
        if not generation.definition.partition:
            return position
        return {"partition": " + ".join(names) + (f" + {more} more" if more else "")} | position


def _name(plan: Plan) -> str:
    projection, key = plan.job.generation.projection, plan.job.changes[-1].key
    fields = projection.key_fields(key) or key
    return spell_key({field: fields[field] for field in projection.identity} if projection.identity else key)
