"""From a source image to the rows it should have. Every path through sortview decides this here."""

from collections import Counter
from collections.abc import Collection
from itertools import product
from math import ceil, prod

from sortview.definitions.fields import copy_fields, fold, lookup
from sortview.definitions.model import PartitionField
from sortview.definitions.scopes import Parsing, Scopes, TooManyElements
from sortview.errors import DefinitionError
from sortview.stored import keys
from sortview.stored.layout import Layout, ordinal_suffix
from sortview.stored.rows import (
    DELETED,
    REJECTED,
    Amounts,
    Listed,
    Placement,
    Rejected,
    Row,
    Seat,
    Stamp,
    Unlisted,
)
from sortview.stored.tally import MAX_AMOUNT, amount
from sortview.values import Item, as_text, elements, item_size, nesting, to_json

MAX_ROWS = 1_000
MAX_ROWS_OF_EACH = 200  # They may all differ, and the ledger entry then grows with each.
MAX_ROW_BYTES = 400 * 1024
MAX_HELD_BYTES = 32 * 1024  # Under `identity`, the ledger entry holds the rows of each live source key.
MAX_NESTING = 32
ROW_OVERHEAD = 120 + keys.PARTITION_BYTES  # Our attribute names, and `pk`.

_NEVER_CUT = keys.PARTITION_BYTES // 4  # Characters.
_SCALARS = {"S", "N", "B", "BOOL", "NULL"}
_NO_ELEMENTS = Unlisted("each gives no elements")


class _Unstorable(Exception):
    """The reason an image is rejected."""


class Projection:
    """A definition, compiled."""

    def __init__(self, name: str, layout: Layout) -> None:
        self.name = name
        self.layout = layout
        self.definition = definition = layout.definition
        self.identity = definition.identity
        self.scopes = Scopes(definition)
        self.attributes = None if definition.include == "all" else sorted(self.scopes.attributes)
        """The attributes of an image that matter, or None if all do."""
        self._parsed = definition.parsed
        self._copied = definition.copied
        self._named = self._parsed.keys() | definition.let.keys() | definition.each.keys()
        self.verbatim = [field for field in self._copied if field not in self._named]
        """The attributes that every row has as they are."""
        self._failures = {
            clause: Unlisted(f"where fails on {clause.label}") for clause in self.scopes.clauses
        }
        self._max_rows = MAX_ROWS_OF_EACH if definition.each else MAX_ROWS

    def check_keys(self, key_names: Collection[str], excused: Collection[str] = ()) -> None:
        """A REMOVE may bring only its keys, so the keys alone must name the entity."""
        for field in self.identity or ():
            if self._parsed.get(field, field) not in (*key_names, *excused):
                raise DefinitionError(
                    f"[{self.name}] identity: {field!r} is not a key attribute of the source "
                    f"({', '.join(key_names)}) or parsed from one; use one that is, or remove identity"
                )
        if hidden := [name for name in self.definition.let | self.definition.each if name in key_names]:
            raise DefinitionError(
                f"[{self.name}] {hidden[0]!r} is a key attribute, which every row keeps; choose another name"
            )

    def key_fields(self, key: Item) -> Item | None:
        """A key's attributes and what is parsed from them, or None if one does not match its template."""
        fields = key
        for parsing in self.scopes.parsings:
            if parsing.attribute in key:
                if (parsed := parsing.fields(key)) is None:
                    return None
                fields = fields | parsed
        return fields

    def entity(self, key: Item, key_id: str) -> str | None:
        """The entity that a source key belongs to, or None if no item under it can be listed."""
        if (fields := self.key_fields(key) if self.scopes.parsings else key) is None:
            return None
        if not self.identity:
            return key_id
        if not all(field in fields for field in self.identity):
            return None
        return keys.clip(keys.ordered([fields[field] for field in self.identity]), keys.ENTITY_BYTES)

    def stand(self, key: Item, image: Item | None) -> Placement:
        """As `place`, for any key: one that belongs to no entity is unlisted, with the reason."""
        if (entity := self.entity(key, keys.key_id(key))) is not None:
            return self.place(entity, key, image)
        if isinstance(unmatched := self.scopes.parsed(image or key), Parsing):
            return _mismatch(unmatched)
        return Unlisted("its key lacks a field of identity")

    def place(self, entity: str, key: Item, image: Item | None) -> Placement:
        if image is None:
            return DELETED
        if isinstance(fields := self.scopes.parsed(image), Parsing):
            return _mismatch(fields)
        try:
            if self.definition.each:
                return self._place_elements(entity, key, self.scopes.of(fields))
            (scope,) = self.scopes.of(fields)
            return self._place_scope(entity, key, scope)
        except (_Unstorable, TooManyElements) as error:
            return self.reject(entity, key, str(error))

    def reject(self, entity: str, key: Item, reason: str) -> Rejected:
        item: Item = {"key": {"M": key}, "reason": {"S": reason}}
        sk = keys.SEPARATOR.join([*keys.MISSING * len(self.layout.columns), entity])
        return Rejected({Seat(REJECTED): Row(_stamp(sk, item, to_json(item, sort_keys=True)), item)}, reason)

    def _place_scope(self, entity: str, key: Item, scope: Item) -> Listed | Unlisted:
        """The same row in each of the scope's partitions."""
        if clause := self.scopes.failing(scope):
            return self._failures[clause]
        choices = []
        for field in self.definition.partition:
            if not (texts := _partition_texts(field, scope)):
                return Unlisted(f"partition field {field.by} is missing or empty")
            choices.append(texts)
        unreadable: set[str] = set()
        item = self._item(key, scope)
        text = to_json(item, sort_keys=True)
        if self.identity:
            _check_held(len(text))
        amounts = self._amounts(scope) if self.definition.count else None
        row = Row(_stamp(f"{self.layout.parts(scope, unreadable)} {entity}", item, text, amounts), item)
        shard = self.layout.shard_of(entity)
        if len(choices) == 1 and len(texts) == 1:  # Most items have one partition, under a short name.
            (only,) = texts
            if len(only) <= _NEVER_CUT:
                return Listed({Seat(keys.escape(only) + shard): row}, unreadable or frozenset())
        self._check_rows(prod(map(len, choices)))
        named = {keys.partition_key(values): values for values in product(*choices)}
        uncut = {name: values for name, values in named.items() if len(name) > _NEVER_CUT}
        return Listed({Seat(name + shard): row for name in sorted(named)}, unreadable, uncut)

    def _place_elements(self, entity: str, key: Item, scopes: list[Item]) -> Listed | Unlisted:
        rows: dict[Seat, Row] = {}
        unreadable: set[str] = set()
        uncut: dict[str, tuple[str, ...]] = {}
        ordinals: Counter[str] = Counter()
        seen: set[tuple[str, Stamp]] = set()
        left_out = _NO_ELEMENTS
        for scope in scopes:
            if isinstance(own := self._place_scope(entity, key, scope), Unlisted):
                left_out = own
                continue
            unreadable |= own.unreadable
            uncut |= own.uncut or {}
            for seat, row in own.rows.items():
                if (seat.partition, row.stamp) in seen and not self.definition.sum:
                    continue
                seen.add((seat.partition, row.stamp))
                if ordinal := ordinals[seat.partition]:
                    stamp = row.stamp._replace(sk=row.stamp.sk + ordinal_suffix(ordinal))
                    rows[Seat(seat.partition, ordinal)] = Row(stamp, row.item)
                else:
                    rows[seat] = row
                ordinals[seat.partition] += 1
            self._check_rows(len(rows))
        if self.identity:
            _check_held(sum(len(to_json(row.item)) for row in {r.stamp: r for r in rows.values()}.values()))
        return Listed(rows, unreadable, uncut) if rows else left_out

    def _check_rows(self, count: int) -> None:
        if count > self._max_rows:
            least = "at least " * bool(self.definition.each)
            raise _Unstorable(f"it would have {least}{count:,} rows, and the limit is {self._max_rows:,}")

    def _item(self, key: Item, scope: Item) -> Item:
        if self.definition.include != "all":
            item = copy_fields(scope, self._copied, key)
        elif self.definition.each:  # Any list, set or map may hold the data of other elements.
            own = self.scopes.per_element
            kept = {name: value for name, value in scope.items() if name in own or value.keys() <= _SCALARS}
            item = copy_fields(scope, self._copied, key | kept)
        else:
            item = key | scope
        if self._named:
            item.update(key)  # No name hides the source key.
        return item

    def _amounts(self, scope: Item) -> Amounts:
        sums = tuple([amount(lookup(scope, field)) for field in self.definition.sum])
        for field, value in zip(self.definition.sum, sums, strict=True):
            if value.copy_abs() >= MAX_AMOUNT:
                raise _Unstorable(f"{field} is 10^18 or more, too much for a sum")
        values = (lookup(scope, field.by) for field in self.definition.partition)
        return Amounts(any(value and not value.keys() <= _SCALARS for value in values), sums)


def _mismatch(parsing: Parsing) -> Unlisted:
    return Unlisted(f"{parsing.attribute} does not match {' or '.join(t.text for t in parsing.templates)}")


def _check_held(size: int) -> None:
    if size > MAX_HELD_BYTES:
        raise _Unstorable(
            f"its rows would take {size:,} bytes of its ledger entry, "
            f"and the limit is {MAX_HELD_BYTES:,}; include less"
        )


def _stamp(sk: str, item: Item, text: bytes, amounts: Amounts | None = None) -> Stamp:
    # `text`, its JSON, is longer than the stored form and has a brace a level: small rows need no walk.
    around = ROW_OVERHEAD + len(sk.encode())
    size = len(text) + around
    if size > 1024:
        size = item_size(item) + len(item) + around
    if size > MAX_ROW_BYTES:
        raise _Unstorable(
            f"its row would be {size:,} bytes, and the limit is {MAX_ROW_BYTES:,}; include less"
        )
    if text.count(b"{") > MAX_NESTING and nesting({"M": item}) > MAX_NESTING:
        raise _Unstorable(f"its row would nest deeper than {MAX_NESTING} levels; include less")
    return Stamp(sk, keys.digest(text), ceil(size / 1024), amounts)


def _partition_texts(field: PartitionField, scope: Item) -> Collection[str]:
    """The distinct, non-empty texts of a partition value."""
    if (value := lookup(scope, field.by)) is None:
        return ()
    if "S" in value and not field.kind:
        return (value["S"],) if value["S"] else ()
    texts = set()
    for element in [value] if (found := elements(value)) is None else found:
        if "NULL" in element:
            continue
        if (text := as_text(element)) is None:
            raise _Unstorable(f"partition field {field.by} holds a map or a nested list")
        texts.add(fold(text) if field.kind else text)
    return texts - {""}
