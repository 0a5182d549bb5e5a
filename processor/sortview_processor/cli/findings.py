"""Showing what `verify` found, and why an item stands where it does."""

from collections import Counter

from sortview.definitions.fields import lookup
from sortview.dynamo.table import Table
from sortview.stored.catalog import Generation
from sortview.stored.keys import key_id, partition_texts
from sortview.values import Item, plain
from sortview_processor.cli import terminal
from sortview_processor.cli.listings import cell, spell_key
from sortview_processor.drift.diagnosis import KINDS, Kind
from sortview_processor.drift.inspection import Subject

REMEMBERED_FAULTS = 500_000  # Bounds memory. Past it, a fault may be printed twice.
_SORTS_LAST = " (missing or unreadable, so last)"


class Findings:
    """Prints each fault once, and keeps count."""

    def __init__(self, as_json: bool, repairing: bool) -> None:
        self._as_json = as_json
        self._repairing = repairing
        self._seen: set[int] = set()  # An entity can be met again on a later page.
        self._counts: Counter[Kind] = Counter()
        self.unmended = 0

    def add(self, subject: Subject) -> None:
        if len(self._seen) > REMEMBERED_FAULTS:
            self._seen.clear()
        for fault in subject.faults:
            if (seen := hash((subject.generation.number, subject.entity, fault))) in self._seen:
                continue
            self._seen.add(seen)
            self._counts[fault.kind] += 1
            mended = self._repairing and fault.mendable
            self.unmended += not mended
            name, keys = (
                subject.generation.name,
                [subject.keys[each] for each in fault.key_ids or subject.keys],
            )
            if self._as_json:
                found = {"projection": name, "kind": fault.kind, "keys": [plain({"M": key}) for key in keys]}
                terminal.say_json(found | {"detail": fault.detail, "repaired": mended})
            else:
                who = "; ".join(map(spell_key, keys)) or "(no source key)"
                terminal.say(f"{fault.kind:<8}  {name}  {who}  {fault.detail}{'  (repaired)' * mended}")

    def summary(self) -> str:
        if not (total := self._counts.total()):
            return "No problems found."
        kinds = ", ".join(f"{self._counts[kind]:,} {kind}" for kind in KINDS if self._counts[kind])
        advice = []
        if self._repairing:
            advice.append(f"{total - self.unmended:,} repaired.")
        elif total > self._counts["rejected"] + self._counts["doubled"]:
            advice.append("If `sortview status` shows no lag, mend them with --repair.")
        if self._counts["rejected"] or self._counts["doubled"]:
            advice.append("Rejected and doubled entities need a change to the source item or the definition.")
        return " ".join([f"Found {kinds}.", *advice])


def explain(table: Table, generations: list[Generation], key: Item, as_json: bool) -> None:
    """What each definition makes of the source item as it is now."""
    slot = key_id(key)
    image = table.fetch(generations[0], [key]).get(slot)
    for generation in generations:
        projection = generation.projection
        placement = projection.place(projection.entity(key, slot) or "", key, image)
        listed = bool(placement.partitions) and not placement.rejected
        fields, uncut = len(projection.definition.partition), dict(placement.uncut)
        partitions = [
            uncut.get(each) or partition_texts(each, fields) for each in placement.partitions if listed
        ]
        sort = {field: lookup(placement.item, field) for field in projection.encoders if listed}
        last = [field for field, value in sort.items() if not (value and projection.encoders[field](value))]
        reason = placement.reason if image else "the source has no item with this key"
        if as_json:
            values = {field: value and plain(value) for field, value in sort.items()}
            answer = {"listed": listed, "reason": reason or None, "partitions": partitions, "sort": values}
            terminal.say_json(
                {"projection": generation.name, "key": plain({"M": key})} | answer | {"sorts_last": last}
            )
        elif listed:
            places = ", ".join("/".join(values) or "the global list" for values in partitions)
            by = ", ".join(
                f"{field}={cell(value)}{_SORTS_LAST * (field in last)}" for field, value in sort.items()
            )
            terminal.say(f"{generation.name}  {spell_key(key)}  belongs in {places}, by {by}")
        else:
            terminal.say(f"{generation.name}  {spell_key(key)}  is not listed: {reason}")
