"""Looking at each item for signs that a definition does not mean what its author thinks."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from difflib import get_close_matches

from sortview.definitions.evaluator import compile_test, compile_value
from sortview.definitions.fields import lookup
from sortview.definitions.operators import blurred
from sortview.definitions.scopes import Clause, Parsing, TooManyElements
from sortview.definitions.syntax import Apply, Compare, Constant, Field, Node, walk
from sortview.stored import keys
from sortview.stored.layout import Column
from sortview.stored.projection import Projection
from sortview.stored.rows import Listed, Placement, Rejected
from sortview.values import Item, as_text, elements, spell_key
from sortview_processor.builds.fit import Fit, Kind, Sighting, Topic

REMEMBERED = 2_000  # Attribute names, and heads of values that were cut.
_KEY_CHARACTERS = 200
_NUMERAL = re.compile(r":([1-9]\d*|0)(\.\d+)?", re.ASCII)
_CONVERSIONS = ("time", "day", "month", "number")


class Examiner:
    def __init__(self, projection: Projection) -> None:
        self._projection = projection
        self._scopes = scopes = projection.scopes
        self._columns = projection.layout.columns
        definition = projection.definition
        self._fit = Fit()
        self._unseen = set(scopes.fields) - definition.parsed.keys() | definition.parse.keys()
        self._names: set[str] = set()
        self._loose = {
            clause: compile_test(clause.node, True) for clause in scopes.clauses if _hangs_on_type(clause)
        }
        converted = [node for tree in scopes.trees for node in walk(tree) if _converts_a_field(node)]
        if definition.expires and definition.expires not in (column.name for column in self._columns):
            converted.append(Apply("time", (Field(definition.expires),)))
        self._conversions = {
            field.path: compile_value(node)
            for node in converted
            for field in walk(node)
            if isinstance(field, Field)
        }
        self._shapes: dict[str, Sighting] = {}  # By the first character of each sort part.
        self._maybe_numerals = {
            index for index, field in enumerate(definition.sort) if not field.kind and not field.rank
        }
        self._heads: dict[str, str] = {}

    def add(self, key: Item, image: Item, placement: Placement) -> None:
        if isinstance(placement, Listed):
            self._fit.listed += 1
            for field in placement.unreadable:
                self._see("unreadable", field, key)
            self._look_at_keys(key, placement)
        elif isinstance(placement, Rejected):
            self._fit.left_out["rejected"] += 1
            self._see(
                "rejected", re.sub(r"\d[\d,]*\d(?= (bytes|rows|elements))", "too many", placement.reason), key
            )
        else:
            self._fit.left_out[placement.reason] += 1
        for parsing in self._scopes.parsings:
            self._look_at_templates(key, image, parsing)
        if self._unseen or self._loose or self._conversions:
            self._look_at_fields(key, image)

    def add_names(self, names: Iterable[str]) -> None:
        """An item's attribute names, as `add` may be given only the attributes that the definition uses."""
        if self._unseen and not self._names.issuperset(names):
            for name in set(names) - self._names:
                self._consider(name)

    def add_doubled(self, live: Collection[Item], counted: int = 0) -> None:
        """The keys of an entity that has several, of which so many were added before."""
        self._see(
            "doubled",
            "identity",
            next(iter(live)),
            wider_identity(self._projection, live),
            len(live) - counted,
        )

    def fit(self) -> Fit:
        found = self._fit + Fit()
        for shape, sighting in self._shapes.items():
            for column, first in zip(self._columns, shape, strict=True):
                for topic in _topics(column, first):
                    found.see(topic, sighting.key, sighting.count)
        for field in self._unseen:
            for name in get_close_matches(field, sorted(self._names - self._scopes.attributes), 1, 0.75):
                found.see(Topic("like", field, name), "")
        return found

    def _see(self, kind: Kind, subject: str, key: Item, variant: str = "", count: int = 1) -> None:
        if sighting := self._fit.sightings.get(topic := Topic(kind, subject, variant)):
            sighting.count += count
        else:
            self._fit.see(topic, spell_key(key)[:_KEY_CHARACTERS], count)

    def _look_at_keys(self, key: Item, placement: Listed) -> None:
        fields = len(self._columns)
        for sk, row in {row.stamp.sk: row for row in placement.rows.values()}.items():
            parts = sk.split(keys.SEPARATOR, fields)[:fields]
            if sighting := self._shapes.get(shape := "".join([_class_of(part) for part in parts])):
                sighting.count += 1
            else:
                self._shapes[shape] = Sighting(1, spell_key(key)[:_KEY_CHARACTERS])
            for index in [index for index in self._maybe_numerals if shape[index] in ":C"]:
                self._look_at_text(key, index, row.item)
            if max(map(len, parts)) > 60:
                self._look_for_cuts(key, parts, row.item)

    def _look_at_text(self, key: Item, index: int, item: Item) -> None:
        name = self._columns[index].name
        if found := _NUMERAL.fullmatch(":" + (lookup(item, name) or {}).get("S", "")):
            self._see("numeral", name, key, str(min(len(found[1]), 40)))
        else:
            self._see("wordy", name, key)
            self._maybe_numerals.discard(index)

    def _look_for_cuts(self, key: Item, parts: list[str], item: Item) -> None:
        for index, (column, part) in enumerate(zip(self._columns, parts, strict=True)):
            if (head := keys.head_of(part)) and part != column.whole_part(item):
                place = keys.digest(keys.SEPARATOR.join([*parts[:index], head]).encode())
                if len(self._heads) < REMEMBERED:
                    self._heads.setdefault(place, part[len(head) :])
                if not part.endswith(self._heads.get(place, "")):
                    self._see("cut", column.name, key)

    def _look_at_templates(self, key: Item, image: Item, parsing: Parsing) -> None:
        if (text := parsing.text_in(image)) is None:
            return
        for template in parsing.templates:
            if (parsed := template.match(text)) is None:
                continue
            if template.matches_two_ways(text):
                self._see("ambiguous", parsing.attribute, key, template.text)
            for name in parsed.keys() & image.keys() - {parsing.attribute}:
                if (value := lookup(image, name)) and as_text(value) != parsed[name]:
                    self._see("hidden", name, key)
            return
        if begun := [each for each in parsing.templates if each.opening and text.startswith(each.opening)]:
            self._see("unmatched", parsing.attribute, key, begun[0].text)

    def _look_at_fields(self, key: Item, image: Item) -> None:
        fields, scopes = self._scopes.parsed(image), []
        if not isinstance(fields, Parsing):
            with suppress(TooManyElements):
                scopes = self._scopes.of(fields)
        if self._unseen:
            self.add_names(image)
            for field in sorted(self._unseen):
                self._look_for(field, key, scopes or [image])
        for field, convert in self._conversions.items():
            if read := [convert(scope) is not None for scope in scopes if lookup(scope, field)]:
                self._see("readable" if all(read) else "unreadable", field, key)
        if self._loose and (clause := next(self._decided_by_type(scopes), None)):
            self._see("by type", clause.label, key)

    def _decided_by_type(self, scopes: list[Item]) -> Iterator[Clause]:
        for scope in scopes:
            for clause in self._scopes.clauses:
                holds = clause.holds(scope)
                if clause in self._loose and self._loose[clause](scope) != holds:
                    yield clause
                if not holds:
                    break

    def _look_for(self, field: str, key: Item, scopes: list[Item]) -> None:
        if any(lookup(scope, field) for scope in scopes):
            self._unseen.discard(field)
            self._fit.see(Topic("present", field), "")
            return
        path = field.split(".")
        for depth in range(1, len(path)):
            value = lookup(scopes[0], parent := ".".join(path[:depth])) or {"NULL": True}
            if elements(value):
                self._see("inside", field, key, parent)
            for name in value.get("M", ()):
                if (inner := f"{parent}.{name}") not in self._names:
                    self._consider(inner)

    def _consider(self, name: str) -> None:
        if len(self._names) < REMEMBERED:
            self._names.add(name)
        depth = name.count(".") + 1
        for field in self._unseen if name not in self._scopes.attributes else ():
            path = field.split(".")
            if (start := ".".join(path[:depth])) != name and _plainly(start) == _plainly(name):
                self._fit.see(Topic("near", field, ".".join([name, *path[depth:]])), "")


def wider_identity(projection: Projection, live: Collection[Item]) -> str:
    """The fields, in quotes, that tell these keys apart by what is not sorted on. Empty if none do."""
    definition = projection.definition
    fields = [projection.key_fields(key) or key for key in live]
    moving = {field.by for field in definition.sort} | definition.parse.keys()
    differing = [name for name, value in fields[0].items() if any(each.get(name) != value for each in fields)]
    more = [name for name in differing if name not in moving]
    return ", ".join(f'"{name}"' for name in [*more, *(definition.identity or ())]) if more else ""


def _plainly(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")


def _class_of(part: str) -> str:
    """A part's tag. Times and ranks, which have none, are 0."""
    return "0" if part[0].isdigit() else part[0]


def _topics(column: Column, tag: str) -> Iterator[Topic]:
    if tag != keys.MISSING:
        yield Topic("readable", column.name)
    if column.is_unranked(tag):
        yield Topic("unranked", column.name)
    elif column.by_stored_type and (stored := keys.type_of(tag)):
        yield Topic("typed", column.name, stored)


def _converts_a_field(node: Node) -> bool:
    return isinstance(node, Apply) and node.operator in _CONVERSIONS and isinstance(node.operands[0], Field)


def _hangs_on_type(clause: Clause) -> bool:
    """A comparison with words alone comes out the same whatever the stored type."""
    node = clause.node
    while isinstance(node, Apply) and node.operator == "not":
        (node,) = node.operands
    if not isinstance(node, Compare):
        return True
    constants = [each.value for each in walk(node) if isinstance(each, Constant)]
    values = [inner for each in constants if each for inner in elements(each) or [each]]
    return not constants or any("N" in (blurred(value) or ()) for value in values)
