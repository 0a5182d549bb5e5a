"""Refusing arguments that would give a wrong listing in silence, where only the rows can show it."""

from collections.abc import Iterable
from functools import partial

from sortview.errors import QueryError
from sortview.reading.selection import PeriodDoubt, Selection, TypeDoubt
from sortview.reading.storage import Fetch, Storage, read_all
from sortview.stored import keys
from sortview.stored.stretch import Query, Stretch
from sortview.values import Item

_TYPE_NAMES = {"N": "a number", "S": "text", "B": "binary", "BOOL": "a boolean"}


class KnownTypes:
    """The stored types that one generation's keys have been seen to hold, field by field."""

    def __init__(self, fields: int) -> None:
        self.by_field: list[set[str]] = [set() for _ in range(fields)]

    def learn(self, items: list[Item]) -> None:
        for item in items[:1] + items[-1:]:
            for known, part in zip(self.by_field, item["sk"]["S"].split(keys.SEPARATOR), strict=False):
                if found := keys.type_of(part):
                    known.add(found)


def settle(storage: Storage, fetch: Fetch, selection: Selection, known: KnownTypes) -> None:
    """Call it after the read, which usually leaves nothing to ask. `fetch` must teach `known`."""

    def any_row(stretches: Iterable[Stretch]) -> list[str]:
        """The first key in each stretch that has one."""
        reads = [partial(_first_key, fetch, stretch) for stretch in dict.fromkeys(stretches)]
        return [sk for sk in storage.together(reads) if sk]

    for doubt in selection.doubts:
        if isinstance(doubt, TypeDoubt) and not doubt.types & known.by_field[doubt.column]:
            others = any_row(_probes(selection, doubt.column, "", "}"))
            if not others or doubt.types & known.by_field[doubt.column]:
                continue
            column = selection.generation.layout.columns[doubt.column]
            tags = [keys.tag_of(each, column.descending) for each in sorted(doubt.types)]
            if not any_row(
                row for tag in tags for row in _probes(selection, doubt.column, tag, keys.successor(tag))
            ):
                stored = _TYPE_NAMES[keys.type_of(others[0].split(keys.SEPARATOR)[doubt.column]) or "S"]
                given = " or ".join(_TYPE_NAMES[each] for each in sorted(doubt.types))
                raise QueryError(
                    f"{column.name} is stored as {stored} here, and was given {given}; give {stored}"
                )
        elif isinstance(doubt, PeriodDoubt) and any_row([doubt.later]):
            raise QueryError(
                f"{doubt.field} has rows later in that period, which only the last field of a match with no "
                "bounds can take in; give the exact time, or drop the later fields and bounds"
            )


def _probes(selection: Selection, index: int, low: str, high: str) -> Iterable[Stretch]:
    for branch in selection.branches:
        prefix = "".join(part + keys.SEPARATOR for part in branch.prefix.split(keys.SEPARATOR)[:index])
        yield Stretch(branch.rows.pk, prefix + low, prefix + high)


def _first_key(fetch: Fetch, stretch: Stretch) -> str | None:
    row = next(read_all(fetch, Query(stretch, limit=1, keys_only=True)), None)
    return row["sk"]["S"] if row else None
