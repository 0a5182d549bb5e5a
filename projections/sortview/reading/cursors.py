"""Cursors: one position in a merged listing, and a direction."""

import json
from base64 import b64decode, urlsafe_b64encode
from typing import NamedTuple

from sortview.errors import CursorError
from sortview.reading.selection import Selection
from sortview.stored import keys
from sortview.values import to_json


class Position(NamedTuple):
    """Positions compare as their rows are ordered."""

    rest: str
    listing: int = 0  # Only where rows of several listings can differ at one rest.


class Start(NamedTuple):
    """Where reading begins, and which way it goes."""

    position: Position
    back: bool = False
    inclusive: bool = False

    def turned(self) -> "Start":
        """The rows that this one leaves behind."""
        return Start(self.position, not self.back, not self.inclusive)


class Cursor(NamedTuple):
    generation: int
    start: Start
    seal: str


def write_cursor(selection: Selection, start: Start) -> str:
    fields = [
        selection.generation.number,
        *start.position,
        start.back,
        start.inclusive,
        _seal(selection, start),
    ]
    return urlsafe_b64encode(to_json(fields)).decode().rstrip("=")


def read_cursor(text: str) -> Cursor:
    try:
        match json.loads(b64decode(text + "=" * (-len(text) % 4), b"-_", validate=True)):
            case [int(number), str(rest), int(listing), bool(back), bool(inclusive), str(seal)]:
                if len(rest.encode()) <= 1024 and 0 <= listing < 1000:
                    return Cursor(number, Start(Position(rest, listing), back, inclusive), seal)
    except (TypeError, ValueError, RecursionError):
        pass
    raise CursorError("the cursor is damaged; pass it exactly as it was returned, or start without one")


def resume(selection: Selection, text: str) -> Start:
    """No partition or bound comes from a cursor, so it cannot reach beyond what the call names."""
    cursor, generation = read_cursor(text), selection.generation
    if cursor.generation != generation.number:
        raise CursorError(
            f"the cursor points into generation {cursor.generation}, which {generation.name!r} "
            "is not served from (a rebuild retires it); start again without the cursor"
        )
    if cursor.seal != _seal(selection, cursor.start):
        raise CursorError(
            "the cursor is from another query; keep the same partition, match, bounds and direction"
        )
    return cursor.start


def _seal(selection: Selection, start: Start) -> str:
    return keys.digest(to_json([[branch.rows for branch in selection.branches], selection.reverse, start]))[
        :10
    ]
