"""What a competent user writes instead. Clients are made once, and nothing is written that need not be."""

import boto3
from aws_lambda_powertools.utilities.batch import BatchProcessor, EventType, process_partial_response
from boto3.dynamodb.types import TypeDeserializer

from benchmarks.harness import LISTINGS, SOURCE
from benchmarks.workloads import STATUSES, members


class HandWritten:
    def __init__(self, workload):
        self._workload = workload
        self._copied = (*workload.key_names, "status", "priority", "due", *workload.include)
        dynamodb = boto3.resource("dynamodb")
        self.source, self.listings = dynamodb.Table(SOURCE), dynamodb.Table(LISTINGS)
        self._processor = BatchProcessor(EventType.DynamoDBStreams)
        self._deserializer = TypeDeserializer()

    def rows(self, item):
        """An item's rows, by key."""
        if not item or item["status"] == "closed":
            return {}
        sk = f"{STATUSES.index(item['status'])}#{9 - item['priority']}#{item['due']}#{item['id']}"
        copied = {name: item[name] for name in self._copied}
        return {
            (pk, sk): {"pk": pk, "sk": sk, **copied}
            for field in self._workload.partitions
            for pk in (f"{field}#{partition}" for partition in members(item[field]))
        }

    def _difference(self, old_item, new_item):
        old, new = self.rows(old_item), self.rows(new_item)
        deletes = [{"pk": pk, "sk": sk} for pk, sk in old if (pk, sk) not in new]
        return deletes, [row for key, row in new.items() if row != old.get(key)]

    def per_record(self, event):
        """Powertools' BatchProcessor, with one Delete+Put transaction a record."""

        def handle(record):
            deletes, puts = self._difference(record.dynamodb.old_image, record.dynamodb.new_image)
            actions = [{"Delete": {"TableName": LISTINGS, "Key": key}} for key in deletes]
            actions += [{"Put": {"TableName": LISTINGS, "Item": row}} for row in puts]
            if actions:
                self.listings.meta.client.transact_write_items(TransactItems=actions)

        return process_partial_response(event, handle, self._processor)

    def batch_writer(self, event):
        """boto3's batch_writer: fast, but neither atomic nor safe to retry."""
        with self.listings.batch_writer(overwrite_by_pkeys=["pk", "sk"]) as batch:
            for record in event["Records"]:
                old, new = (
                    self._deserializer.deserialize({"M": record["dynamodb"].get(image, {})})
                    for image in ("OldImage", "NewImage")
                )
                deletes, puts = self._difference(old, new)
                for key in deletes:
                    batch.delete_item(Key=key)
                for row in puts:
                    batch.put_item(Item=row)
        return {"batchItemFailures": []}

    def backfill(self):
        """A Scan feeding batch_writer."""
        request = {"ConsistentRead": True}
        with self.listings.batch_writer() as batch:
            while True:
                page = self.source.scan(**request)
                for item in page["Items"]:
                    for row in self.rows(item).values():
                        batch.put_item(Item=row)
                if "LastEvaluatedKey" not in page:
                    return
                request["ExclusiveStartKey"] = page["LastEvaluatedKey"]
