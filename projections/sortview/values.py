"""DynamoDB attribute values, kept in wire form: {"S": "open"}, {"N": "7"}, {"B": b"..."}.

`read_item` is the one way in. What it returns is canonical, so equal values compare and hash equal
whether they came from Lambda, from boto3 or from a typed file.
"""

import json
import re
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Mapping, Set
from datetime import date
from decimal import Context, Decimal, DecimalException, Inexact, InvalidOperation
from typing import Any

import orjson

Value = dict[str, Any]
Item = dict[str, Value]

SET_MEMBER = {"SS": "S", "NS": "N", "BS": "B"}
MAX_READ_DEPTH = 64  # Twice what DynamoDB stores; it only has to keep recursion bounded.

# Python's default context rounds to 28 digits; DynamoDB keeps 38.
_EXACT = Context(prec=38, traps=[Inexact, InvalidOperation])
WIDE = Context(prec=300, traps=[])
"""Wide enough to add, subtract or floor any two of DynamoDB's numbers exactly."""
_NUMERAL = re.compile(r"[+-]?(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d{1,4})?", re.ASCII)


def number(text: str) -> str | None:
    """The one spelling of a number ("1.50E2" is "150"), or None if DynamoDB could not hold it."""
    if text.isdigit() and text.isascii() and (text[0] != "0" or text == "0") and len(text) <= 38:
        return text
    if not _NUMERAL.fullmatch(text):
        return None
    try:
        exact = Decimal(text).normalize(_EXACT)
    except DecimalException:
        return None
    if not exact:
        return "0"
    return f"{exact:f}" if -130 <= exact.adjusted() <= 125 else None


def read_item(raw: object, only: Iterable[str] | None = None, depth: int = 1) -> Item:
    """An item, or `only` some attributes, checked and canonical. Raises ValueError, naming no contents."""
    if not isinstance(raw, dict):
        raise ValueError("expected a map of attributes")
    item = {}
    for name in raw if only is None else only:
        if name not in raw:
            continue
        value = raw[name]
        if type(value) is dict and len(value) == 1 and name.isascii():
            # Most attributes are plain text, whole numbers or flags, and are canonical as they stand.
            if type(text := value.get("S")) is str:
                canonical = text.isascii()
            elif type(text := value.get("N")) is str:
                canonical = number(text) is text
            else:
                canonical = type(value.get("BOOL")) is bool
            if canonical:
                item[name] = value
                continue
        try:
            item[_read_text(name)] = _read_value(value, depth)
        except ValueError as error:
            raise ValueError(f"attribute {name!r}: {error}" if depth == 1 else error) from None
    return item


def _read_value(value: object, depth: int) -> Value:
    if not isinstance(value, dict) or len(value) != 1:
        raise ValueError('expected a typed value, such as {"S": "text"} or {"N": "7"}')
    ((kind, body),) = value.items()
    if read := _SCALARS.get(kind):
        return {kind: read(body)}
    if depth > MAX_READ_DEPTH:
        raise ValueError(f"nested more than {MAX_READ_DEPTH} levels deep; DynamoDB allows 32")
    if kind == "M":
        return {"M": read_item(body, None, depth + 1)}
    if kind != "L" and kind not in SET_MEMBER:
        raise ValueError('unknown type; use S, N, B, BOOL, NULL, M, L, SS, NS or BS, as in {"S": "text"}')
    if not isinstance(body, list):
        raise ValueError(f"{kind} must hold an array")
    if kind == "L":
        return {"L": [_read_value(element, depth + 1) for element in body]}
    members = set(map(_SCALARS[SET_MEMBER[kind]], body))
    # Typed events hold empty sets, which DynamoDB would refuse to store.
    return {kind: sorted(members, key=Decimal if kind == "NS" else None)} if members else {"L": []}


def _read_text(body: object) -> str:
    if not isinstance(body, str):
        raise ValueError("S must hold text in quotes")
    try:
        body.encode()
    except UnicodeEncodeError:
        raise ValueError("text holds half of a surrogate pair, which UTF-8 cannot store") from None
    return body


def _read_number(body: object) -> str:
    if (text := number(str(body))) is None:
        raise ValueError("N must hold a number of at most 38 digits, between 1E-130 and 1E+126 in size")
    return text


def _read_binary(body: Any) -> bytes:
    # Lambda and files give base64 text; boto3 gives bytes, and would encode text a second time.
    try:
        return body if isinstance(body, bytes) else b64decode(body, validate=True)
    except (TypeError, ValueError):
        raise ValueError("B must hold base64 text") from None


def _read_flag(body: object) -> bool:
    if not isinstance(body, bool):
        raise ValueError("BOOL and NULL must hold true or false, without quotes")
    return body


_SCALARS: dict[str, Callable[[Any], Any]] = {
    "S": _read_text,
    "N": _read_number,
    "B": _read_binary,
    "BOOL": _read_flag,
    "NULL": _read_flag,
}


def from_python(scalar: object) -> Value:
    """A Python scalar as a canonical value. Raises ValueError for anything else."""
    match scalar:
        case bool():
            return {"BOOL": scalar}
        case str():
            return {"S": _read_text(scalar)}
        case int() | float() | Decimal():
            return {"N": _read_number(scalar)}
        case date():
            return {"S": scalar.isoformat()}
    if hasattr(scalar, "__bytes__"):
        return {"B": bytes(scalar)}
    raise ValueError(f"expected text, a number, bytes, a boolean or a time, not {type(scalar).__name__}")


def from_plain(data: object, depth: int = 1) -> Value:
    """Anything that boto3's resource or plain JSON gives, as a canonical value. Raises ValueError."""
    if depth > MAX_READ_DEPTH:
        raise ValueError(f"nested more than {MAX_READ_DEPTH} levels deep; DynamoDB allows 32")
    if data is None:
        return {"NULL": True}
    if isinstance(data, Mapping):
        return {"M": {_read_text(name): from_plain(inner, depth + 1) for name, inner in data.items()}}
    if isinstance(data, list | tuple):
        return {"L": [from_plain(element, depth + 1) for element in data]}
    if not isinstance(data, Set):
        return from_python(data)
    members = [from_python(member) for member in data]
    for kind, member_kind in SET_MEMBER.items():
        if members and all(member_kind in member for member in members):
            return _read_value({kind: [member[member_kind] for member in members]}, depth)
    raise ValueError("a set must hold one or more values, all text, all numbers or all bytes")


def elements(value: Value) -> list[Value] | None:
    """What a list or set holds. None for anything else."""
    ((kind, body),) = value.items()
    if kind in SET_MEMBER:
        return [{SET_MEMBER[kind]: member} for member in body]
    return body if kind == "L" else None


def as_text(value: Value) -> str | None:
    """A scalar as text, which is how partitions and ranks compare. None for anything else."""
    if "S" in value:
        return value["S"]  # type: ignore[no-any-return]
    if "N" in value:
        return value["N"]  # type: ignore[no-any-return]
    if "B" in value:
        return b64encode(value["B"]).decode()
    if "BOOL" in value:
        return "true" if value["BOOL"] else "false"
    return None


def plain(value: Value) -> Any:
    """A value without its type tags, ready for `to_json`. Sets become sorted arrays."""
    ((kind, body),) = value.items()
    if kind == "S":
        return body
    if kind == "N":
        return Decimal(body)
    if kind == "M":
        return {name: plain(inner) for name, inner in body.items()}
    if kind == "L":
        return [plain(element) for element in body]
    if kind == "NS":
        return [Decimal(member) for member in body]
    return None if kind == "NULL" else body


def to_json(data: object, *, sort_keys: bool = False) -> bytes:
    """Compact JSON, with every digit of a Decimal and with bytes as base64."""
    return orjson.dumps(data, _spell, orjson.OPT_SORT_KEYS if sort_keys else 0)


def visible_json(data: object) -> str:
    """JSON for people and logs: invisible and direction-changing characters are written as escapes."""
    text = to_json(data).decode()
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else json.dumps(each)[1:-1] for each in text)


def _spell(data: object) -> object:
    if isinstance(data, bytes):
        return b64encode(data).decode()
    if isinstance(data, Decimal):
        return orjson.Fragment(f"{data:f}")
    if isinstance(data, tuple):
        return list(data)
    raise TypeError(type(data).__name__)


def item_size(item: Item) -> int:
    """The bytes that DynamoDB counts against its limits and bills for."""
    return sum(len(name.encode()) + _size(value) for name, value in item.items())


def _size(value: Value) -> int:
    ((kind, body),) = value.items()
    if kind == "S":
        return len(body.encode())
    if kind == "N":
        # Digits are stored in pairs aligned on the point, so a fraction can need one pair more.
        digits = body.replace(".", "").strip("-0")
        return (len(digits) + 1) // 2 + 1 + body.startswith("-") + ("." in body)  # type: ignore[no-any-return]
    if kind == "B":
        return len(body)
    if kind == "M":
        return 3 + len(body) + item_size(body)
    if kind == "L":
        return 3 + len(body) + sum(map(_size, body))
    if kind in SET_MEMBER:
        return sum(_size({SET_MEMBER[kind]: member}) for member in body)
    return 1


def nesting(value: Value) -> int:
    """How many levels a value spans; a scalar is one."""
    inner = value["M"].values() if "M" in value else value.get("L", ())
    return 1 + max(map(nesting, inner), default=0)


def spell_key(key: Item) -> str:
    return " ".join(f"{name}={as_text(value)}" for name, value in key.items())
