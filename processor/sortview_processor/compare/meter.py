"""Read and write units, by DynamoDB's billing rules, from the items that pass through a client.

Emulators' own figures differ from AWS's and from each other's, so they are not used.
"""

from collections import defaultdict
from collections.abc import Mapping
from math import ceil
from typing import Any

from sortview.stored.catalog import owner
from sortview.values import Item, item_size

WRITE_PARTS = ("source", "index", "row", "ledger", "tally")
INDEX_KEY = ("GSI1PK", "GSI1SK")
_KB = 1024

Request = Mapping[str, Any]
Used = dict[str, float]  # Write units by part, `read_units`, and read `requests`.


class Meter:
    """It must see each table from empty: a write is billed by what it replaces too."""

    def __init__(self, client: Any) -> None:
        self._stored: dict[tuple[str, ...], Item] = {}
        # Appending is safe from the handler's threads, as adding to a total would not be.
        self._bills: list[tuple[str, float]] = []
        client.meta.events.register("provide-client-params.dynamodb", _keep_request)
        client.meta.events.register("after-call.dynamodb", self._bill)

    def take(self) -> Used:
        """What was used since the last call."""
        used: Used = defaultdict(int)
        while self._bills:
            part, amount = self._bills.pop()
            used[part] += amount
        return {part: amount for part, amount in used.items() if amount}

    def _bill(self, parsed: Request, model: Any, context: Request, **_: object) -> None:
        request = context[__name__]
        match None if "Error" in parsed else model.name:
            case "PutItem" | "DeleteItem":
                self._write(request, request.get("Item", {}), 1)
            case "UpdateItem":
                self._write(request, parsed["Attributes"], 1)
            case "TransactWriteItems":
                # The only Update is a tally's, which is far under 1 KB.
                for write in (each for action in request["TransactItems"] for each in action.values()):
                    self._write(write, write.get("Item", {}), 2)
            case "Query":
                self._query(request, parsed["Items"])
            case "BatchGetItem":
                sizes = [item_size(item) for items in parsed["Responses"].values() for item in items]
                self._read(sum(ceil(size / (4 * _KB)) for size in sizes))

    def _write(self, write: Request, new: Item, per_kilobyte: int) -> None:
        address = _address(write["TableName"], new or write["Key"])
        old, self._stored[address] = self._stored.get(address, {}), new
        part = found.kind if (found := owner(address[1])) else "source"
        self._bills += [(part, per_kilobyte * _kilobytes(old, new)), ("index", _index_units(old, new))]

    def _query(self, request: Request, items: list[Item]) -> None:
        if "ProjectionExpression" in request:  # Whole items are billed, however little is asked for.
            pk = {"pk": request["ExpressionAttributeValues"][":pk"]}
            items = [self._stored.get(_address(request["TableName"], pk | item), item) for item in items]
        units = max(ceil(sum(map(item_size, items)) / (4 * _KB)), 1)
        self._read(units if request.get("ConsistentRead") else units / 2)

    def _read(self, units: float) -> None:
        self._bills += [("read_units", units), ("requests", 1)]


def _keep_request(params: Request, context: dict[str, Any], **_: object) -> None:
    context[__name__] = dict(params)


def _address(table: str, item: Item) -> tuple[str, ...]:
    return (table, *(item[name]["S"] for name in ("PK", "SK", "pk", "sk") if name in item))


def _kilobytes(*items: Item) -> int:
    return max(1, *(ceil(item_size(item) / _KB) for item in items))


def _index_units(old: Item, new: Item) -> int:
    """For an index of every attribute, whose key each change moves: a delete and a put."""
    return sum(_kilobytes(item) for item in (old, new) if INDEX_KEY[0] in item)
