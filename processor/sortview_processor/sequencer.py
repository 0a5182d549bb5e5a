"""Deciding the order of recorded events, whose numbers people often type, copy or leave out."""

import re

from sortview.errors import RecordError
from sortview.values import to_json
from sortview_processor.records import Record

REMEMBERED = 16  # Changes per key in which a reused number is noticed; so memory follows keys, not records.
_STREAM_ARN = re.compile(r"arn:[\w-]+:dynamodb:[\w-]+:\d+:table/[\w.-]+/stream/.+")


class Sequencer:
    """Takes away the numbers that cannot order a record. The planner applies such a record in its turn."""

    def __init__(self, *, file_order: bool) -> None:
        self._file_order = file_order
        self._seen: dict[str, list[tuple[int, int]]] = {}  # By key: (number, fingerprint), highest first.
        self._schemas: dict[int, set[str]] = {}
        self._streams: set[str] = set()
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
            return record._replace(sequence=None)
        if (number := record.sequence) is None:
            self._unnumbered += 1
            return record
        change = (number, hash(to_json(record.image, sort_keys=True)))
        seen = self._seen.get(record.key_id)
        if seen is None:
            self._seen[record.key_id] = [change]
        elif number > seen[0][0]:
            seen.insert(0, change)
            del seen[REMEMBERED:]
        elif change not in seen:
            reused = any(number == earlier for earlier, _ in seen)
            seen.insert(1, change)
            del seen[REMEMBERED:]
            if reused:
                self._reused += 1
                return record._replace(sequence=None)
            self._older += 1
        return record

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
        if len(self._schemas) > 1 or sum(bool(_STREAM_ARN.fullmatch(arn)) for arn in self._streams) > 1:
            notes.append("The records come from more than one table or stream, and were taken as one source.")
        return notes
