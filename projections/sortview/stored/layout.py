"""Where a definition's rows lie: the name of each partition, and the parts of each sort key."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from zlib import crc32

from sortview.definitions import times
from sortview.definitions.fields import fold, lookup
from sortview.definitions.model import Definition, Kind, SortField
from sortview.stored import keys
from sortview.values import Item, Value, as_text, from_python, number

FIELD_BYTES = 100
"""What every sort field is sure of in a key. A longer part takes the rest from the fields after it."""

_PARTS_BYTES = 924  # The row's identity takes the rest of DynamoDB's 1,024.
_PART_OVERHEAD = 34  # A tag, a character that straddles the cut, a digest.
_SHARD = "!!"  # Escaping never gives this.
_ORDINAL = " +"  # No part of an entity begins so.


class Column:
    """One sort field, and its part of the key."""

    def __init__(self, field: SortField, kind: Kind | None, cut_escaped: bool) -> None:
        self.name = field.by
        self.kind = kind
        self.descending = field.descending
        self.pattern = field.pattern
        self.rank = [from_python(value) for value in field.rank or ()]
        self._cut_escaped = cut_escaped
        self._places = {
            fold(text) if kind == "caseless" else text: (
                f"{999 - place if field.descending else place:03}{keys.escape(text[:12])}"
            )
            for place, text in enumerate(field.ranked_texts)
        }
        self.by_stored_type = not kind and not self.rank
        self.encode: Callable[[Value, int], str | None] = (
            self._as_stored
            if self.by_stored_type
            else self._as_time
            if kind == "timestamp"
            else self._as_kind
        )
        """A value's part within so much room, or None if it cannot be read as the field's type."""

    def _as_stored(self, value: Value, room: int) -> str | None:
        return keys.part(value, self.descending, room, self._cut_escaped)

    def _as_time(self, value: Value, room: int) -> str | None:
        instant = times.instant(value, self.pattern)
        return keys.time_part(instant, self.descending) if instant else None

    def _as_kind(self, value: Value, room: int) -> str | None:
        text = (value.get("N") or number(value.get("S", ""))) if self.kind == "number" else as_text(value)
        if text is None:
            return None
        if self.kind == "caseless":
            text = fold(text)
        if self.rank:  # The tag of an unranked value is above every digit.
            return self._places.get(text) or keys.part({"S": text}, False, room, self._cut_escaped)
        return self._as_stored({"N" if self.kind == "number" else "S": text}, room)

    def is_unranked(self, part: str) -> bool:
        return bool(self.rank) and keys.type_of(part) is not None

    def decode(self, part: str) -> Value | None:
        """The value as it is sorted, from a part that was not cut. None if it is missing."""
        if part == keys.MISSING:
            return None
        if self.kind == "timestamp":
            return {"S": times.readable(keys.instant_in(part, self.descending))}
        if keys.type_of(part):
            return keys.value_of(part)
        return self.rank[999 - int(part[:3]) if self.descending else int(part[:3])]

    def whole_part(self, item: Item) -> str:
        """A row's part as it would be uncut."""
        value = lookup(item, self.name)
        return (value and self.encode(value, keys.WHOLE)) or keys.MISSING

    def number_part(self, amount: Decimal) -> str:
        return keys.part({"N": f"{amount:f}"}, self.descending) or keys.MISSING


class Layout:
    """All that reading needs of a definition. It compiles no expression."""

    def __init__(self, definition: Definition, table_format: int) -> None:
        self.definition = definition
        self._shares_room = table_format >= 2
        self.columns = [Column(each, definition.kind_of(each), self._shares_room) for each in definition.sort]
        fields = len(self.columns)
        first = (
            _PARTS_BYTES - (FIELD_BYTES + 1) * (fields - 1) if self._shares_room else _PARTS_BYTES // fields
        )
        self.first_room = first - _PART_OVERHEAD

    def room_after(self, room: int, part: str) -> int:
        if self._shares_room and len(part) > FIELD_BYTES // 4:
            return room - max(len(part.encode()) - FIELD_BYTES, 0)
        return room

    def parts(self, fields: Item, unreadable: set[str]) -> str:
        """A row's sort parts. The fields whose values cannot be read are added to `unreadable`."""
        parts, room = [], self.first_room
        for column in self.columns:
            value = lookup(fields, column.name)
            if value and (part := column.encode(value, room)):
                parts.append(part)
                if len(part) > FIELD_BYTES // 4:
                    room = self.room_after(room, part)
            else:
                parts.append(keys.MISSING)
                if value:
                    unreadable.add(column.name)
        return keys.SEPARATOR.join(parts)

    def is_unexpired(self, now: float, item: Item) -> bool:
        """A row with no readable time in its `expires` field never expires."""
        field = self.definition.expires
        value = lookup(item, field) if field else None
        pattern = next((column.pattern for column in self.columns if column.name == field), None)
        moment = times.instant(value, pattern) if value else None
        return moment is None or times.epoch_seconds(moment) > now

    def identity_of(self, sk: str) -> str:
        """What ends a row's key: its entity and, from the entity's second row in a partition, an ordinal."""
        return sk.split(keys.SEPARATOR, len(self.columns))[-1]

    def entity_of(self, sk: str) -> str:
        return self.identity_of(sk).partition(_ORDINAL)[0]

    def shard_of(self, entity: str) -> str:
        """What follows the partition's name in the keys of this entity's rows."""
        shards = self.definition.shards
        return f"{_SHARD}{crc32(entity.encode()) % shards}" if shards else ""

    def partitions(self, texts: Sequence[str]) -> list[str]:
        """The stored partitions of one listing."""
        name, shards = keys.partition_key(texts), self.definition.shards
        return [f"{name}{_SHARD}{shard}" for shard in range(shards)] if shards else [name]

    def listing_of(self, partition: str) -> str:
        """A stored partition's name without its shard."""
        name, _, shard = partition.rpartition(_SHARD)
        return name if self.definition.shards and shard.isdigit() else partition


def ordinal_suffix(ordinal: int) -> str:
    return f"{_ORDINAL}{ordinal:02x}" if ordinal else ""


def ordinal_of(sk: str) -> int:
    return int(sk[-2:], 16) if sk[-4:-2] == _ORDINAL else 0
