"""Reading a DynamoDB stream without Lambda, for `record` and `follow`."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from sortview.dynamo import aws
from sortview.dynamo.clock import Clock
from sortview.errors import AwsError

POLL_SECONDS = 0.25  # Lambda's own rate.
RELIST_SECONDS = 10
QUIET_PAGES = 50
"""An open shard has no end, and an empty page does not show one. So many in a row count as caught up."""


@dataclass
class _Shard:
    parent: str | None
    iterator: str | None = None
    last: str | None = None  # The sequence number of the last record handed on.
    ended: bool = False  # It takes no more records, however many empty pages lie before its last.
    drained: bool = False


class StreamReader:
    """Reads from the oldest record kept, and each shard's parent before the shard."""

    def __init__(self, client: Any, arn: str) -> None:
        self._client = client
        self._arn = arn
        self._shards: dict[str, _Shard] = {}
        self._listed_at = 0.0
        self._clock = Clock()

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
        caught_up: set[str] = set()
        self._list_shards()
        started = self._clock.now()
        while names := [
            name for name in self._readable() if name not in caught_up or self._shards[name].ended
        ]:
            for name in names:
                yield from self._read_on(name, started)
                caught_up.add(name)
            self._list_shards()  # A shard may have ended meanwhile, and has children then.

    def _read_on(self, name: str, started: float) -> Iterator[list[dict[str, Any]]]:
        shard, quiet = self._shards[name], 0
        while not shard.drained and (shard.ended or quiet < QUIET_PAGES):
            records = self._read(name)
            quiet = 0 if records else quiet + 1
            if records:
                yield records
                created = records[-1]["dynamodb"].get("ApproximateCreationDateTime")
                if not shard.ended and created and created.timestamp() > started + 1:
                    return  # A busy shard is never quiet.

    def _readable(self) -> list[str]:
        # A parent that is not listed has aged out of the stream.
        waiting = {name for name, shard in self._shards.items() if not shard.drained}
        return [
            name for name, shard in self._shards.items() if name in waiting and shard.parent not in waiting
        ]

    def _list_shards(self) -> bool:
        """Learn of new shards. Returns whether the stream is still on."""
        request = {"StreamArn": self._arn}
        while True:
            found = self._call(self._client.describe_stream, **request)["StreamDescription"]
            for shard in found["Shards"]:
                known = self._shards.setdefault(shard["ShardId"], _Shard(shard.get("ParentShardId")))
                known.ended |= "EndingSequenceNumber" in shard.get("SequenceNumberRange", ())
            if not found.get("LastEvaluatedShardId"):
                # A paged listing can show a parent as open beside its child.
                for parent in self._shards.keys() & {shard.parent for shard in self._shards.values()}:
                    self._shards[parent].ended = True
                self._listed_at = time.monotonic()
                return bool(found["StreamStatus"] != "DISABLED")
            request["ExclusiveStartShardId"] = found["LastEvaluatedShardId"]

    def _read(self, name: str) -> list[dict[str, Any]]:
        shard = self._shards[name]
        try:
            page = self._call(self._client.get_records, ShardIterator=shard.iterator or self._open(name))
        except AwsError as error:
            if error.code != "ExpiredIteratorException":
                raise
            page = self._call(self._client.get_records, ShardIterator=self._open(name))
        shard.iterator = page.get("NextShardIterator")
        shard.drained = not shard.iterator
        if records := page["Records"]:
            shard.last = records[-1]["dynamodb"]["SequenceNumber"]
        return [record | {"eventSourceARN": self._arn} for record in records]

    def _open(self, name: str) -> str:
        start = {"ShardIteratorType": "TRIM_HORIZON"}
        if last := self._shards[name].last:
            start = {"ShardIteratorType": "AFTER_SEQUENCE_NUMBER", "SequenceNumber": last}
        return str(
            self._call(self._client.get_shard_iterator, StreamArn=self._arn, ShardId=name, **start)[
                "ShardIterator"
            ]
        )

    def _call(self, call: Callable[..., dict[str, Any]], **request: object) -> dict[str, Any]:
        try:
            with aws.translated(f"stream {self._arn}"):
                reply = call(**request)
        except AwsError as error:
            if error.code != "TrimmedDataAccessException":
                raise
            raise AwsError(
                "records were trimmed from the stream (it keeps 24 hours) before they were read; "
                "start again, and mend the gap with `sortview verify --repair`",
                error.code,
            ) from error
        self._clock.observe(reply)
        return reply
