"""What the operators and functions of an expression do. Missing and NULL are None, and nothing raises."""

import operator
from collections.abc import Callable, Sequence
from decimal import Context, Decimal
from typing import Any, NamedTuple

from sortview.definitions import times
from sortview.values import SET_MEMBER, WIDE, Value, as_text, elements, item_size, nesting, number

Maybe = Value | None

TRUE: Value = {"BOOL": True}
FALSE: Value = {"BOOL": False}
NULL: Value = {"NULL": True}
MAX_COMPUTED_BYTES = 400 * 1024  # As an item. Without it, each `let` could double the one before.
MAX_COMPUTED_NESTING = 32

_ARITHMETIC = Context(prec=38, traps=[])


def truthy(value: Maybe) -> bool:
    if value is None:
        return False
    ((kind, body),) = value.items()
    return bool(body != "0" if kind == "N" else body)


def present(value: Maybe) -> Maybe:
    return None if value is None or "NULL" in value else value


def members(value: Maybe) -> list[Value]:
    """What a loop over the value would give: a map's keys, or a lone value by itself."""
    if value is None:
        return []
    if "M" in value:
        return [{"S": name} for name in sorted(value["M"])]
    found = elements(value)
    return [value] if found is None else found


def blurred(value: Maybe) -> Maybe:
    """The value with its type taken loosely, so that "7" is 7, and false and "false" are 0."""
    if value is None:
        return None
    if (found := elements(value)) is not None:
        return {"L": [blurred(element) for element in found]}
    text = as_text(value) or ""
    exact = {"true": "1", "false": "0"}.get(text.lower()) or number(text)
    return {"N": exact} if exact and "B" not in value else value


def listed(*values: Maybe) -> Maybe:
    return _bounded({"L": [value or NULL for value in values]})


def _bounded(value: Value) -> Maybe:
    fits = item_size({"": value}) <= MAX_COMPUTED_BYTES and nesting(value) <= MAX_COMPUTED_NESTING
    return value if fits else None


def _number(amount: Decimal) -> Maybe:
    exact = number(str(_ARITHMETIC.plus(amount)))
    return {"N": exact} if exact else None


def floor_divide(a: Decimal, b: Decimal) -> Decimal:
    """Decimal's own division rounds towards zero."""
    whole, rest = WIDE.divmod(a, b)
    return WIDE.subtract(whole, 1) if rest and rest.is_signed() != b.is_signed() else whole


def _modulo(a: Decimal, b: Decimal) -> Decimal:
    return WIDE.subtract(a, WIDE.multiply(floor_divide(a, b), b))


def _arithmetic(calculate: Callable[[Decimal, Decimal], Decimal]) -> Callable[[Maybe, Maybe], Maybe]:
    def apply(a: Maybe, b: Maybe) -> Maybe:
        if a and b and "N" in a and "N" in b:
            return _number(calculate(Decimal(a["N"]), Decimal(b["N"])))
        return None

    return apply


_sum = _arithmetic(WIDE.add)


def _add(a: Maybe, b: Maybe) -> Maybe:
    for kind in ("S", "L", "B"):
        if a and b and kind in a and kind in b:
            return _bounded({kind: a[kind] + b[kind]})
    return _sum(a, b)


def _negate(value: Maybe) -> Maybe:
    return _number(Decimal(value["N"]).copy_negate()) if value and "N" in value else None


def _index(container: Maybe, at: Maybe) -> Maybe:
    if not container or not at:
        return None
    if "M" in container:
        return present(container["M"].get(at["S"])) if "S" in at else None
    sequence = container.get("L") or container.get("S")
    if not sequence or "." in at.get("N", ".") or not -len(sequence) <= int(at["N"]) < len(sequence):
        return None
    found = sequence[int(at["N"])]
    return {"S": found} if "S" in container else present(found)


def _ordering(holds: Callable[[Any, Any], bool]) -> Callable[[Maybe, Maybe], bool]:
    def compare(a: Maybe, b: Maybe) -> bool:
        if not a or not b:
            return False
        ((kind, body),) = a.items()
        if kind not in b:
            return False
        if kind == "N":
            return holds(Decimal(body), Decimal(b["N"]))
        if kind == "L":
            differing = next(((x, y) for x, y in zip(body, b["L"], strict=False) if x != y), None)
            return compare(*differing) if differing else holds(len(body), len(b["L"]))
        if kind in SET_MEMBER:
            return holds(set(body), set(b[kind]))
        return kind in ("S", "B", "BOOL") and holds(body, b[kind])

    return compare


def _within(value: Maybe, container: Maybe) -> bool:
    if not container:
        return False
    ((kind, body),) = container.items()
    if kind == "L":
        return (value or NULL) in body
    member = "S" if kind in ("S", "M") else SET_MEMBER.get(kind)
    return value is not None and member in value and value[member] in body


def _one_of(value: Maybe, choices: Maybe) -> bool:
    """The table form of `where`: a list or set matches by any of its elements."""
    if not value or not choices:
        return False
    if "S" in value or (found := elements(value)) is None:
        return value in choices["L"]
    return any(element in choices["L"] for element in found)


def _prefixed(value: Maybe, prefix: Maybe) -> bool:
    candidates = (elements(value) or [value]) if value else []
    return any(_starts_with(candidate, prefix) is TRUE for candidate in candidates)


COMPARISONS: dict[str, Callable[[Maybe, Maybe], bool]] = {
    # Values are canonical, so equal ones are equal as they are stored.
    "==": operator.eq,
    "!=": operator.ne,
    "is": operator.eq,
    "is not": operator.ne,
    "<": _ordering(operator.lt),
    "<=": _ordering(operator.le),
    ">": _ordering(operator.gt),
    ">=": _ordering(operator.ge),
    "in": _within,
    "not in": lambda value, container: not _within(value, container),
    "one of": _one_of,
    "prefixed": _prefixed,
}
OPERATORS: dict[str, Callable[..., Maybe]] = {
    "+": _add,
    "-": _arithmetic(WIDE.subtract),
    "*": _arithmetic(WIDE.multiply),
    "/": _arithmetic(_ARITHMETIC.divide),
    "//": _arithmetic(floor_divide),
    "%": _arithmetic(_modulo),
    "negate": _negate,
    "index": _index,
    "list": listed,
}


def _length(value: Maybe) -> Maybe:
    if not value or "N" in value or "BOOL" in value:
        return None
    (body,) = value.values()
    return {"N": str(len(body))}


def _lower(value: Maybe) -> Maybe:
    return {"S": value["S"].lower()} if value and "S" in value else None


def _starts_with(value: Maybe, prefix: Maybe) -> Maybe:
    if value and prefix and "S" in value and "S" in prefix:
        return TRUE if value["S"].startswith(prefix["S"]) else FALSE
    return None


def _split(value: Maybe, *separator: Maybe) -> Maybe:
    if not value or "S" not in value or not all(each and each.get("S") for each in separator):
        return None
    pieces = value["S"].split(*(each["S"] for each in separator if each))
    return {"L": [{"S": piece} for piece in pieces]}


def _extreme(sign: str) -> Callable[..., Maybe]:
    beats, ties = COMPARISONS[sign], COMPARISONS["<="]

    def choose(first: Maybe, *others: Maybe) -> Maybe:
        candidates: Sequence[Maybe] = [first, *others] if others else (elements(first or NULL) or [])
        best = next(iter(candidates), None)
        for candidate in candidates:
            if not (ties(candidate, best) or ties(best, candidate)):  # They have no order.
                return None
            if beats(candidate, best):
                best = candidate
        return best

    return choose


def as_number(value: Maybe) -> Maybe:
    if not value or "N" in value:
        return value
    exact = str(int(value["BOOL"])) if "BOOL" in value else number(value.get("S", ""))
    return {"N": exact} if exact else None


def _text(value: Maybe) -> Maybe:
    text = as_text(value) if value else None
    return None if text is None else {"S": text}


def _time(value: Maybe) -> Maybe:
    moment = times.instant(value) if value else None
    return {"N": f"{times.epoch_seconds(moment).normalize(WIDE):f}"} if moment else None


def _period(name: str) -> Callable[[Maybe], Maybe]:
    def of(value: Maybe) -> Maybe:
        moment = times.instant(value) if value else None
        return {"S": moment[: times.PERIODS[name]]} if moment else None

    return of


class Function(NamedTuple):
    apply: Callable[..., Maybe]
    example: str
    arguments: range = range(1, 2)


FUNCTIONS = {
    "len": Function(_length, "len(tags)"),
    "lower": Function(_lower, "lower(title)"),
    "starts_with": Function(_starts_with, "starts_with(SK, 'ORDER#')", range(2, 3)),
    "split": Function(_split, "split(tags, ',')", range(1, 3)),
    "min": Function(_extreme("<"), "min(a, b)", range(1, 100)),
    "max": Function(_extreme(">"), "max(a, b)", range(1, 100)),
    "number": Function(as_number, "number(price)"),
    "text": Function(_text, "text(id)"),
    "time": Function(_time, "time(createdAt)"),
    "day": Function(_period("day"), "day(createdAt)"),
    "month": Function(_period("month"), "month(createdAt)"),
}
