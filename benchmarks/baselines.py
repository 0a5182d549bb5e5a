"""What a user writes instead. Clients are made once, and nothing is written that need not be."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import boto3
from aws_lambda_powertools.utilities.batch import BatchProcessor, EventType, process_partial_response
from boto3.dynamodb.types import TypeDeserializer

from benchmarks.harness import LISTINGS, SOURCE
from benchmarks.workloads.tickets import STATUSES, members
from benchmarks.workloads.workload import untagged
from sortview.dynamo import aws
from sortview_processor.engine.collector import collector_paused

THREADS = 32
FINISHED = {"batchItemFailures": []}


class Rows:
    """The rows of a ticket. `read` and `text` take a value out of its item's form, and put text into it."""

    def __init__(self, workload, read=lambda value: value, text=str):
        self._partitions = workload.partitions
        self._copied = (*workload.key_names, "status", "priority", "due", *workload.include)
        self._read, self._text = read, text

    def of(self, item):
        """By key."""
        read, text = self._read, self._text
        if not item or (status := read(item["status"])) == "closed":
            return {}
        urgency = 9 - int(read(item["priority"]))
        sk = f"{STATUSES.index(status)}#{urgency}#{read(item['due'])}#{read(item['id'])}"
        copied = {name: item[name] for name in self._copied}
        pks = [f"{field}#{each}" for field in self._partitions for each in members(read(item[field]))]
        return {(pk, sk): {"pk": text(pk), "sk": text(sk), **copied} for pk in pks}

    def difference(self, old_item, new_item):
        """The keys to delete, and the rows to put."""
        old, new = self.of(old_item), self.of(new_item)
        deletes = [{"pk": row["pk"], "sk": row["sk"]} for key, row in old.items() if key not in new]
        return deletes, [row for key, row in new.items() if row != old.get(key)]


def _actions(deletes, puts):
    actions = [{"Delete": {"TableName": LISTINGS, "Key": key}} for key in deletes]
    return actions + [{"Put": {"TableName": LISTINGS, "Item": row}} for row in puts]


def _slices(things, size):
    return [things[start : start + size] for start in range(0, len(things), size)]


@cache
def _pool():
    return ThreadPoolExecutor(THREADS)


class Tuned:
    """sortview's client settings, threads and paused collector; wire values; each key's net change only."""

    def __init__(self, workload):
        self._client = boto3.client("dynamodb", config=aws.CONFIG)
        self._key_names = workload.key_names
        self.rows = Rows(workload, untagged, lambda text: {"S": text})

    def _net_changes(self, event):
        """(key, last sequence number, deletes, puts) for each key."""
        first, last = {}, {}
        for record in event["Records"]:
            body = record["dynamodb"]
            key = "#".join([body["Keys"][name]["S"] for name in self._key_names])
            first.setdefault(key, body)
            last[key] = body
        for key, body in last.items():
            deletes, puts = self.rows.difference(first[key].get("OldImage"), body.get("NewImage"))
            yield key, body["SequenceNumber"], deletes, puts

    def safe(self, event):
        """One transaction an item, guarded by a version item. An item with over 99 writes takes several."""

        def commit(change):
            key, sequence, deletes, puts = change
            version = {
                "TableName": LISTINGS,
                "Item": {"pk": {"S": f"version#{key}"}, "sk": {"S": "version"}, "seq": {"N": sequence}},
                "ConditionExpression": "attribute_not_exists(pk) OR seq <= :seq",
                "ExpressionAttributeValues": {":seq": {"N": sequence}},
            }
            for actions in _slices(_actions(deletes, puts), 99):
                self._client.transact_write_items(TransactItems=[{"Put": version}, *actions])

        with collector_paused():
            list(_pool().map(commit, self._net_changes(event)))
        return FINISHED

    def blind(self, event):
        """Low-level BatchWriteItem: neither atomic nor safe to retry."""

        def write(requests):
            waiting = {LISTINGS: requests}
            while waiting:
                waiting = self._client.batch_write_item(RequestItems=waiting)["UnprocessedItems"]

        with collector_paused():
            requests = []
            for _, _, deletes, puts in self._net_changes(event):
                requests += [{"DeleteRequest": {"Key": key}} for key in deletes]
                requests += [{"PutRequest": {"Item": row}} for row in puts]
            list(_pool().map(write, _slices(requests, 25)))
        return FINISHED


class FirstDraft:
    """What people write first: boto3's resource, on one thread."""

    def __init__(self, workload):
        dynamodb = boto3.resource("dynamodb")
        self._source, self.listings = dynamodb.Table(SOURCE), dynamodb.Table(LISTINGS)
        self._rows = Rows(workload)
        self._processor = BatchProcessor(EventType.DynamoDBStreams)
        self._deserializer = TypeDeserializer()

    def per_record(self, event):
        """Powertools' BatchProcessor, with one Delete+Put transaction a record."""

        def handle(record):
            images = record.dynamodb.old_image, record.dynamodb.new_image
            if actions := _actions(*self._rows.difference(*images)):
                self.listings.meta.client.transact_write_items(TransactItems=actions)

        return process_partial_response(event, handle, self._processor)

    def batch_writer(self, event):
        """boto3's batch_writer: neither atomic nor safe to retry."""
        with self.listings.batch_writer(overwrite_by_pkeys=["pk", "sk"]) as batch:
            for record in event["Records"]:
                old, new = (
                    self._deserializer.deserialize({"M": record["dynamodb"].get(image, {})})
                    for image in ("OldImage", "NewImage")
                )
                deletes, puts = self._rows.difference(old, new)
                for key in deletes:
                    batch.delete_item(Key=key)
                for row in puts:
                    batch.put_item(Item=row)
        return FINISHED

    def backfill(self):
        """A Scan feeding batch_writer."""
        request = {"ConsistentRead": True}
        with self.listings.batch_writer() as batch:
            while True:
                page = self._source.scan(**request)
                for item in page["Items"]:
                    for row in self._rows.of(item).values():
                        batch.put_item(Item=row)
                if "LastEvaluatedKey" not in page:
                    return
                request["ExclusiveStartKey"] = page["LastEvaluatedKey"]
