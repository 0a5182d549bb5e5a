"""The tree of an expression, and its one spelling.

The spelling is stored in the catalog, where any change means a rebuild. So it is ours, not `ast.unparse`'s.
"""

import json
import keyword
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from sortview.values import Value, as_text

CONSTANTS: dict[str, Value] = {"true": {"BOOL": True}, "false": {"BOOL": False}}


@dataclass(frozen=True)
class Constant:
    value: Value | None


@dataclass(frozen=True)
class Field:
    path: str


@dataclass(frozen=True)
class Apply:
    """An operator or a function. The operands of `if` are the test and then its two results."""

    operator: str
    operands: tuple["Node", ...]


@dataclass(frozen=True)
class Compare:
    """A chain, as in `0 < a <= 5`."""

    operands: tuple["Node", ...]
    signs: tuple[str, ...]


Node = Constant | Field | Apply | Compare

_COMPARES, _ATOM = 4, 8
_BINDING = {
    "if": 0,
    "or": 1,
    "and": 2,
    "not": 3,
    "+": 5,
    "-": 5,
    "*": 6,
    "/": 6,
    "//": 6,
    "%": 6,
    "negate": 7,
}


def walk(node: Node) -> Iterator[Node]:
    yield node
    if isinstance(node, Apply | Compare):
        for operand in node.operands:
            yield from walk(operand)


def fields_of(node: Node) -> list[str]:
    return list(dict.fromkeys(each.path for each in walk(node) if isinstance(each, Field)))


def spell(node: Node, within: int = 0) -> str:
    """`within` is how tightly the surrounding operator binds."""
    if isinstance(node, Constant):
        return _constant(node.value)
    if isinstance(node, Field):
        return node.path if all(map(_is_name, node.path.split("."))) else f"attr({_quoted(node.path)})"
    if isinstance(node, Compare):
        first, *others = (spell(operand, _COMPARES + 1) for operand in node.operands)
        binding = _COMPARES
        text = first + "".join(f" {sign} {other}" for sign, other in zip(node.signs, others, strict=True))
    else:
        binding = _BINDING.get(node.operator, _ATOM)
        text = _application(node, binding)
    return f"({text})" if binding < within else text


def _application(node: Apply, binding: int) -> str:
    match node.operator, node.operands:
        case "if", (test, then, otherwise):
            return f"{spell(then, 1)} if {spell(test, 1)} else {spell(otherwise)}"
        case "not" | "negate", (operand,):
            return ("not " if node.operator == "not" else "-") + spell(operand, binding)
        case "index", (container, at):
            return f"{spell(container, _ATOM)}[{spell(at)}]"
        case "list", operands:
            return f"[{', '.join(map(spell, operands))}]"
        case "and" | "or", operands:
            return f" {node.operator} ".join(spell(operand, binding + 1) for operand in operands)
        case sign, (left, right) if sign in _BINDING:
            return f"{spell(left, binding)} {sign} {spell(right, binding + 1)}"
    return f"{node.operator}({', '.join(map(spell, node.operands))})"


def _constant(value: Value | None) -> str:
    if value is None:
        return "None"
    return _quoted(value["S"]) if "S" in value else str(as_text(value))


def _quoted(text: str) -> str:
    inner = json.dumps(text, ensure_ascii=False)[1:-1]
    return f'"{inner}"' if "'" in text or '"' in text else f"'{inner}'"


def _is_name(text: str) -> bool:
    reserved = keyword.iskeyword(text) or text in CONSTANTS or text.lower() == "null"
    return text.isidentifier() and not reserved and unicodedata.is_normalized("NFKC", text)
