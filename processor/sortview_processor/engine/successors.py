"""Rule 17: the keys that an entity may have moved to, where the changing field of its key is ranked."""

from collections.abc import Iterator

from sortview.stored.keys import key_id
from sortview.stored.projection import Projection
from sortview.values import Item

MAX_RANK = 25
_KEY_BYTES = 1024  # DynamoDB refuses a whole read for one longer sort key.


def successors(projection: Projection, entity: str, key: Item) -> dict[str, Item]:
    """By `key_id`. The key itself is among them, since the entity may have moved there and back."""
    candidates = (
        key | {attribute: {"S": text}}
        for field in projection.definition.sort
        if field.rank and len(field.rank) <= MAX_RANK
        for attribute, text in _respelled(projection, key, field.by, field.ranked_texts)
        if 0 < len(text.encode()) <= _KEY_BYTES
    )
    named = {key_id(each): each for each in candidates}
    return {name: each for name, each in named.items() if projection.entity(each, name) == entity}


def _respelled(projection: Projection, key: Item, field: str, values: list[str]) -> Iterator[tuple[str, str]]:
    """The key attribute that holds `field`, and its text with each of the values."""
    if "S" in key.get(field, ()):
        yield from ((field, value) for value in values)
    for parsing in projection.scopes.parsings:
        for template in parsing.templates:
            found = template.match(key.get(parsing.attribute, {}).get("S", ""))
            if found and field in found:
                yield from ((parsing.attribute, template.fill(found | {field: value})) for value in values)
