"""From an image to its *scopes*: the fields that a row is made from, after `parse`, `let` and `each`.

An image has one scope or, under `each`, one for each element.
"""

from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import NamedTuple

from sortview.definitions.evaluator import Evaluate, Test, compile_test, compile_value
from sortview.definitions.fields import attributes_behind, lookup
from sortview.definitions.model import Condition, Definition
from sortview.definitions.operators import members, present
from sortview.definitions.parser import parse
from sortview.definitions.syntax import Apply, Compare, Constant, Field, Node, fields_of, spell
from sortview.definitions.templates import Template
from sortview.values import Item, Value, as_text, from_python

MAX_ELEMENTS = 2_000


class TooManyElements(Exception):
    pass


class Binding(NamedTuple):
    name: str
    evaluate: Evaluate


@dataclass(frozen=True, eq=False)
class Clause:
    """One part of `where`. All must hold."""

    label: str
    node: Node
    holds: Test


class Parsing:
    """The templates for one attribute."""

    def __init__(self, attribute: str, texts: list[str]) -> None:
        self.attribute = attribute
        self.templates = [Template(text) for text in texts]

    def text_in(self, item: Item) -> str | None:
        value = lookup(item, self.attribute)
        return as_text(value) if value else None

    def fields(self, item: Item) -> Item | None:
        """What the first template that matches takes from the item."""
        if (text := self.text_in(item)) is not None:
            for template in self.templates:
                if (found := template.match(text)) is not None:
                    return {name: {"S": part} for name, part in found.items()}
        return None


class Scopes:
    def __init__(self, definition: Definition) -> None:
        self.parsings = [Parsing(attribute, texts) for attribute, texts in definition.parse.items()]
        self.clauses = _clauses(definition)
        trees = {name: parse(text) for name, text in (definition.let | definition.each).items()}
        self.trees = [*trees.values(), *(clause.node for clause in self.clauses)]
        self.per_element = set(definition.each)
        """The names whose values depend on the element."""
        self._each: Binding | None = None
        self._once: list[Binding] = []
        self._repeated: list[Binding] = []
        uses = definition.dependencies()
        for name in TopologicalSorter(uses).static_order():
            binding = Binding(name, compile_value(trees[name]))
            if name in definition.each:
                self._each = binding
            elif uses[name] & self.per_element:
                self.per_element.add(name)
                self._repeated.append(binding)
            else:
                self._once.append(binding)
        named = [*definition.parse, *(field for tree in self.trees for field in fields_of(tree))]
        named += [*(field.by for field in definition.partition), *definition.copied]
        self.fields = list(dict.fromkeys(named))
        """Every field that the definition names."""
        self.attributes = {attribute for field in self.fields for attribute in attributes_behind(field)}

    def parsed(self, image: Item) -> Item | Parsing:
        """The image with its parsed fields, or else the templates that it does not match."""
        fields = image
        for parsing in self.parsings:
            if (found := parsing.fields(image)) is None:
                return parsing
            fields = fields | found
        return fields

    def of(self, fields: Item) -> list[Item]:
        """The scopes of a parsed image. Raises TooManyElements."""
        if self._once:
            fields = _bound(fields.copy(), self._once)
        if self._each is None:
            return [fields]
        elements = members(self._each.evaluate(fields))
        if len(elements) > MAX_ELEMENTS:
            raise TooManyElements(f"each gives {len(elements):,} elements, and the limit is {MAX_ELEMENTS:,}")
        return [
            _bound(fields | {self._each.name: each}, self._repeated) for each in elements if present(each)
        ]

    def failing(self, scope: Item) -> Clause | None:
        for clause in self.clauses:
            if not clause.holds(scope):
                return clause
        return None


def _bound(scope: Item, bindings: list[Binding]) -> Item:
    for binding in bindings:
        if (value := binding.evaluate(scope)) is None:
            scope.pop(binding.name, None)
        else:
            scope[binding.name] = value
    return scope


def _clauses(definition: Definition) -> list[Clause]:
    if isinstance(definition.where, str):
        tree = parse(definition.where)
        nodes = tree.operands if isinstance(tree, Apply) and tree.operator == "and" else [tree]
        return [Clause(spell(node), node, compile_test(node)) for node in nodes]
    texts = definition.parsed.keys() - definition.let.keys()
    return [
        Clause(field, node, compile_test(node))
        for field, condition in definition.where.items()
        for node in _condition_trees(Field(field), condition, field in texts)
    ]


def _condition_trees(field: Field, condition: Condition, is_text: bool) -> list[Node]:
    def one_of(scalars: list[object]) -> Node:
        values: list[Value] = [from_python(scalar) for scalar in scalars]
        if is_text:
            values = [{"S": as_text(value)} for value in values]
        return Compare((field, Constant({"L": values})), ("one of",))

    trees = []
    if condition.any_of:
        trees.append(one_of(condition.any_of))
    if condition.none_of:
        trees.append(Apply("not", (one_of(condition.none_of),)))
    if condition.exists is not None:
        trees.append(Compare((field, Constant(None)), ("is not" if condition.exists else "is",)))
    if condition.prefix is not None:
        trees.append(Compare((field, Constant({"S": condition.prefix})), ("prefixed",)))
    return trees
