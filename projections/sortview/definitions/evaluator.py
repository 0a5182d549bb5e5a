"""The one evaluator: the tree of an expression, compiled to closures over wire values."""

from collections.abc import Callable
from itertools import pairwise

from sortview.definitions.fields import lookup
from sortview.definitions.operators import (
    COMPARISONS,
    FALSE,
    FUNCTIONS,
    OPERATORS,
    TRUE,
    Maybe,
    blurred,
    truthy,
)
from sortview.definitions.syntax import Apply, Compare, Constant, Field, Node, fields_of
from sortview.values import Item

Evaluate = Callable[[Item], Maybe]
Test = Callable[[Item], bool]


def compile_value(node: Node, loose: bool = False) -> Evaluate:
    """`loose` compares without regard to type, to show whether a condition fails by type alone."""
    match node:
        case Constant(value):
            return lambda fields: value
        case Field(path):
            return lambda fields: lookup(fields, path)
        case Compare() | Apply("not"):
            holds = compile_test(node, loose)
            return lambda fields: TRUE if holds(fields) else FALSE
        case Apply("if", (test, then, otherwise)):
            chooses, yes, no = compile_test(test, loose), compile_value(then), compile_value(otherwise)
            return lambda fields: yes(fields) if chooses(fields) else no(fields)
        case Apply("and" | "or" as word, operands):
            return _first_deciding([compile_value(each, loose) for each in operands], word == "or")
    evaluate = _application(node)
    return evaluate if fields_of(node) else compile_value(Constant(evaluate({})))


def compile_test(node: Node, loose: bool = False) -> Test:
    match node:
        case Compare(operands, signs):
            sides = pairwise(_operand(each, loose) for each in operands)
            links = [_link(sign, *pair) for sign, pair in zip(signs, sides, strict=True)]
            return links[0] if len(links) == 1 else lambda fields: all(link(fields) for link in links)
        case Apply("not", (operand,)):
            holds = compile_test(operand, loose)
            return lambda fields: not holds(fields)
    evaluate = _operand(node, loose)
    return lambda fields: truthy(evaluate(fields))


def _operand(node: Node, loose: bool) -> Evaluate:
    evaluate = compile_value(node, loose)
    return (lambda fields: blurred(evaluate(fields))) if loose else evaluate


def _link(sign: str, left: Evaluate, right: Evaluate) -> Test:
    holds = COMPARISONS[sign]
    return lambda fields: holds(left(fields), right(fields))


def _first_deciding(operands: list[Evaluate], decides: bool) -> Evaluate:
    def evaluate(fields: Item) -> Maybe:
        value = None
        for operand in operands:
            if truthy(value := operand(fields)) == decides:
                break
        return value

    return evaluate


def _application(node: Apply) -> Evaluate:
    apply = OPERATORS.get(node.operator) or FUNCTIONS[node.operator].apply
    operands = [compile_value(each) for each in node.operands]
    if len(operands) == 1:
        (only,) = operands
        return lambda fields: apply(only(fields))
    return lambda fields: apply(*[operand(fields) for operand in operands])
