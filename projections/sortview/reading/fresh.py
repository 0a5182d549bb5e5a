"""Source items laid over a listing, so that a reader sees its own write with no wait."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from sortview.errors import QueryError
from sortview.stored.catalog import Generation
from sortview.stored.keys import key_id
from sortview.stored.rows import Placement, Row, Seat, shown
from sortview.values import Item, from_python, plain, read_item

MAX_FRESH = 25


class Overlay(NamedTuple):
    """The present rows of some source keys, and which stored rows they replace."""

    rows: list[tuple[Seat, Row]]
    keys: dict[str, set[str]]  # By entity: the `key_id` of each key that was read.
    present: set[str]  # The entities with an item under one of those.

    def replaces(self, generation: Generation, sk: str, item: Item) -> bool:
        if (entity := generation.layout.entity_of(sk)) not in self.keys:
            return False
        key = read_item(item, generation.followed.key_names)
        return entity in self.present or key_id(key) in self.keys[entity]


def overlay(generation: Generation, keys: Iterable[Item], images: Mapping[str, Item]) -> Overlay:
    projection = generation.projection
    placements: dict[str, dict[str, tuple[Item, Placement]]] = {}
    for key in keys:
        if (entity := projection.entity(key, name := key_id(key))) is not None:
            placements.setdefault(entity, {})[name] = key, projection.place(entity, key, images.get(name))
    return Overlay(
        [pair for own in placements.values() for pair in shown(own.values()).rows.items()],
        {entity: set(own) for entity, own in placements.items()},
        {entity for entity, own in placements.items() if own.keys() & images.keys()},
    )


def source_key(generation: Generation, given: Mapping[str, object]) -> Item:
    """The key of a source item, from its key attributes or from the whole item."""
    source = generation.source
    try:
        key = {name: from_python(given[name]) for name in (source.key_names if source else given)}
        if key and all(value.get("S") or value.get("N") or value.get("B") for value in key.values()):
            return key
    except (KeyError, TypeError, ValueError):
        pass
    names = (
        f"table {source.table}; give a value for {' and '.join(source.key_names)}" if source else "the source"
    )
    raise QueryError(f"that is not a key of {names}")


def source_keys(generation: Generation, given: Iterable[Mapping[str, object]]) -> list[Item]:
    if isinstance(given, Mapping):
        raise QueryError("fresh takes a list of keys; write fresh=[key]")
    keys = {key_id(key): key for key in (source_key(generation, each) for each in given)}
    if len(keys) > MAX_FRESH:
        raise QueryError(f"fresh names {len(keys):,} keys, and the limit is {MAX_FRESH}; name the latest")
    return list(keys.values())


def plain_key(given: object) -> dict[str, object]:
    """A key from JSON, where a value may have DynamoDB's type tag, as binary must."""
    try:
        if isinstance(given, dict):
            tagged = read_item({name: value for name, value in given.items() if isinstance(value, dict)})
            return given | {name: plain(value) for name, value in tagged.items()}
    except ValueError:
        pass
    raise QueryError('a key is JSON such as {"PK": "TICKET#1"}, and a typed value such as {"B": "AAE="}')
