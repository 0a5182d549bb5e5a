"""Showing listings, as tables or as JSON Lines."""

import sys
from collections.abc import Iterable, Sequence

from sortview.definitions.fields import lookup
from sortview.stored.rows import Projection
from sortview.values import Item, Value, as_text, plain, to_json
from sortview_processor.cli import terminal

CELL_CHARACTERS = 60


def print_json(projection: Projection, partition: Sequence[str], items: Iterable[Item]) -> None:
    head = to_json({"projection": projection.name, "partition": partition}).decode()[:-1]
    sys.stdout.writelines(f'{head},"item":{to_json(plain({"M": item})).decode()}}}\n' for item in items)


def print_table(projection: Projection, partition: Sequence[str], items: Sequence[Item]) -> None:
    terminal.heading(f"{title(projection, partition)}  ({terminal.counted(len(items), 'row')})")
    if not items:
        return
    # Sort fields first, since they explain the order. A map that a path leads into is not shown again.
    paths = {field.partition(".")[0] for field in projection.copied if "." in field} - set(projection.copied)
    others = {name: None for item in items for name in item if name not in paths or "M" not in item[name]}
    columns = list(dict.fromkeys([*projection.encoders, *others, *projection.copied]))
    values = [[lookup(item, column) for column in columns] for item in items]
    numeric = [index for index in range(len(columns)) if all("N" in (row[index] or "N") for row in values)]
    terminal.table(columns, [[cell(value) for value in row] for row in values], numeric)


def title(projection: Projection, partition: Sequence[str]) -> str:
    fields = zip(projection.definition.partition, partition, strict=False)
    return "  ".join([projection.name, *(f"{field}={value}" for field, value in fields)])


def cell(value: Value | None) -> str:
    if value is None:
        return "-"
    if (text := as_text(value)) is None:
        text = to_json(plain(value)).decode()
    return text if len(text) <= CELL_CHARACTERS else text[: CELL_CHARACTERS - 1] + "…"


def spell_key(key: Item) -> str:
    return " ".join(f"{name}={as_text(value)}" for name, value in key.items())
