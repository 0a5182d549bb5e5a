"""Finding a definition's fields in an item: attributes and dotted paths."""

import unicodedata
from collections.abc import Iterable

from sortview.values import Item, Value

_ACCENTS = dict.fromkeys(range(0x300, 0x370))


def lookup(item: Item, field: str) -> Value | None:
    """A field's value. An attribute literally named `a.b` wins over the path; NULL counts as missing."""
    value = item.get(field)
    if value is not None and "NULL" not in value:
        return value
    if "." not in field:
        return None
    value = {"M": item}
    for step in field.split("."):
        if "M" not in value or (value := value["M"].get(step)) is None:
            return None
    return None if "NULL" in value else value


def copy_fields(item: Item, fields: Iterable[str], start: Item) -> Item:
    """`start` and each of the fields, placed where `lookup` finds it again: a path becomes nested maps."""
    copy = start.copy()
    for field in fields:
        value = item.get(field)
        if value is not None and "NULL" not in value:
            copy[field] = value
        elif "." in field and (value := lookup(item, field)):
            *parents, leaf = field.split(".")
            level = copy
            for step in parents:
                inner = dict(level.get(step, {}).get("M", ()))  # The item may share the old map.
                level[step] = {"M": inner}
                level = inner
            level[leaf] = value
    return copy


def attributes_behind(field: str) -> set[str]:
    """The attributes that `lookup` may look at."""
    return {field, field.partition(".")[0]}


def fold(text: str) -> str:
    """Text as `caseless` compares it: with no case and no accents."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFKD", text).casefold().translate(_ACCENTS)
