"""A stream record, from any of the shapes it travels in: Lambda, GetRecords, Pipes, or typed by hand."""

from datetime import UTC, datetime
from typing import Any, NamedTuple

from sortview.errors import RecordError
from sortview.stored.keys import key_id
from sortview.values import Item, read_item

_EVENT_NAMES = ("INSERT", "MODIFY", "REMOVE")
_KEY_BYTES = 2048


class Record(NamedTuple):
    key: Item
    key_id: str
    image: Item | None  # None for a REMOVE.
    sequence: int | None
    stream: str
    name: str
    body: dict[str, Any]  # The raw `dynamodb` object, for what is read only on demand.

    def old_image(self) -> Item | None:
        old = self.body.get("OldImage")
        return _read(old, "OldImage") | self.key if old else None

    def created(self) -> float | None:
        """Epoch seconds. DynamoDB rounds down to the second, so this never orders records."""
        given = self.body.get("ApproximateCreationDateTime")
        if given is None:
            return None
        try:
            moment = datetime.fromisoformat(given) if isinstance(given, str) else given
            if isinstance(moment, datetime):
                return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
            return float(moment) / (1000 if moment > 1e11 else 1)
        except (TypeError, ValueError, OverflowError):
            raise RecordError("ApproximateCreationDateTime must be epoch seconds or ISO 8601") from None


def read_record(raw: object) -> Record:
    """Read a whole record, or just its inner `dynamodb` object."""
    if not isinstance(raw, dict):
        raise RecordError("this is not a JSON object; each record must be one")
    body = raw.get("dynamodb", raw)
    if not isinstance(body, dict) or not body.get("Keys"):
        raise RecordError(_not_a_record(raw))
    key = _read(body["Keys"], "Keys")
    if len(key) > 2:
        raise RecordError(f"Keys has {len(key)} attributes; give only the table's one or two key attributes")
    for attribute, value in key.items():
        if not 0 < len(value.get("S") or value.get("N") or value.get("B") or "") <= _KEY_BYTES:
            raise RecordError(
                f"key attribute {attribute!r} must be an S, N or B of 1 to {_KEY_BYTES:,} bytes"
            )
    name = raw.get("eventName") or _infer_name(body)
    if name not in _EVENT_NAMES:
        raise RecordError("eventName must be INSERT, MODIFY or REMOVE")
    image = None
    if name != "REMOVE":
        if body.get("NewImage") is None:
            raise RecordError(
                f"this {name} has no NewImage; set the stream's StreamViewType to NEW_AND_OLD_IMAGES"
            )
        image = _read(body["NewImage"], "NewImage")
        image.update(key)  # Typed events often leave the key out of the image.
    stream = raw.get("eventSourceARN")
    return Record(key, key_id(key), image, _sequence(body), stream if type(stream) is str else "", name, body)


def _read(raw: object, where: str) -> Item:
    try:
        return read_item(raw)
    except ValueError as error:
        raise RecordError(f"{where}: {error}") from None


def _infer_name(body: dict[str, Any]) -> str:
    if body.get("NewImage") is not None:
        return "MODIFY"
    # A lone old image is a delete, unless the stream never carries new ones.
    view = body.get("StreamViewType")
    if (body.get("OldImage") and view != "OLD_IMAGE") or view in ("NEW_IMAGE", "NEW_AND_OLD_IMAGES"):
        return "REMOVE"
    raise RecordError(
        "this record has no eventName and no NewImage; add the eventName, "
        "and set the stream's StreamViewType to NEW_AND_OLD_IMAGES"
    )


def _sequence(body: dict[str, Any]) -> int | None:
    given = body.get("SequenceNumber")
    if given is None or given == "":
        return None
    text = str(given)
    if not (text.isdigit() and text.isascii() and len(text) <= 100):
        raise RecordError("SequenceNumber must be up to 100 digits; correct it, or leave it out")
    return int(text)  # Widths vary, so text would compare wrongly.


def _not_a_record(raw: dict[str, Any]) -> str:
    if "kinesis" in raw or raw.get("eventSource") == "aws:kinesis" or "PartitionKey" in raw:
        return (
            "this is a Kinesis record, and Kinesis does not keep an item's changes in order; "
            "turn on DynamoDB Streams (StreamViewType NEW_AND_OLD_IMAGES) and use that as the event source"
        )
    if "Item" in raw or "Items" in raw:
        return "this is a table export or scan, not a stream record; `sortview apply` lists existing items"
    return "this is not a DynamoDB stream record, which has dynamodb.Keys; `sortview record` writes real ones"
