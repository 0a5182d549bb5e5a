"""A stretch of a listing as a range of keys, and the cursors that point into one."""

import json
from base64 import b64decode, urlsafe_b64encode
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sortview.errors import CursorError, QueryError, suggest
from sortview.stored import keys
from sortview.stored.catalog import Generation
from sortview.stored.rows import Projection
from sortview.values import Value, as_text, from_python, to_json

_AFTER_PART = "!"  # Above the separator, and below anything that could lengthen a part.
_BEFORE_MISSING = "}"


class Selection(NamedTuple):
    generation: Generation
    pk: str
    low: str  # Both ends are inclusive; empty means open.
    high: str
    reverse: bool

    def request(self, *, after: str = "", consistent: bool = True) -> dict[str, Any]:
        """The Query that reads it, from just past the sort key `after`."""
        condition = "pk = :pk"
        values = {":pk": {"S": self.pk}}
        if self.high:
            condition += " AND sk BETWEEN :low AND :high" if self.low else " AND sk <= :high"
            values |= {name: {"S": end} for name, end in ((":low", self.low), (":high", self.high)) if end}
        request = {
            "KeyConditionExpression": condition,
            "ExpressionAttributeValues": values,
            "ScanIndexForward": not self.reverse,
            "ConsistentRead": consistent,
        }
        if after:
            request["ExclusiveStartKey"] = {"pk": {"S": self.pk}, "sk": {"S": after}}
        return request

    def cursor(self, sk: str) -> str:
        text = to_json([self.generation.number, sk, self._seal(sk)])
        return urlsafe_b64encode(text).decode().rstrip("=")

    def resume(self, cursor: str) -> str:
        """The sort key in a cursor. The partition never comes from it, so it cannot reach another."""
        number, sk, seal = read_cursor(cursor)
        if number != self.generation.number:
            raise CursorError(
                f"the cursor points into generation {number}, which {self.generation.name!r} "
                "is not served from (a rebuild retires it); start again without the cursor"
            )
        inside = self.low <= sk and (not self.high or sk <= self.high)
        if seal != self._seal(sk) or not inside:
            raise CursorError(
                "the cursor is from another query; keep the same partition, match, bounds and direction"
            )
        return sk

    def _seal(self, sk: str) -> str:
        return keys.digest(to_json([*self[1:], sk]))[:10]


def read_cursor(cursor: str) -> tuple[int, str, str]:
    try:
        match json.loads(b64decode(cursor + "=" * (-len(cursor) % 4), b"-_", validate=True)):
            case [int(number), str(sk), str(seal)] if 0 < len(sk.encode()) <= 1024:
                return number, sk, seal
    except (TypeError, ValueError, RecursionError):
        pass
    raise CursorError("the cursor is damaged; pass it exactly as it was returned, or start without one")


def select(
    generation: Generation,
    partition: Sequence[object],
    match: Mapping[str, object] | None = None,
    start: object = None,
    end: object = None,
    reverse: bool = False,
) -> Selection:
    projection = generation.projection
    pk = generation.row_pk(keys.partition_key(partition_values(projection, partition)))
    fixed = _fixed_parts(projection, match or {})
    prefix = "".join(part + keys.SEPARATOR for part in fixed)
    if start is None and end is None:
        return Selection(generation, pk, prefix, prefix and prefix[:-1] + _AFTER_PART, reverse)
    if len(fixed) == len(projection.encoders):
        raise QueryError(
            "the match fixes every sort field, leaving none to bound; drop the bounds or a match"
        )
    field = list(projection.encoders)[len(fixed)]
    low = prefix + ("" if start is None else _part(projection, field, start))
    high = prefix + (_BEFORE_MISSING if end is None else _part(projection, field, end) + _AFTER_PART)
    if low > high:
        raise QueryError(
            f"{start!r} comes after {end!r} in the order of {field}; swap them: "
            "bounds follow the definition's order, even where it is descending or read in reverse"
        )
    return Selection(generation, pk, low, high, reverse)


def partition_values(projection: Projection, partition: Sequence[object]) -> list[str]:
    fields = projection.definition.partition
    if len(partition) != len(fields):
        wanted = f"one value each for {', '.join(fields)}" if fields else "none: it is one global list"
        raise QueryError(f"{projection.name!r} was given {len(partition)} partition values; give {wanted}")
    return [as_text(_value(field, given)) or "" for field, given in zip(fields, partition, strict=True)]


def _fixed_parts(projection: Projection, match: Mapping[str, object]) -> list[str]:
    fields = list(projection.encoders)
    for field in match:
        if field not in fields:
            raise QueryError(
                f"{field!r} is not a sort field of {projection.name!r}; {suggest(field, fields)}"
            )
    leading = fields[: len(match)]
    if skipped := [field for field in leading if field not in match]:
        raise QueryError(
            f"the match skips the sort field {skipped[0]!r}; match fields from the left: {', '.join(fields)}"
        )
    return [
        keys.MISSING if match[field] is None else _part(projection, field, match[field]) for field in leading
    ]


def _part(projection: Projection, field: str, given: object) -> str:
    part = projection.encoders[field](_value(field, given))
    if part is None:
        raise QueryError(f"{field} is sorted as a {projection.kinds[field]}; give one in place of {given!r}")
    return part


def _value(field: str, given: object) -> Value:
    try:
        return from_python(given)
    except ValueError as error:
        raise QueryError(f"the value for {field} cannot be used: {error}") from None
