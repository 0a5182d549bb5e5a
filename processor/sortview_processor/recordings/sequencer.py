"""Deciding the order of recorded events, whose numbers people often type, copy or leave out."""

import re
from dataclasses import replace
from typing import NamedTuple

from sortview.errors import RecordError
from sortview.values import to_json
from sortview_processor.engine.records import Record

REMEMBERED = 16  # Changes per key in which a reused number is noticed; so memory follows keys, not records.
_STREAM_ARN = re.compile(r"arn:[\w-]+:dynamodb:[\w-]+:\d+:table/[\w.-]+/stream/.+")


class _Seen(NamedTuple):
    number: int
    fingerprint: int


class Sequencer:
    """Takes away the numbers that cannot order a record. The planner applies such a record in its turn."""

    def __init__(self, *, file_order: bool) -> None:
        self._file_order = file_order
        self._seen: dict[str, list[_Seen]] = {}  # By key, the last applied first.
        self._highest: dict[str, int] = {}
        self._schemas: dict[int, set[str]] = {}
        self._streams: set[str | None] = set()
        self._unnumbered = self._reused = self._older = 0

    def order(self, record: Record) -> Record:
        self._streams.add(record.stream)
        names = self._schemas.get(len(record.key)) or self._schemas.setdefault(
            len(record.key), set(record.key)
        )
        if record.key.keys() != names:
            raise RecordError(
                f"some records are keyed by {', '.join(sorted(names))} "
                f"and others by {', '.join(record.key)}; replay one table's records at a time"
            )
        if self._file_order:
            return replace(record, sequence=None)
        if (number := record.sequence) is None:
            self._unnumbered += 1
            return record
        change = _Seen(number, _fingerprint(record))
        seen = self._seen.get(record.key_id)
        if seen is None:
            self._seen[record.key_id], self._highest[record.key_id] = [change], number
            return record
        newer = number > self._highest[record.key_id]
        if newer:
            self._highest[record.key_id] = number
        elif change in seen:
            self._older += change != seen[0]
            return record
        reused = not newer and any(number == earlier.number for earlier in seen)
        seen.insert(0 if newer or reused else 1, change)
        del seen[REMEMBERED:]
        self._reused += reused
        self._older += not (newer or reused)
        return replace(record, sequence=None) if reused else record

    def notes(self) -> list[str]:
        notes = []
        if self._unnumbered:
            notes.append(
                f"{self._unnumbered:,} record(s) had no sequence number, and were taken in file order."
            )
        if self._reused:
            notes.append(
                f"{self._reused:,} record(s) reused a sequence number for a different change of one key, "
                "and were taken in file order."
            )
        if self._older:
            notes.append(
                f"{self._older:,} record(s) were skipped as older than one already seen for their key. "
                "If the file's order is the true one, use --file-order."
            )
        if len(self._schemas) > 1 or sum(bool(_STREAM_ARN.fullmatch(arn or "")) for arn in self._streams) > 1:
            notes.append("The records come from more than one table or stream, and were taken as one source.")
        return notes


def _fingerprint(record: Record) -> int:
    """Both images, so that open → pending → open under one number is three changes."""
    try:
        return hash(to_json((record.image, record.body.get("OldImage")), sort_keys=True))
    except TypeError:  # The old image is taken unchecked; reading it says what is wrong with it.
        return hash(to_json((record.image, record.old_image()), sort_keys=True))
