"""The reader's arguments, from a command line that has only text."""

import json
from collections.abc import Iterator
from decimal import Decimal

from sortview.errors import QueryError, suggest
from sortview.reading.fresh import plain_key
from sortview.reading.selection import Ask, any_of
from sortview.stored.catalog import Generation
from sortview.stored.layout import Column
from sortview.values import number


def asks(
    generation: Generation,
    partition: list[list[str]],
    pairs: list[str],
    bounds: tuple[str | None, str | None],
    prefix: str | None,
    reverse: bool,
) -> Iterator[Ask]:
    """The likeliest meaning first: a bound that reads as a number is one, unless the rows hold text."""
    columns = {column.name: column for column in generation.layout.columns}
    match: dict[str, list[object]] = {}
    for field, text in _pairs("--match", pairs):
        match.setdefault(field, []).extend(_readings(columns.get(field), text))
    bounded = next((column for name, column in columns.items() if name not in match), None)
    for choice in (0, -1):
        start, end = (None if text is None else _readings(bounded, text)[choice] for text in bounds)
        yield Ask(
            [any_of(*values) for values in partition],
            {field: any_of(*values) for field, values in match.items()},
            start,
            end,
            prefix,
            reverse,
        )


def partition_values(generation: Generation, given: list[str], others: list[str]) -> list[list[str]]:
    """The values for each partition field. Where there is one field, every argument is a value for it."""
    fields, texts = [field.by for field in generation.definition.partition], list(map(_unquote, given))
    values = [texts] if len(fields) == 1 and texts else [[text] for text in texts]
    for field, text in _pairs("--or", others):
        if field not in fields[: len(values)]:
            raise QueryError(f"--or adds a value to a partition field that has one; {suggest(field, fields)}")
        values[fields.index(field)].append(_unquote(text))
    return values


def key(text: str) -> dict[str, object]:
    try:
        return plain_key(json.loads(text, parse_float=Decimal))
    except (ValueError, RecursionError):
        return plain_key(None)


def _pairs(option: str, pairs: list[str]) -> Iterator[tuple[str, str]]:
    for pair in pairs:
        field, equals, text = pair.partition("=")
        if not equals:
            raise QueryError(f"cannot use {option} {pair}; write FIELD=VALUE")
        yield field, text


def _readings(column: Column | None, text: str) -> list[object]:
    """What the text may stand for, itself last."""
    if column and column.by_stored_type:  # The others read text in their own way.
        if number(text) is not None:
            return [Decimal(text), text]
        if text in ("true", "false"):
            return [text == "true", text]
    return [_unquote(text)]


def _unquote(text: str) -> str:
    if len(text) < 2 or not text[0] == text[-1] == '"':
        return text
    try:
        return str(json.loads(text))
    except ValueError:
        raise QueryError(f"{text} is not a JSON string; escape its inner quotes and backslashes") from None
