"""Reading the projection table and the source items behind it. Every read here is strongly consistent."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sortview.dynamo import aws
from sortview.dynamo.retry import attempts
from sortview.errors import AwsError, CatalogError
from sortview.stored import ledger
from sortview.stored.catalog import CATALOG_KEY, Catalog, Generation
from sortview.stored.keys import key_id
from sortview.values import Item, read_item

Address = tuple[Generation, str]
"""A generation and an entity: the name of a ledger entry."""


class Table:
    def __init__(self, name: str, client: aws.Client | None = None) -> None:
        self.name = name
        self.client = client or aws.connect()

    def call(self, operation: str, /, **request: object) -> dict[str, Any]:
        return aws.call(self.client, operation, f"table {self.name}", TableName=self.name, **request)

    def pages(self, operation: str, /, **request: object) -> Iterator[dict[str, Any]]:
        """Every response to a Query or Scan. A page can be empty without being the last."""
        while True:
            yield (page := self.call(operation, **request))
            if "LastEvaluatedKey" not in page:
                return
            request["ExclusiveStartKey"] = page["LastEvaluatedKey"]

    def catalog(self) -> Catalog:
        try:
            found = self.call("get_item", Key=CATALOG_KEY, ConsistentRead=True)
        except AwsError as error:
            if error.code == "ResourceNotFoundException":
                message = f"{error}, or create it with `sortview apply --create-table`"
                raise AwsError(message, error.code) from error.__cause__
            if error.code == "ValidationException":
                raise CatalogError(
                    f"table {self.name} is not a projection table, which has the string keys pk and sk; "
                    "check the table name"
                ) from error
            raise
        return Catalog.from_item(found.get("Item"))

    def read(self, addresses: Sequence[Address]) -> list[ledger.Entry]:
        """The ledger entry at each address."""
        keys = [generation.ledger_key(entity) for generation, entity in addresses]
        distinct = {key["pk"]["S"]: key for key in keys}
        found = {item["pk"]["S"]: item for item in self.get(distinct.values())}
        return [
            ledger.from_attributes(item) if (item := found.get(key["pk"]["S"])) else ledger.NO_ENTRY
            for key in keys
        ]

    def fetch(self, generation: Generation, keys: Iterable[Item]) -> dict[str, Item]:
        """The source items that exist under these keys, by `key_id`."""
        distinct = {key_id(key): key for key in keys}
        items = map(read_item, Table(generation.source, self.client).get(distinct.values()))
        return {key_id(generation.key_of(item)): item for item in items}

    def get(self, keys: Iterable[Item]) -> list[Item]:
        """The items under these distinct keys, in no order. An unprocessed key is never called absent."""
        waiting = list(keys)
        items: list[Item] = []
        while waiting:
            batch = waiting[-100:]
            del waiting[-100:]
            for _ in attempts():
                request = {self.name: {"Keys": batch, "ConsistentRead": True}}
                reply = aws.call(self.client, "batch_get_item", f"table {self.name}", RequestItems=request)
                items += reply["Responses"].get(self.name, ())
                unprocessed = reply.get("UnprocessedKeys", {}).get(self.name, {}).get("Keys", [])
                if len(unprocessed) < len(batch):
                    waiting += unprocessed
                    break
            else:
                raise AwsError(f"table {self.name} keeps throttling reads; try again later", transient=True)
        return items
