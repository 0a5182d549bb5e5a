"""`verify --key`: why a source item stands where it does."""

from contextlib import suppress
from typing import NamedTuple

from sortview.definitions.fields import lookup
from sortview.definitions.scopes import Parsing, TooManyElements
from sortview.definitions.syntax import fields_of
from sortview.dynamo.table import Table
from sortview.stored.catalog import Generation
from sortview.stored.keys import MISSING, key_id, partition_texts
from sortview.stored.rows import Listed
from sortview.values import Item, Value, plain, spell_key, to_json
from sortview_processor.cli import terminal
from sortview_processor.cli.listings import CELL_CHARACTERS, cell

_SORTS_LAST = " (missing or unreadable, so last)"
_MOST_ELEMENTS = 10


def explain(table: Table, generations: list[Generation], key: Item, as_json: bool) -> None:
    """What each definition makes of the source item as it is now."""
    image = table.source_items(generations[0].followed, [key]).get(key_id(key))
    for generation in generations:
        placement = generation.projection.stand(key, image)
        failures = _failures(generation, image) if image else []
        places = _places(generation, placement) if isinstance(placement, Listed) else []
        reason = None if isinstance(placement, Listed) else placement.reason
        if not image:
            reason = "the source has no item with this key"
        if as_json:
            terminal.say_json(_as_data(generation, key, reason, places, failures))
            continue
        lead = f"{generation.name}  {spell_key(key)}  "
        for place in places:
            names = ", ".join("/".join(values) or "the global list" for values in place.partitions)
            by = (
                f"{field}={cell(value)}{_SORTS_LAST * (field in place.last)}"
                for field, value in place.sort.items()
            )
            terminal.say(f"{lead}belongs in {names}, by {', '.join(by)}")
        if reason and not failures:
            terminal.say(f"{lead}is not listed: {reason}")
        for failure in failures:
            saw = ", ".join(f"{field} is {_typed(value)}" for field, value in failure.values.items())
            fate = "is not listed" if reason else "has an element left out"
            terminal.say(f"{lead}{fate}: where fails on {failure.clause}{f' ({saw})' * bool(saw)}")


class _Place(NamedTuple):
    partitions: list[list[str]]
    sort: dict[str, Value | None]
    last: list[str]


class _Failure(NamedTuple):
    clause: str
    values: dict[str, Value | None]


def _places(generation: Generation, placement: Listed) -> list[_Place]:
    layout, places = generation.layout, dict[str, _Place]()
    for seat, row in placement.rows.items():
        if row.stamp.sk not in places:
            sort = {column.name: lookup(row.item, column.name) for column in layout.columns}
            last = [column.name for column in layout.columns if column.whole_part(row.item) == MISSING]
            places[row.stamp.sk] = _Place([], sort, last)
        name = layout.listing_of(seat.partition)
        texts = (placement.uncut or {}).get(name) or partition_texts(name, len(layout.definition.partition))
        places[row.stamp.sk].partitions.append(list(texts))
    return list(places.values())


def _failures(generation: Generation, image: Item) -> list[_Failure]:
    scopes, failures = generation.projection.scopes, []
    if not isinstance(fields := scopes.parsed(image), Parsing):
        with suppress(TooManyElements):
            for scope in scopes.of(fields):
                if clause := scopes.failing(scope):
                    named = [*fields_of(clause.node), *generation.definition.each]
                    failures.append(_Failure(clause.label, {field: lookup(scope, field) for field in named}))
    return failures[:_MOST_ELEMENTS]


def _typed(value: Value | None) -> str:
    """As JSON, since 7 and "7" may be the whole story."""
    text = to_json(plain(value)).decode() if value else "missing"
    return text if len(text) <= CELL_CHARACTERS else text[: CELL_CHARACTERS - 1] + "…"


def _as_data(
    generation: Generation, key: Item, reason: str | None, places: list[_Place], failures: list[_Failure]
) -> dict[str, object]:
    def values(fields: dict[str, Value | None]) -> dict[str, object]:
        return {field: value and plain(value) for field, value in fields.items()}

    first = next(iter(places), _Place([], {}, []))
    return {
        "projection": generation.name,
        "key": plain({"M": key}),
        "listed": bool(places),
        "reason": reason,
        "partitions": [each for place in places for each in place.partitions],
        "sort": values(first.sort),
        "sorts_last": first.last,
        "failed": [{"condition": each.clause, "values": values(each.values)} for each in failures],
    }
