"""Stream records, written from plain Python items."""

import json
from base64 import b64encode

from boto3.dynamodb.types import TypeSerializer

from tests.support.projections import STREAM


def wire(item):
    return {name: TypeSerializer().serialize(value) for name, value in item.items()}


def record(sequence, old, new, keys=("PK",), stream=STREAM, created=None):
    """The record, as Lambda delivers it, of an item going from `old` to `new`. Either may be None."""
    body = {"Keys": wire({name: (new or old)[name] for name in keys}), "StreamViewType": "NEW_AND_OLD_IMAGES"}
    if sequence is not None:
        body["SequenceNumber"] = str(sequence)
    if created is not None:
        body["ApproximateCreationDateTime"] = created
    if old:
        body["OldImage"] = wire(old)
    if new:
        body["NewImage"] = wire(new)
    name = "MODIFY" if old and new else "INSERT" if new else "REMOVE"
    return as_delivered(
        {"eventName": name, "eventSource": "aws:dynamodb", "eventSourceARN": stream, "dynamodb": body}
    )


def as_delivered(raw):
    """Binary as base64 and times as epoch seconds, which is how Lambda differs from GetRecords."""

    def spell(value):
        return b64encode(value).decode() if isinstance(value, bytes) else int(value.timestamp())

    return json.loads(json.dumps(raw, default=spell))


def json_lines(records):
    return "".join(json.dumps(each) + "\n" for each in records)
