"""Write units, by DynamoDB's billing rules, from the items that pass through a client."""

from collections import Counter
from collections.abc import Mapping
from math import ceil
from typing import Any

from sortview.dynamo import aws
from sortview.stored.catalog import owner
from sortview.values import Item, item_size

PARTS = ("source", "index", "row", "ledger")
INDEX_KEY = ("GSI1PK", "GSI1SK")


class Meter:
    """A client for one table, which it must have from empty: a write is billed by what it replaces too.

    Emulators' own figures differ from AWS's and from each other's, so they are not used.
    """

    def __init__(self, client: aws.Client, key_names: tuple[str, ...]) -> None:
        self._client = client
        self._key_names = key_names
        self._stored: dict[tuple[str, ...], Item] = {}
        self._bills: list[tuple[str, int]] = []

    def __getattr__(self, operation: str) -> Any:
        return getattr(self._client, operation)

    def take(self) -> Counter[str]:
        """The units used since the last call, by part."""
        units: Counter[str] = Counter()
        while self._bills:
            part, amount = self._bills.pop()
            units[part] += amount
        return +units

    def put_item(self, **request: Any) -> Any:
        response = self._client.put_item(**request)
        self._bill(request, 1)
        return response

    def delete_item(self, **request: Any) -> Any:
        response = self._client.delete_item(**request)
        self._bill(request, 1)
        return response

    def update_item(self, **request: Any) -> Any:
        response = self._client.update_item(**request, ReturnValues="ALL_NEW")
        self._bill({"Item": response["Attributes"]}, 1)
        return response

    def transact_write_items(self, **request: Any) -> Any:
        response = self._client.transact_write_items(**request)
        for action in request["TransactItems"]:
            self._bill(action.get("Put") or action["Delete"], 2)
        return response

    def _bill(self, write: Mapping[str, Item], per_kilobyte: int) -> None:
        new = write.get("Item", {})
        key = tuple((new or write["Key"])[name]["S"] for name in self._key_names)
        old, self._stored[key] = self._stored.get(key, {}), new
        part = owner(key[0])[0] or "source"
        # Appending is safe from the handler's threads, as adding to a total would not be.
        self._bills += [(part, per_kilobyte * _kilobytes(old, new)), ("index", _index_units(old, new))]


def _kilobytes(*items: Item) -> int:
    return max(1, *(ceil(item_size(item) / 1024) for item in items))


def _index_units(old: Item, new: Item) -> int:
    """For an index that projects every attribute. A new index key is a delete and a put."""
    entries = [item for item in (old, new) if all(name in item for name in INDEX_KEY)]
    if len(entries) == 2 and all(old[name] == new[name] for name in INDEX_KEY):
        return 0 if old == new else _kilobytes(old, new)
    return sum(map(_kilobytes, entries))
