"""Reading a table. Every read here is strongly consistent, unless a Query says otherwise."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, TypeVar, cast

from sortview.dynamo import aws
from sortview.dynamo.client import Client
from sortview.dynamo.clock import Clock
from sortview.dynamo.retry import attempts
from sortview.errors import AwsError, CatalogError
from sortview.stored.catalog import CATALOG_KEY, Catalog, Source
from sortview.stored.keys import key_id
from sortview.stored.stretch import END, Chunk, Query
from sortview.values import Item, read_item

if TYPE_CHECKING:
    from types_boto3_dynamodb.type_defs import QueryInputTypeDef

T = TypeVar("T")
Reply = TypeVar("Reply", bound=Mapping[str, Any])


class Table:
    workers = 32
    """How many calls are worth making at once."""

    def __init__(self, name: str, client: Client | None = None, clock: Clock | None = None) -> None:
        self.name = name
        self.client = client or aws.connect()
        self.clock = clock or Clock()

    def beside(self, name: str) -> Table:
        """Another table, through the same client."""
        other = Table(name, self.client, self.clock)
        other.workers = self.workers
        return other

    def send(self, call: Callable[[Client], Reply]) -> Reply:
        """Make one call, with its errors translated and its date noted."""
        with aws.translated(f"table {self.name}"):
            reply = call(self.client)
        self.clock.observe(reply)
        return reply

    def now(self) -> float:
        return self.clock.now()

    def together(self, calls: Sequence[Callable[[], T]]) -> list[T]:
        """Make the calls side by side. No thread outlives them."""
        if len(calls) < 2 or self.workers == 1:
            return [call() for call in calls]
        with ThreadPoolExecutor(self.workers) as pool:
            others = [pool.submit(call) for call in calls[1:]]
            return [calls[0](), *(future.result() for future in others)]

    def item(self, key: Item) -> Item | None:
        reply = self.send(lambda client: client.get_item(TableName=self.name, Key=key, ConsistentRead=True))
        return cast("Item | None", reply.get("Item"))

    def items(self, keys: Iterable[Item]) -> list[Item]:
        """The items under these distinct keys, in no order. An unprocessed key is never called absent."""
        waiting = list(keys)
        items: list[Item] = []
        while waiting:
            batch = waiting[-100:]
            del waiting[-100:]
            for _ in attempts():
                found, unprocessed = self._some_items(batch)
                items += found
                if len(unprocessed) < len(batch):
                    waiting += unprocessed
                    break
            else:
                raise AwsError(f"table {self.name} keeps throttling reads; try again later", transient=True)
        return items

    def _some_items(self, keys: list[Item]) -> tuple[list[Item], list[Item]]:
        reply = self.send(
            lambda client: client.batch_get_item(
                RequestItems={self.name: {"Keys": keys, "ConsistentRead": True}}
            )
        )
        left = reply.get("UnprocessedKeys", {}).get(self.name)
        return as_items(reply["Responses"].get(self.name, [])), as_items(left["Keys"] if left else [])

    def source_items(self, source: Source, keys: Iterable[Item]) -> dict[str, Item]:
        """The source items that exist under these keys, by `key_id`."""
        distinct = {key_id(key): key for key in keys}
        items = map(read_item, self.beside(source.table).items(distinct.values()))
        return {key_id(source.key_of(item)): item for item in items}

    def query(self, query: Query) -> Chunk:
        reply = self.send(lambda client: client.query(**self.request(query)))
        last = reply.get("LastEvaluatedKey")
        return Chunk(as_items(reply["Items"]), last["sk"]["S"] if last else None)

    def request(self, query: Query) -> QueryInputTypeDef:
        stretch, condition = query.stretch, "pk = :pk"
        values = {":pk": stretch.pk}
        if stretch.low:
            condition += " AND sk BETWEEN :low AND :high"
            values |= {":low": stretch.low, ":high": stretch.high}
        elif stretch.high != END:
            condition += " AND sk <= :high"
            values[":high"] = stretch.high
        request: QueryInputTypeDef = {
            "TableName": self.name,
            "KeyConditionExpression": condition,
            "ExpressionAttributeValues": {name: {"S": text} for name, text in values.items()},
            "ScanIndexForward": not query.reverse,
            "ConsistentRead": query.consistent,
        }
        if query.after:
            request["ExclusiveStartKey"] = {"pk": {"S": stretch.pk}, "sk": {"S": query.after}}
        if query.limit:
            request["Limit"] = query.limit
        if query.keys_only:
            request["ProjectionExpression"] = "sk"
        return request

    def catalog(self) -> Catalog:
        try:
            return Catalog.from_item(self.item(CATALOG_KEY))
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


def as_items(items: Sequence[Mapping[str, object]]) -> list[Item]:
    """The stubs type an attribute value by its tags; sortview takes it as a plain map."""
    return cast("list[Item]", items)
