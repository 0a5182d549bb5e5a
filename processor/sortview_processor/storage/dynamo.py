"""The projection table in DynamoDB, for those who write it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from sortview.dynamo import aws, hooks
from sortview.dynamo.client import Client
from sortview.dynamo.retry import attempts
from sortview.dynamo.table import Table
from sortview.errors import AwsError, CatalogError
from sortview.stored import ledger
from sortview.stored.catalog import Catalog, Generation, owner
from sortview.stored.ledger import Damaged, Entry, EntryName
from sortview.stored.rows import Address
from sortview.values import Item, Value, item_size, read_item
from sortview_processor.engine.commit import Refused
from sortview_processor.engine.pacing import Pacer
from sortview_processor.engine.steps import Write
from sortview_processor.engine.stripes import Stripes
from sortview_processor.storage.scan import scan_pages
from sortview_processor.storage.transaction import Transaction

MAX_CATALOG_BYTES = 380_000
_PERMANENT = {"ValidationError", "ItemCollectionSizeLimitExceeded"}


class DynamoStore(Table):
    def __init__(self, name: str, client: Client | None = None, pacer: Pacer | None = None) -> None:
        super().__init__(name, client)
        self.pacer = pacer or Pacer()
        self.last_catalog: Catalog | None = None
        """What the last batch found. It is only ever a guess at what the next will find."""
        self.noted_hot: dict[str, float] = {}
        """When each throttled listing was last noted for `status`."""
        self._stripes = Stripes()

    def entries(self, names: Sequence[EntryName]) -> list[Entry | Damaged]:
        return ledger.read_entries(self.items, names)

    def commit(self, writes: Sequence[Write], check: Callable[[], None] = lambda: None) -> None:
        transaction = Transaction(self.name, writes)
        try:
            with self._stripes.taken(transaction.tallies, check) as stripes, hooks.checking(check):
                actions = transaction.actions(stripes)
                check()  # A client of the caller's own has no hook.
                self.send(lambda client: client.transact_write_items(TransactItems=actions))
        except AwsError as error:
            if error.code in aws.THROTTLED:
                raise transaction.throttled_whole() from error
            if error.code not in ("TransactionCanceledException", "ValidationException"):
                raise
            # botocore retries no cancelled transaction.
            reasons = getattr(error.__cause__, "response", {}).get("CancellationReasons", ())
            codes = [reason.get("Code", "None") for reason in reasons]
            if error.code == "ValidationException" or _PERMANENT.intersection(codes):
                raise self._refused(writes[0]) from error
            if transaction.conflicted_on_a_tally(codes):
                self._stripes.conflicted()
            raise transaction.cancelled(codes) from error

    def _refused(self, write: Write) -> Refused:
        # DynamoDB's own message can quote the item, and this one is logged.
        return Refused(
            f"DynamoDB refused as invalid the write of entity {write.job.entity} in "
            f"{write.job.generation.name!r}; check that table {self.name} has no index of its own, "
            "or run `sortview apply --rebuild`"
        )

    def rows(self, generation: Generation) -> Iterator[tuple[Address, Item]]:
        """Every row's item, in no order. It scans the table."""
        for page in scan_pages(self):
            for row in page.items:
                found = owner(row["pk"]["S"])
                if found and found.kind == "row" and found.number == generation.number:
                    yield Address(found.name, row["sk"]["S"]), read_item(row["item"]["M"])

    def change_catalog(self, change: Callable[[Catalog], Catalog]) -> Catalog:
        """Apply a pure change to the catalog, conditional on the revision it saw."""
        for _ in attempts():
            before = self.catalog()
            if (after := change(before)) == before:
                return before
            after = replace(after, revision=before.revision + 1)
            if item_size(item := after.to_item()) > MAX_CATALOG_BYTES:
                raise CatalogError(
                    "the catalog is full of retired generations; "
                    "wait 20 minutes, then run `sortview apply` with unchanged definitions to sweep them"
                )
            if self.put_if(item, "attribute_not_exists(pk) OR revision = :was", {"N": str(before.revision)}):
                return after
        raise CatalogError("the catalog keeps changing; let the other `apply` finish, then run this again")

    def put(self, item: Item) -> None:
        self.send(lambda client: client.put_item(TableName=self.name, Item=item))

    def put_if(self, item: Item, condition: str, was: Value) -> bool:
        """Put an item if the condition, which mentions `:was`, holds."""
        try:
            self.send(
                lambda client: client.put_item(
                    TableName=self.name,
                    Item=item,
                    ConditionExpression=condition,
                    ExpressionAttributeValues={":was": was},
                )
            )
        except AwsError as error:
            if error.code != "ConditionalCheckFailedException":
                raise
            return False
        return True

    def delete_all(self, keys: list[Item]) -> None:
        waiting: list[Any] = [{"DeleteRequest": {"Key": key}} for key in keys]
        while waiting:
            batch, waiting = waiting[:25], waiting[25:]
            for _ in attempts():
                if len(unprocessed := self._delete_some(batch)) < len(batch):
                    waiting += unprocessed
                    break
            else:
                raise AwsError(f"table {self.name} keeps throttling deletes; lower the rate", transient=True)

    def _delete_some(self, requests: list[Any]) -> Sequence[object]:
        reply = self.send(lambda client: client.batch_write_item(RequestItems={self.name: requests}))
        return reply.get("UnprocessedItems", {}).get(self.name, [])
