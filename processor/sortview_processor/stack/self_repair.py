"""Self-repair: refreshing the keys of the batches that Lambda gave up on, and noticing a dead stream.

A failure document is deleted only once every key in it is committed, so the bucket holds exactly the
batches that are still unmended.
"""

import io
import os
import time
from collections.abc import Iterator
from typing import Any

from aws_lambda_powertools.metrics import MetricUnit

from sortview.dynamo import aws
from sortview.errors import AwsError, RecordError, SortviewError
from sortview_processor.drift.repair import refresh
from sortview_processor.engine.records import Record
from sortview_processor.handler import logger, metrics, projection_store
from sortview_processor.recordings.event_files import FAILURE_PREFIX, read_stream
from sortview_processor.recordings.json_stream import JsonStream
from sortview_processor.stack.release import attached_source
from sortview_processor.storage.dynamo import DynamoStore

REPORTING_SECONDS = 10


class Bucket:
    def __init__(self, name: str) -> None:
        self.name = name
        self.client = aws.connect("s3")

    def call(self, operation: str, **request: str) -> dict[str, Any]:
        return aws.call(self.client, operation, f"bucket {self.name}", Bucket=self.name, **request)

    def documents(self) -> Iterator[str]:
        after: dict[str, str] = {}
        while found := self.call("list_objects_v2", Prefix=FAILURE_PREFIX, **after).get("Contents"):
            yield from (each["Key"] for each in found)
            after = {"StartAfter": found[-1]["Key"]}

    def records(self, key: str) -> list[Record]:
        """None at all if another invocation has mended this batch already."""
        try:
            body = self.call("get_object", Key=key)["Body"].read()
        except AwsError as error:
            if error.code != "NoSuchKey":
                raise
            return []
        name = f"s3://{self.name}/{key}"
        try:
            records = list(read_stream(JsonStream(io.StringIO(body.decode())), name))
        except UnicodeError:
            records = []
        if not records:
            raise RecordError(f"{name} holds no records; run `sortview verify --repair`, then delete it")
        return records


def handler(event: dict[str, Any], context: Any) -> None:
    """A new object names one document. The schedule names none, and takes up all that are left.

    The outage that failed a batch is likely to fail its first repair too.
    """
    deadline = time.monotonic() + context.get_remaining_time_in_millis() / 1000 - REPORTING_SECONDS
    store, bucket = projection_store(), Bucket(os.environ["SORTVIEW_FAILURES"])
    if new := event.get("detail", {}).get("object"):
        _mend(store, bucket, new["key"], deadline)
        return
    _count(store, "Detached", _is_detached(store))
    unmended = 0
    for key in bucket.documents():
        if time.monotonic() >= deadline:
            raise SortviewError(f"time ran out with batches left in {bucket.name}; the next run goes on")
        try:
            _mend(store, bucket, key, deadline)
        except SortviewError as error:  # One that cannot be mended must not hold up the others.
            logger.error("Batch not mended", extra={"document": key, "cause": str(error)})
            unmended += 1
    if unmended:
        raise SortviewError(f"{unmended} of the batches in {bucket.name} are not mended; the log says why")


def _mend(store: DynamoStore, bucket: Bucket, key: str, deadline: float) -> None:
    if not (records := bucket.records(key)):
        return
    now = time.time()
    generations = [each for each in store.catalog().generations if each.source and each.maintained(now)]
    # A first deploy meets records that are already too old. The scan covers those, so they raise no alarm.
    newest = records[-1].created() or now
    _count(store, "FailedBatches", any(newest + 1 > each.registered for each in generations))
    refresh(store, generations, [record.key for record in records], deadline).check()
    bucket.call("delete_object", Key=key)
    logger.info("Batch mended", extra={"document": key, "records": len(records)})


def _is_detached(store: DynamoStore) -> bool:
    """A stream or mapping that is turned off invokes nothing, so no other metric would show it."""
    try:
        attached_source(store)
        uuid = os.environ["SORTVIEW_MAPPING"]
        mapping = aws.call(aws.connect("lambda"), "get_event_source_mapping", f"mapping {uuid}", UUID=uuid)
    except SortviewError as error:
        cause = str(error)
    else:
        if mapping["State"] not in ("Disabled", "Disabling"):
            return False
        cause = f"the mapping is off; run: aws lambda update-event-source-mapping --uuid {uuid} --enabled"
    logger.error("Changes are not reaching the projection", extra={"cause": cause})
    return True


def _count(store: DynamoStore, metric: str, happened: bool) -> None:
    metrics.add_dimension("Table", store.name)
    metrics.add_metric(metric, MetricUnit.Count, int(happened))
    metrics.flush_metrics()
