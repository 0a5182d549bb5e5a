"""No local engine has several shards, empty pages or expiring iterators, so a scripted stream stands in."""

import pytest
from botocore.exceptions import ClientError

from sortview.errors import AwsError
from sortview_processor.stream.poller import StreamReader


class Stream:
    """Shards are (parent, slots, closed). A slot is a sequence number, or None for an empty page."""

    def __init__(self, shards, errors=None, status="ENABLED"):
        self.shards, self.errors, self.status = shards, errors or {}, status

    def describe_stream(self, StreamArn, ExclusiveStartShardId=None):
        names = list(self.shards)
        name = names[names.index(ExclusiveStartShardId) + 1 if ExclusiveStartShardId else 0]
        page = {
            "StreamStatus": self.status,
            "Shards": [{"ShardId": name, "ParentShardId": self.shards[name][0]}],
        }
        if self.shards[name][2]:
            page["Shards"][0]["SequenceNumberRange"] = {"EndingSequenceNumber": "9"}
        return {"StreamDescription": page | ({} if name == names[-1] else {"LastEvaluatedShardId": name})}

    def get_shard_iterator(self, StreamArn, ShardId, ShardIteratorType, SequenceNumber=None):
        start = self.shards[ShardId][1].index(SequenceNumber) + 1 if SequenceNumber else 0
        return {"ShardIterator": f"{ShardId} {start}"}

    def get_records(self, ShardIterator):
        if code := self.errors.pop(ShardIterator, None):
            raise ClientError({"Error": {"Code": code}}, "GetRecords")
        name, at = ShardIterator.split()
        _, slots, closed = self.shards[name]
        found = [{"dynamodb": {"SequenceNumber": slot}} for slot in slots[int(at) : int(at) + 1] if slot]
        ended = closed and int(at) >= len(slots)
        return {"Records": found} | ({} if ended else {"NextShardIterator": f"{name} {int(at) + 1}"})


def numbers(batches):
    return [each["dynamodb"]["SequenceNumber"] for batch in batches for each in batch]


FAMILY = {
    "grandchild": ("child", ["5"], False),
    "child": ("parent", [None, None, "3", None, "4"], True),
    "parent": ("aged out", ["1", "2"], True),
}


def test_parents_are_drained_before_children_across_shard_pages_and_empty_pages():
    assert numbers(StreamReader(Stream(FAMILY), "arn").batches(follow=False)) == list("12345")


def test_following_reads_the_same_order():
    reader = StreamReader(Stream(FAMILY), "arn")
    assert numbers(batch for _ in range(20) for batch in reader.poll()) == list("12345")


def test_an_expired_iterator_resumes_after_the_last_record():
    stream = Stream(FAMILY, {"child 4": "ExpiredIteratorException"})
    assert numbers(StreamReader(stream, "arn").batches(follow=False)) == list("12345")
    assert not stream.errors


def test_trimmed_records_are_an_error_not_a_gap():
    with pytest.raises(AwsError, match="verify --repair"):
        list(
            StreamReader(Stream(FAMILY, {"parent 1": "TrimmedDataAccessException"}), "arn").batches(
                follow=False
            )
        )


def test_following_a_stream_that_was_turned_off_ends_with_the_remedy():
    batches = StreamReader(Stream({"only": (None, ["1"], True)}, status="DISABLED"), "arn").batches(
        follow=True
    )
    assert numbers([next(batches)]) == ["1"]
    with pytest.raises(AwsError, match="was turned off"):
        next(batches)


@pytest.mark.parametrize("child", [{}, {"child": ("parent", ["3"], False)}], ids=["last", "with a child"])
def test_a_closed_shard_is_read_to_its_end_however_many_pages_are_empty(child):
    stream = Stream({"parent": (None, ["1", *[None] * 200, "2"], True)} | child)
    assert numbers(StreamReader(stream, "arn").batches(follow=False)) == ["1", "2", *["3"] * len(child)]
