"""Showing what `verify` found."""

from collections import Counter
from typing import get_args

from sortview.values import plain, spell_key
from sortview_processor.cli import terminal
from sortview_processor.drift.diagnosis import Kind
from sortview_processor.drift.inspection import Subject

REMEMBERED_FAULTS = 500_000  # Bounds memory. Past it, a fault may be printed twice.


class FaultLog:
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
        kinds = ", ".join(f"{self._counts[kind]:,} {kind}" for kind in get_args(Kind) if self._counts[kind])
        advice = []
        if self._repairing:
            advice.append(f"{total - self.unmended:,} repaired.")
        elif self._counts.keys() & {"missing", "ghost", "wrong"}:
            advice.append("If `sortview status` shows no lag, mend them with --repair.")
        if self._counts["rejected"] or self._counts["doubled"]:
            advice.append("Rejected and doubled entities need a change to the source item or the definition.")
        return " ".join([f"Found {kinds}.", *advice])
