"""Sort keys: text whose UTF-8 byte order is the listing's order.

A key is its *parts* joined by spaces. No part holds a space or anything below one, so a shorter part
sorts first, and fixing the leading parts fixes a prefix of the key. Stored keys must never change:
this file is pinned by golden tests and described in docs/table-format.md.
"""

import re
from base64 import urlsafe_b64encode
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from decimal import ROUND_FLOOR, Context, Decimal
from functools import lru_cache
from hashlib import blake2b

from sortview.values import Item, Value, as_text, number

SEPARATOR = " "
MISSING = "~"  # Above every tag, so a missing value is last in either direction.
PARTITION_BYTES = 150
ENTITY_BYTES = 72

Encoder = Callable[[Value], str | None]
"""Gives a value's part, or None if the value cannot be read as the field's type."""

# What is not above "!" becomes "!" and a character in the same order: a space is "!_".
_ESCAPES = {code: "!" + chr(code + 0x3F) for code in range(ord("!") + 1)}
_NEEDS_ESCAPE = re.compile("[\0-!]").search
_PLAIN = re.compile('["-~]*').fullmatch  # ASCII with nothing to escape.
_FLIP_DIGITS = str.maketrans("0123456789", "9876543210")
_FLIP_BYTES = bytes(range(255, -1, -1))
_FRACTION = re.compile(r"[.,](\d+)", re.ASCII)
_EPOCH_TEXT = re.compile(r"-?\d{9,}(\.\d+)?", re.ASCII)  # Eight digits are an ISO date.
_EPOCH = datetime(1970, 1, 1)
_WIDE = Context(prec=60)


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


def share(fields: int) -> int:
    """How many bytes of each text or binary sort value are ordered exactly.

    The entity takes 100 of the key's 1,024 bytes. A part spends 34 on its tag, a straddling character
    and a digest; escaping or reversal can double the rest.
    """
    return (924 // fields - 34) // 2


def partition_key(texts: Iterable[str]) -> str:
    return clip(SEPARATOR.join(map(escape, texts)), PARTITION_BYTES)


def partition_texts(key: str, fields: int) -> list[str]:
    """Undo `partition_key`, as far as it was not cut."""
    parts = key.split(SEPARATOR) if fields else []
    return [re.sub("!([?-`])", lambda pair: chr(ord(pair[1]) - 0x3F), part) for part in parts]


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


def _stored(value: Value, limit: int, descending: bool) -> str | None:
    """A scalar by its own type. The tags put numbers before text, binary and booleans."""
    text: str | None = value.get("S")
    if text is not None:
        if not descending and len(text) <= limit and _PLAIN(text):
            return ":" + text
        head, rest = _cut(text, limit)
        if descending:
            return f"C{head.encode().translate(_FLIP_BYTES).hex()}{rest}~"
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
        return f"{'A' if descending else '?'}{int(value['BOOL'] != descending)}{as_text(value)}"
    return None


def ordered(values: Iterable[Value]) -> str:
    """Key values, whole and in order. 2,048 bytes is the longest that a source key can be."""
    return SEPARATOR.join([_stored(value, 2048, False) or MISSING for value in values])


def key_order(key: Item) -> str:
    """Orders source keys, by their attributes in name order: an event file gives no key schema."""
    if len(key) == 1:
        return ordered(key.values())
    return ordered([key[name] for name in sorted(key)])


def key_id(key: Item) -> str:
    """The short name of a source key: its slot in the ledger and, by default, its entity."""
    return clip(key_order(key), ENTITY_BYTES)


def _instant(value: Value) -> str | None:
    """UTC to the nanosecond, at a fixed width."""
    text = value.get("S")
    try:
        if text is not None and not _EPOCH_TEXT.fullmatch(text):
            moment = datetime.fromisoformat(text.upper())
            if moment.tzinfo:
                moment = moment.astimezone(UTC)
            # datetime stops at microseconds, so the fraction is taken from the text.
            fraction = _FRACTION.search(text)
            return f"{moment.isoformat()[:19]}.{fraction[1][:9] if fraction else '':0<9}"
        if (epoch := number(text or value.get("N", ""))) is None:
            return None
        amount = Decimal(epoch)
        scaled = amount.scaleb(6 if amount.copy_abs() > 10**11 else 9, _WIDE)
        seconds, nanos = divmod(int(scaled.to_integral_value(ROUND_FLOOR)), 10**9)
        return f"{(_EPOCH + timedelta(seconds=seconds)).isoformat()}.{nanos:09}"
    except (ValueError, OverflowError):
        return None


def encoder(kind: str | None, rank: Sequence[str], descending: bool, limit: int) -> Encoder:
    """The encoder of one sort field. `limit` is its `share`."""

    def text_of(value: Value) -> str | None:
        if kind == "number":
            return value.get("N") or number(value.get("S", ""))
        return as_text(value)

    places = {
        text: f"{999 - place if descending else place:03}{escape(text[:12])}"
        for place, text in enumerate(rank)
    }

    def ranked(value: Value) -> str | None:
        if (text := text_of(value)) is None:
            return None
        return places.get(text) or _stored({"S": text}, limit, False)  # Its tag is above every digit.

    def converted(value: Value) -> str | None:
        if (text := text_of(value)) is None:
            return None
        return _stored({"N" if kind == "number" else "S": text}, limit, descending)

    def timestamp(value: Value) -> str | None:
        instant = _instant(value)
        return f"{instant.translate(_FLIP_DIGITS)}~{instant[:19]}" if instant and descending else instant

    if rank:
        return ranked
    if kind == "timestamp":
        return timestamp
    return converted if kind else lambda value: _stored(value, limit, descending)
