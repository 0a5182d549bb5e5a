"""The projection table in DynamoDB, for those who write it."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from sortview.dynamo import aws
from sortview.dynamo.retry import attempts
from sortview.dynamo.table import Table
from sortview.errors import AwsError, CatalogError
from sortview.stored import ledger
from sortview.stored.catalog import Catalog, Generation, owner
from sortview.values import Item, item_size, read_item
from sortview_processor.engine.commit import Contended, Refused
from sortview_processor.engine.planner import Write

MAX_CATALOG_BYTES = 380_000
_PERMANENT = {"ValidationError", "ItemCollectionSizeLimitExceeded"}
_KEY_SCHEMA = [{"AttributeName": "pk", "KeyType": "HASH"}, {"AttributeName": "sk", "KeyType": "RANGE"}]


class DynamoStore(Table):
    workers = 32
    last_catalog: Catalog | None = None
    """What the last batch found. It is only ever a guess at what the next will find."""

    def commit(self, writes: Sequence[Write]) -> None:
        actions = [action for write in writes for action in self._actions(write)]
        try:
            aws.call(self.client, "transact_write_items", f"table {self.name}", TransactItems=actions)
        except AwsError as error:
            if error.code == "ValidationException":
                raise self._refused(writes) from error
            if error.code != "TransactionCanceledException":
                raise
            # botocore retries no cancelled transaction. The reasons are positional, one for each action.
            reasons = getattr(error.__cause__, "response", {}).get("CancellationReasons", ())
            codes = [reason.get("Code", "None") for reason in reasons]
            if _PERMANENT.intersection(codes):
                raise self._refused(writes) from error
            owners = [index for index, write in enumerate(writes) for _ in range(write.actions)]
            lost = [index for index, code in zip(owners, codes, strict=False) if code != "None"]
            raise Contended(lost or range(len(writes))) from error

    def _actions(self, write: Write) -> list[dict[str, Any]]:
        generation, table = write.job.generation, self.name
        entry = generation.ledger_key(write.job.entity) | ledger.to_attributes(write.entry)
        put = {"TableName": table, "Item": entry, "ConditionExpression": "attribute_not_exists(pk)"}
        if write.expected:
            put["ConditionExpression"] = "rev = :rev"
            put["ExpressionAttributeValues"] = {":rev": {"S": write.expected}}
        sk, body = write.placement.stamp.sk, {"item": {"M": write.placement.item}}
        return [
            {"Put": put},
            *({"Delete": {"TableName": table, "Key": generation.row_key(*row)}} for row in write.deletes),
            *(
                {"Put": {"TableName": table, "Item": generation.row_key(each, sk) | body}}
                for each in write.puts
            ),
        ]

    def _refused(self, writes: Sequence[Write]) -> Refused:
        # DynamoDB's own message can quote the item, and this one is logged.
        job, entry = writes[0].job, writes[0].entry
        return Refused(
            f"DynamoDB refused as invalid the write of entity {job.entity} in {job.generation.name!r}, "
            f"whose entry has {len(entry.live)} live and {len(entry.dead)} dead keys and must fit 400 KB; "
            f"check that identity names one item, and that table {self.name} has no index of its own"
        )

    def rows(self, generation: Generation) -> Iterator[tuple[str, str, Item]]:
        """Partition, sort key and item of every row, in no order. It scans the table."""
        for page in self.pages("scan", ConsistentRead=True):
            for row in page["Items"]:
                kind, number, partition = owner(row["pk"]["S"])
                if kind == "row" and number == generation.number:
                    yield partition, row["sk"]["S"], read_item(row["item"]["M"])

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

    def put_if(self, item: dict[str, Any], condition: str, was: dict[str, Any]) -> bool:
        """Put an item if the condition, which mentions `:was`, holds."""
        try:
            self.call(
                "put_item", Item=item, ConditionExpression=condition, ExpressionAttributeValues={":was": was}
            )
        except AwsError as error:
            if error.code != "ConditionalCheckFailedException":
                raise
            return False
        return True

    def exists(self) -> bool:
        try:
            self.call("describe_table")
        except AwsError as error:
            if error.code != "ResourceNotFoundException":
                raise
            return False
        return True

    def create(self) -> None:
        """Create the table if need be. An interrupted creation is finished by the next."""
        if not self.exists():
            self._create()
        while (table := self.call("describe_table")["Table"])["TableStatus"] == "CREATING":
            time.sleep(1)
        # An existing table may be anyone's: TTL is turned on only while there is nothing for it to delete.
        if table["KeySchema"] == _KEY_SCHEMA and not self.call("scan", Limit=1, ConsistentRead=True)["Items"]:
            ttl = self.call("describe_time_to_live")["TimeToLiveDescription"]
            if ttl["TimeToLiveStatus"] == "DISABLED":
                self.call(
                    "update_time_to_live",
                    TimeToLiveSpecification={"Enabled": True, "AttributeName": "expires"},
                )

    def _create(self) -> None:
        try:
            self.call(
                "create_table",
                KeySchema=_KEY_SCHEMA,
                AttributeDefinitions=[{"AttributeName": name, "AttributeType": "S"} for name in ("pk", "sk")],
                BillingMode="PAY_PER_REQUEST",
            )
        except AwsError as error:
            if error.code != "ResourceInUseException":  # Another `apply` got there first.
                raise

    def check_ours(self) -> None:
        """Refuse a table that holds items but no catalog: it is somebody's data."""
        if self.catalog().revision or not self.call("scan", Limit=1, ConsistentRead=True)["Items"]:
            return
        if not self.catalog().revision:  # Asked again: the item may be another `apply`'s new catalog.
            raise CatalogError(
                f"table {self.name} holds items that sortview did not write; name a new or empty table"
            )
