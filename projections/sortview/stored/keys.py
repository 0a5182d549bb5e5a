"""Sort keys: text whose UTF-8 byte order is the listing's order.

A key is its *parts* joined by spaces. No part holds a space or anything below one, so a shorter part
sorts first, and fixing the leading parts fixes a prefix of the key. Stored keys must never change:
this file is pinned by golden tests and described in docs/table-format.md.
"""

import re
from base64 import urlsafe_b64encode
from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache
from hashlib import blake2b

from sortview.values import Item, Value

SEPARATOR = " "
MISSING = "~"  # Above every tag, so a missing value is last in either direction.
AFTER = "!"  # Above the separator, and below anything that could lengthen a part.
PARTITION_BYTES = 150
ENTITY_BYTES = 72

WHOLE = 1 << 30
"""Room for any value, uncut."""

# What is not above "!" becomes "!" and a character in the same order: a space is "!_".
_ESCAPES = {code: "!" + chr(code + 0x3F) for code in range(ord("!") + 1)}
_NEEDS_ESCAPE = re.compile("[\0-!]").search
_PLAIN = re.compile('["-~]*').fullmatch  # ASCII with nothing to escape.
_FLIP_DIGITS = str.maketrans("0123456789", "9876543210")
_FLIP_BYTES = bytes(range(255, -1, -1))
_DIGEST = re.compile(r"\.[\w-]{20}~?\Z", re.ASCII)
_BOOLEANS = {
    False: {False: "?0false", True: "?1true"},
    True: {True: "A0true", False: "A1false"},
}
_TYPES = {"#": "N", "D": "N", ":": "S", "C": "S", "=": "B", "B": "B", "?": "BOOL", "A": "BOOL"}


def digest(data: bytes) -> str:
    return urlsafe_b64encode(blake2b(data, digest_size=15).digest()).decode()


def escape(text: str) -> str:
    return text.translate(_ESCAPES) if _NEEDS_ESCAPE(text) else text


def _cut(text: str, limit: int) -> tuple[str, str]:
    """The head of a text and, if there is more, a digest of the whole.

    The head ends with the character that reaches the limit. No uncut text can then run past a head,
    so adding the digest keeps order and never collides with real text.
    """
    if len(text) <= limit and text.isascii():
        return text, ""
    data = text.encode()
    end = limit
    while end < len(data) and data[end] & 0xC0 == 0x80:
        end += 1
    return (text, "") if end >= len(data) else (data[:end].decode(), "." + digest(data))


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit and text.isascii() else "".join(_cut(text, limit))


def partition_key(texts: Iterable[str]) -> str:
    return clip(SEPARATOR.join(map(escape, texts)), PARTITION_BYTES)


def partition_texts(key: str, fields: int) -> list[str]:
    """Undo `partition_key`, as far as it was not cut."""
    return [_unescape(part) for part in key.split(SEPARATOR)] if fields else []


def _unescape(text: str) -> str:
    return re.sub("!([?-`])", lambda pair: chr(ord(pair[1]) - 0x3F), text)


@lru_cache(maxsize=1024)
def _number(text: str, descending: bool) -> str:
    """Sign (m, o, p), biased exponent, digits. Flipped digits are followed by the number, for reading."""
    if text == "0":
        return "o"
    negative = text[0] == "-"
    whole, _, fraction = (text[1:] if negative else text).partition(".")
    digits = (whole + fraction).lstrip("0")
    exponent = len(digits) - len(fraction) + 499
    body = f"{exponent}.{digits.rstrip('0')}"
    if negative == descending:
        return "p" + body
    return f"m{body.translate(_FLIP_DIGITS)}~{text if len(text) <= 40 else ''}"


def part(value: Value, descending: bool = False, room: int = WHOLE, cut_escaped: bool = True) -> str | None:
    """A scalar by its own type. The tags put numbers before text, binary and booleans.

    Text and binary are cut to about `room` bytes of key. Format 1 cut text before escaping it, at half that.
    """
    limit = room // 2
    text: str | None = value.get("S")
    if text is not None:
        if descending:
            head, rest = _cut(text, limit)
            return f"C{head.encode().translate(_FLIP_BYTES).hex()}{rest}~"
        if len(text) <= limit and _PLAIN(text):
            return ":" + text
        if cut_escaped:
            return ":" + clip(escape(text), room)
        head, rest = _cut(text, limit)
        return f":{escape(head)}{rest}"
    if "N" in value:
        return ("D" if descending else "#") + _number(value["N"], descending)
    if "B" in value:
        data = value["B"]
        rest = "." + digest(data) if len(data) > limit else ""
        if descending:
            return f"B{data[:limit].translate(_FLIP_BYTES).hex()}{rest}~"
        return f"={data[:limit].hex()}{rest}"
    if "BOOL" in value:
        return _BOOLEANS[descending][value["BOOL"]]
    return None


def time_part(instant: str, descending: bool) -> str:
    return f"{instant.translate(_FLIP_DIGITS)}~{instant[:19]}" if descending else instant


def instant_in(text: str, descending: bool) -> str:
    """Undo `time_part`."""
    return text.partition("~")[0].translate(_FLIP_DIGITS) if descending else text


def type_of(text: str) -> str | None:
    """The stored type that a part's tag stands for. None for a time, a rank or a missing value."""
    return _TYPES.get(text[:1])


def tag_of(stored_type: str, descending: bool) -> str:
    return next(tag for tag, kind in _TYPES.items() if kind == stored_type and tag.isalpha() == descending)


def head_of(text: str) -> str | None:
    """What comes before the digest, if the part may have been cut. Real text can end like a digest too."""
    found = _DIGEST.search(text, max(len(text) - 22, 0)) if len(text) > 32 else None
    return text[: found.start()] if found else None


def value_of(text: str) -> Value:
    """Undo `part`, for one that was not cut."""
    tag, body = text[0], text[1:]
    if _TYPES[tag] == "N":
        return {"N": _read_number(body, tag == "D")}
    if _TYPES[tag] == "BOOL":
        return {"BOOL": body.endswith("true")}
    if tag == ":":
        return {"S": _unescape(body)}
    if tag == "=":
        return {"B": bytes.fromhex(body)}
    data = bytes.fromhex(body[:-1]).translate(_FLIP_BYTES)
    return {"S": data.decode()} if tag == "C" else {"B": data}


def _read_number(code: str, descending: bool) -> str:
    if code == "o":
        return "0"
    body = code[1:] if code[0] == "p" else code[1:].partition("~")[0].translate(_FLIP_DIGITS)
    exponent, _, digits = body.partition(".")
    sign = "-" * ((code[0] == "p") == descending)
    return f"{Decimal(f'{sign}0.{digits}E{int(exponent) - 499}'):f}"


def successor(prefix: str) -> str:
    """The least text above all that begin with `prefix`. No key equals it, as every key has more parts."""
    stem = prefix.rstrip("\U0010ffff")
    following = ord(stem[-1]) + 1
    return stem[:-1] + chr(0xE000 if following == 0xD800 else following)


def ordered(values: Iterable[Value]) -> str:
    """Key values, whole and in order."""
    return SEPARATOR.join([part(value) or MISSING for value in values])


def key_order(key: Item) -> str:
    """Orders source keys, by their attributes in name order: an event file gives no key schema."""
    if len(key) == 1:
        (value,) = key.values()
        return part(value) or MISSING
    return ordered([key[name] for name in sorted(key)])


def key_id(key: Item) -> str:
    """The short name of a source key: its slot in the ledger and, by default, its entity."""
    return clip(key_order(key), ENTITY_BYTES)
