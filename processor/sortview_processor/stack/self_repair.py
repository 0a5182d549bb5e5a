"""Self-repair: refreshing the keys of the batches that Lambda gave up on, and noticing a dead stream.

A failure document is deleted only once every key in it is committed, so the bucket holds exactly the
batches that are still unmended.
"""

import io
import time
from collections.abc import Iterator
from typing import Any

from sortview.dynamo import aws
from sortview.errors import AwsError, RecordError, SortviewError
from sortview_processor import runtime
from sortview_processor.builds.apply import mark_stale
from sortview_processor.drift.repair import refresh_records
from sortview_processor.engine.changes import concerns
from sortview_processor.engine.records import Record
from sortview_processor.recordings.event_files import FAILURE_PREFIX, read_stream, records_in
from sortview_processor.recordings.json_stream import JsonStream
from sortview_processor.stack.release import attached_source
from sortview_processor.storage.dynamo import DynamoStore
from sortview_processor.storage.scan import Pace

REPORTING_SECONDS = 10
_LEASE = {"pk": {"S": "repair"}, "sk": {"S": "lease"}}


class Bucket:
    def __init__(self, name: str) -> None:
        self.name = name
        self._client = aws.connect("s3")

    def documents(self) -> Iterator[str]:
        after: dict[str, str] = {}
        while True:
            with aws.translated(f"bucket {self.name}"):
                found = self._client.list_objects_v2(Bucket=self.name, Prefix=FAILURE_PREFIX, **after)
            if not (keys := [each["Key"] for each in found.get("Contents", ())]):
                return
            yield from keys
            after = {"StartAfter": keys[-1]}

    def records(self, key: str) -> list[Record]:
        """None at all if another invocation has mended this batch already."""
        try:
            with aws.translated(f"bucket {self.name}"):
                body = self._client.get_object(Bucket=self.name, Key=key)["Body"].read()
        except AwsError as error:
            if error.code != "NoSuchKey":
                raise
            return []
        name = f"s3://{self.name}/{key}"
        try:
            records = list(read_stream(JsonStream(io.StringIO(body.decode())), name, records_in))
        except UnicodeError:
            records = []
        if not records:
            raise RecordError(f"{name} holds no records; run `sortview verify --repair`, then delete it")
        return records

    def delete(self, key: str) -> None:
        with aws.translated(f"bucket {self.name}"):
            self._client.delete_object(Bucket=self.name, Key=key)


def handler(event: dict[str, Any], context: Any) -> None:
    """Each new document starts an invocation, and so does the schedule.

    The outage that failed a batch is likely to fail its first repair too, so each takes up all that are left.
    """
    seconds = context.get_remaining_time_in_millis() / 1000
    store, settings = runtime.projection_store(), runtime.settings()
    bucket = Bucket(runtime.required(settings.failures, "SORTVIEW_FAILURES"))
    if not (new := event.get("detail", {}).get("object")):
        runtime.publish(store.name, _delivery_faults(store))
    elif not _matters(store, bucket.records(new["key"])):
        bucket.delete(new["key"])  # A first deploy meets a day of these.
        return
    mender = _Mender(store, bucket, Pace(settings.rate), time.monotonic() + seconds - REPORTING_SECONDS)
    # One at a time, or a flood of documents would be a flood of reads on the source. The bucket is listed
    # again once the lease is given up, since an invocation that found it taken has left its document.
    while mender.has_work() and _take_lease(store, mender.deadline):
        try:
            mender.mend_all()
        finally:
            store.put(_LEASE | {"expires": {"N": "0"}})
    if causes := list(mender.unmended.values()):
        raise SortviewError(f"{len(causes)} of the batches in {bucket.name} are not mended: {causes[0]}")


def _matters(store: DynamoStore, records: list[Record]) -> bool:
    due = store.catalog().due(store.now())
    return any(concerns(generation, record) for generation in due for record in records)


def _take_lease(store: DynamoStore, deadline: float) -> bool:
    """It lasts as long as this invocation can."""
    now = store.now()
    until = {"expires": {"N": str(int(now + deadline - time.monotonic()) + REPORTING_SECONDS + 1)}}
    return store.put_if(_LEASE | until, "attribute_not_exists(pk) OR expires < :was", {"N": str(int(now))})


class _Mender:
    def __init__(self, store: DynamoStore, bucket: Bucket, pace: Pace, deadline: float) -> None:
        self.deadline = deadline
        self.unmended: dict[str, SortviewError] = {}
        self._store = store
        self._bucket = bucket
        self._pace = pace

    def has_work(self) -> bool:
        return any(key not in self.unmended for key in self._bucket.documents())

    def mend_all(self) -> None:
        for key in self._bucket.documents():
            if time.monotonic() >= self.deadline:
                raise SortviewError(
                    f"time ran out with batches left in {self._bucket.name}; the next run goes on"
                )
            try:
                if key not in self.unmended:
                    self._mend(key)
            except SortviewError as error:  # One that cannot be mended must not hold up the others.
                runtime.logger.error("Batch not mended", extra={"document": key, "cause": str(error)})
                self.unmended[key] = error

    def _mend(self, key: str) -> None:
        store, records = self._store, self._bucket.records(key)
        if _matters(store, records):
            runtime.publish(store.name, {"FailedBatches": 1})
            refresh_records(store, records, self._pace, self.deadline)
            runtime.logger.info("Batch mended", extra={"document": key, "records": len(records)})
        self._bucket.delete(key)


def _delivery_faults(store: DynamoStore) -> dict[str, int]:
    """A stream or mapping that is off or broken invokes nothing, so no other metric would show it."""
    faults = {"Detached": 0, "MappingProblem": 0, "FailedBatches": 0}
    uuid = runtime.required(runtime.settings().mapping, "SORTVIEW_MAPPING")
    try:
        mark_stale(store)
        attached_source(store)
        with aws.translated(f"mapping {uuid}"):
            mapping = aws.connect("lambda").get_event_source_mapping(UUID=uuid)
    except SortviewError as error:
        fault, cause = "Detached", str(error)
    else:
        fault, cause = "MappingProblem", mapping.get("LastProcessingResult", "")
        if mapping["State"] in ("Disabled", "Disabling"):
            fault = "Detached"
            cause = f"the mapping is off; run: aws lambda update-event-source-mapping --uuid {uuid} --enabled"
        elif not cause.startswith("PROBLEM"):
            return faults
    runtime.logger.error("Changes are not reaching the projection", extra={"cause": cause})
    return faults | {fault: 1}
