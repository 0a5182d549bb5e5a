"""From a source image to the rows it should have. Every path through sortview decides this here."""

import re
from collections.abc import Callable, Collection, Iterable
from itertools import product
from math import ceil, prod
from typing import NamedTuple

from sortview.definitions.fields import compile_template, copy_fields, lookup
from sortview.definitions.model import Condition, Definition
from sortview.errors import DefinitionError
from sortview.stored import keys
from sortview.values import SET_MEMBER, Item, Value, as_text, from_python, item_size, nesting, to_json

MAX_ROWS = 1_000
MAX_ROW_BYTES = 400 * 1024
MAX_IDENTITY_ROW_BYTES = 32 * 1024  # The ledger entry holds a copy for each live source key.
MAX_NESTING = 32
ROW_OVERHEAD = 120  # Our attribute names, and all of `pk` but its partition text.

REJECTED = "!!rejected"
"""The partition that lists rejected entities, for `status`. Escaping keeps real partitions out of it."""

_NOT_SCALAR = ""  # Stands among partition texts for an element that has none.
_NEVER_CUT = keys.PARTITION_BYTES // 4  # Characters.

Uncut = tuple[tuple[str, tuple[str, ...]], ...]
"""The values behind each partition name that is long enough to have been cut."""


class Stamp(NamedTuple):
    """What the ledger remembers of a row: enough to delete it, or to see that it is already right."""

    sk: str
    digest: str
    kilobytes: int


class Placement(NamedTuple):
    """Where an image stands: the same row in each of its partitions, or in none, for a reason."""

    partitions: tuple[str, ...]
    stamp: Stamp
    item: Item
    reason: str = ""
    uncut: Uncut = ()

    @property
    def rejected(self) -> bool:
        return self.partitions == (REJECTED,)

    def alike(self, other: "Placement") -> bool:
        return self.stamp == other.stamp and self.partitions == other.partitions


def unlisted(reason: str) -> Placement:
    return Placement((), Stamp("", "", 0), {}, reason)


DELETED = unlisted("deleted from the source")


class _Unstorable(Exception):
    """The reason an image is rejected. It is logged, so it quotes no item contents."""


class Projection:
    """A definition, compiled."""

    def __init__(self, name: str, definition: Definition) -> None:
        self.name = name
        self.definition = definition
        self.identity = definition.identity
        self._templates = [
            (attribute, compile_template(template), unlisted(f"{attribute} does not match {template}"))
            for attribute, template in definition.parse.items()
        ]
        self.parsed_from = {
            field: attribute for attribute, pattern, _ in self._templates for field in pattern.groupindex
        }
        self._where = [
            (field, _test(condition, field in self.parsed_from), unlisted(f"where fails on {field}"))
            for field, condition in definition.where.items()
        ]
        self.kinds = {
            field.by: field.kind or ("text" if field.by in self.parsed_from else None)
            for field in definition.sort
        }
        share = keys.share(len(definition.sort))
        self.encoders = {
            field.by: keys.encoder(self.kinds[field.by], field.ranked_texts, field.descending, share)
            for field in definition.sort
        }
        self._partition = [
            (field, unlisted(f"partition field {field} is missing or empty"))
            for field in definition.partition
        ]
        self.copied = list(dict.fromkeys([*self.encoders, *self.parsed_from, *(definition.include or ())]))
        self._max_bytes = MAX_IDENTITY_ROW_BYTES if self.identity else MAX_ROW_BYTES

    def check_identity(self, key_names: Collection[str], excused: Collection[str] = ()) -> None:
        """A REMOVE may bring only its keys, so the keys alone must name the entity."""
        for field in self.identity or ():
            if self.parsed_from.get(field, field) not in (*key_names, *excused):
                raise DefinitionError(
                    f"[{self.name}] identity: {field!r} is not a key attribute of the source "
                    f"({', '.join(key_names)}) or parsed from one; use one that is, or remove identity"
                )

    def key_fields(self, key: Item) -> Item | None:
        """A key's attributes and what is parsed from them, or None if one does not match its template."""
        fields = key
        for attribute, pattern, _ in self._templates:
            if attribute in key:
                if (parsed := _parse(key, attribute, pattern)) is None:
                    return None
                fields = fields | parsed
        return fields

    def entity(self, key: Item, key_id: str) -> str | None:
        """The entity that a source key belongs to, or None if no item under it can be listed."""
        if (fields := self.key_fields(key) if self._templates else key) is None:
            return None
        if not self.identity:
            return key_id
        if not all(field in fields for field in self.identity):
            return None
        return keys.clip(keys.ordered([fields[field] for field in self.identity]), keys.ENTITY_BYTES)

    def entity_of_row(self, sk: str) -> str:
        return sk.split(keys.SEPARATOR, len(self.encoders))[-1]

    def place(self, entity: str, key: Item, image: Item | None) -> Placement:
        if image is None:
            return DELETED
        fields = image
        for attribute, pattern, mismatch in self._templates:
            if (parsed := _parse(image, attribute, pattern)) is None:
                return mismatch
            fields = fields | parsed
        for field, holds, failure in self._where:
            if not holds(lookup(fields, field)):
                return failure
        choices = []
        for field, absent in self._partition:
            if not (texts := _partition_texts(lookup(fields, field))):
                return absent
            choices.append(texts)
        try:
            partitions, uncut = self._partitions(choices)
            sk, item = self._row(entity, key, fields)
            return Placement(partitions, self._stamp(sk, item), item, "", uncut)
        except _Unstorable as error:
            item = {"key": {"M": key}, "reason": {"S": str(error)}}
            sk = keys.SEPARATOR.join([*keys.MISSING * len(self.encoders), entity])
            return Placement((REJECTED,), self._stamp(sk, item), item, str(error))

    def _partitions(self, choices: list[Collection[str]]) -> tuple[tuple[str, ...], Uncut]:
        if len(choices) == 1 and len(choices[0]) == 1:  # Most items have one partition, under a short name.
            (text,) = choices[0]
            if 0 < len(text) <= _NEVER_CUT:
                return (keys.escape(text),), ()
        for field, texts in zip(self.definition.partition, choices, strict=True):
            if _NOT_SCALAR in texts:
                raise _Unstorable(f"partition field {field} holds a map or a nested list")
        if (count := prod(map(len, choices))) > MAX_ROWS:
            raise _Unstorable(f"it would have {count:,} rows, and the limit is {MAX_ROWS:,}")
        named = sorted((keys.partition_key(texts), texts) for texts in product(*choices))
        return tuple(name for name, _ in named), tuple(pair for pair in named if len(pair[0]) > _NEVER_CUT)

    def _row(self, entity: str, key: Item, fields: Item) -> tuple[str, Item]:
        parts = []
        for field, encode in self.encoders.items():
            value = lookup(fields, field)
            parts.append((value and encode(value)) or keys.MISSING)
        parts.append(entity)
        item = key | fields if self.definition.include is None else copy_fields(fields, self.copied, key)
        if self.parsed_from:
            item.update(key)  # A parsed name never hides the source key.
        return keys.SEPARATOR.join(parts), item

    def _stamp(self, sk: str, item: Item) -> Stamp:
        text = to_json(item, sort_keys=True)
        around = ROW_OVERHEAD + keys.PARTITION_BYTES + len(sk.encode())
        # The JSON is longer than the stored form and has a brace per level, so small rows need no walk.
        if (size := len(text) + around) > 1024 and (
            size := item_size(item) + len(item) + around
        ) > self._max_bytes:
            raise _Unstorable(
                f"its row would be {size:,} bytes, and the limit is {self._max_bytes:,}; include less"
            )
        if text.count(b"{") > MAX_NESTING and nesting({"M": item}) > MAX_NESTING:
            raise _Unstorable(f"its row would nest deeper than {MAX_NESTING} levels; include less")
        return Stamp(sk, keys.digest(text), ceil(size / 1024))


def item_digest(item: Item) -> str:
    """The digest that a row holding this item has in its stamp."""
    return keys.digest(to_json(item, sort_keys=True))


def shown(candidates: Iterable[tuple[Item, Placement]]) -> Placement:
    """Rule 2: of the source keys that are live at once, the entity shows the greatest."""
    live = [candidate for candidate in candidates if candidate[1].partitions]
    if len(live) > 1:
        return max(live, key=lambda candidate: keys.key_order(candidate[0]))[1]
    return live[0][1] if live else DELETED


def _parse(item: Item, attribute: str, pattern: re.Pattern[str]) -> Item | None:
    value = lookup(item, attribute)
    text = value and as_text(value)
    if not isinstance(text, str) or not (found := pattern.match(text)):
        return None
    return {field: {"S": part} for field, part in found.groupdict().items()}


def _partition_texts(value: Value | None) -> Collection[str]:
    """The distinct, non-empty texts of a partition value."""
    if value is None:
        return ()
    ((kind, body),) = value.items()
    if kind == "S":
        return (body,) if body else ()
    if kind in SET_MEMBER:
        elements = [{SET_MEMBER[kind]: member} for member in body]
    else:
        elements = body if kind == "L" else [value]
    texts = (as_text(element) for element in elements if "NULL" not in element)
    return {_NOT_SCALAR if text is None else text for text in texts if text != ""}


def _test(condition: Condition, parsed: bool) -> Callable[[Value | None], bool]:
    def values(scalars: list[object] | None) -> list[Value]:
        typed = map(from_python, scalars or ())
        return [{"S": as_text(value)} for value in typed] if parsed else list(typed)

    any_of, none_of = values(condition.any_of), values(condition.none_of)
    prefix, exists = condition.prefix, condition.exists

    def holds(value: Value | None) -> bool:
        return (
            (not any_of or value in any_of)
            and value not in none_of
            and (exists is None or exists == (value is not None))
            and (prefix is None or (value is not None and "S" in value and value["S"].startswith(prefix)))
        )

    return holds
