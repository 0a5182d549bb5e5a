"""Reading a DynamoDB stream without Lambda, for `record` and `follow`."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sortview.dynamo import aws
from sortview.errors import AwsError

POLL_SECONDS = 0.25  # Lambda's own rate.
RELIST_SECONDS = 10
QUIET_PAGES = 50
"""An empty page is not the end of a shard, and an open shard has no end. So many in a row count as one."""


@dataclass
class _Shard:
    parent: str | None
    iterator: str | None = None
    last: str | None = None  # The sequence number of the last record handed on.
    closed: bool = False


class StreamReader:
    """Reads from the oldest record kept, and each shard's parent before the shard."""

    def __init__(self, client: aws.Client, arn: str) -> None:
        self._client = client
        self._arn = arn
        self._shards: dict[str, _Shard] = {}
        self._listed_at = 0.0

    def batches(self, *, follow: bool) -> Iterator[list[dict[str, Any]]]:
        """Records in Lambda's shape. Without `follow`, it ends once it has caught up with its own start."""
        if not follow:
            yield from self._catch_up()
            return
        while True:
            if not (records := self.poll()):
                time.sleep(POLL_SECONDS)
            yield from records

    def poll(self) -> list[list[dict[str, Any]]]:
        """One page from each shard that may be read now."""
        relist = not self._readable() or time.monotonic() - self._listed_at > RELIST_SECONDS
        if relist and not self._list_shards() and not self._readable():
            raise AwsError(f"stream {self._arn} was turned off; turn it on, then run `sortview apply`")
        return [records for name in self._readable() if (records := self._read(name))]

    def _catch_up(self) -> Iterator[list[dict[str, Any]]]:
        started = time.time()
        visited: set[str] = set()
        while True:
            self._list_shards()  # Again each round: a shard that closed has children by now.
            if not (names := [name for name in self._readable() if name not in visited]):
                return
            for name in names:
                visited.add(name)
                quiet = 0
                while quiet < QUIET_PAGES and not self._shards[name].closed:
                    records = self._read(name)
                    quiet = 0 if records else quiet + 1
                    if records:
                        yield records
                        created = records[-1]["dynamodb"].get("ApproximateCreationDateTime")
                        if created and created.timestamp() > started + 1:  # A busy shard is never quiet.
                            break

    def _readable(self) -> list[str]:
        # A parent that is not listed has aged out of the stream.
        waiting = {name for name, shard in self._shards.items() if not shard.closed}
        return [
            name for name, shard in self._shards.items() if name in waiting and shard.parent not in waiting
        ]

    def _list_shards(self) -> bool:
        """Learn of new shards. Returns whether the stream is still on."""
        request = {"StreamArn": self._arn}
        while True:
            found = self._call("describe_stream", **request)["StreamDescription"]
            for shard in found["Shards"]:
                self._shards.setdefault(shard["ShardId"], _Shard(shard.get("ParentShardId")))
            if not found.get("LastEvaluatedShardId"):
                self._listed_at = time.monotonic()
                return bool(found["StreamStatus"] != "DISABLED")
            request["ExclusiveStartShardId"] = found["LastEvaluatedShardId"]

    def _read(self, name: str) -> list[dict[str, Any]]:
        shard = self._shards[name]
        try:
            page = self._call("get_records", ShardIterator=shard.iterator or self._open(name))
        except AwsError as error:
            if error.code != "ExpiredIteratorException":
                raise
            page = self._call("get_records", ShardIterator=self._open(name))
        shard.iterator = page.get("NextShardIterator")
        shard.closed = not shard.iterator
        if records := page["Records"]:
            shard.last = records[-1]["dynamodb"]["SequenceNumber"]
        return [record | {"eventSourceARN": self._arn} for record in records]

    def _open(self, name: str) -> str:
        start = {"ShardIteratorType": "TRIM_HORIZON"}
        if last := self._shards[name].last:
            start = {"ShardIteratorType": "AFTER_SEQUENCE_NUMBER", "SequenceNumber": last}
        return str(
            self._call("get_shard_iterator", StreamArn=self._arn, ShardId=name, **start)["ShardIterator"]
        )

    def _call(self, operation: str, **request: object) -> dict[str, Any]:
        try:
            return aws.call(self._client, operation, f"stream {self._arn}", **request)
        except AwsError as error:
            if error.code != "TrimmedDataAccessException":
                raise
            raise AwsError(
                "records were trimmed from the stream (it keeps 24 hours) before they were read; "
                "start again, and mend the gap with `sortview verify --repair`",
                error.code,
            ) from error
