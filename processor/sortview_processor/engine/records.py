"""A stream record, from any of the shapes it travels in: Lambda, GetRecords, Pipes, or typed by hand."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sortview.errors import RecordError
from sortview.stored.catalog import Generation
from sortview.stored.keys import key_id
from sortview.values import Item, read_item

_EVENT_NAMES = ("INSERT", "MODIFY", "REMOVE")
_KEY_BYTES = 2048


@dataclass(slots=True)
class Record:
    key: Item
    key_id: str
    image: Item | None  # None for a REMOVE, and if the record is bare.
    sequence: int | None
    stream: str | None
    name: str
    body: dict[str, Any]  # The raw `dynamodb` object, for what is read only on demand.

    @property
    def bare(self) -> bool:
        """Whether it says only that its key changed, as on a KEYS_ONLY or OLD_IMAGE stream."""
        if self.name == "REMOVE":
            return self.body.get("StreamViewType") in ("KEYS_ONLY", "OLD_IMAGE")
        return self.image is None

    def old_image(self, attributes: Iterable[str] | None = None) -> Item | None:
        old = self.body.get("OldImage")
        return _read(old, "OldImage", attributes) | self.key if old else None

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


def attributes_used(generations: Iterable[Generation]) -> list[str] | None:
    """The attributes of an image that are worth reading, or None if all are."""
    used = [generation.projection.attributes for generation in generations]
    return None if None in used else sorted({name for own in used for name in own or ()})


def read_record(raw: object, attributes: Iterable[str] | None = None, numbered: bool = True) -> Record:
    """Read a whole record, or just its inner `dynamodb` object. Its image may be kept to some attributes."""
    if not isinstance(raw, dict):
        raise RecordError("this is not a JSON object; each record must be one")
    body = raw.get("dynamodb", raw)
    if not isinstance(body, dict) or not body.get("Keys") or "recordFormat" in raw:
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
    if name != "REMOVE" and (new := body.get("NewImage")) is not None:
        image = _read(new, "NewImage", attributes)
        image.update(key)  # Typed events often leave the key out of the image.
    stream, sequence = raw.get("eventSourceARN"), _sequence(body) if numbered else None
    return Record(key, key_id(key), image, sequence, stream if type(stream) is str else None, name, body)


def _read(raw: object, where: str, attributes: Iterable[str] | None = None) -> Item:
    try:
        return read_item(raw, attributes)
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
        raise RecordError(
            "SequenceNumber must be up to 100 digits; correct it, leave it out, or use --file-order"
        )
    return int(text)  # Widths vary, so text would compare wrongly.


def _not_a_record(raw: dict[str, Any]) -> str:
    if raw.keys() & {"kinesis", "PartitionKey", "recordFormat"} or raw.get("eventSource") == "aws:kinesis":
        return (
            "this is a Kinesis record, and Kinesis does not keep an item's changes in order; "
            "turn on DynamoDB Streams (StreamViewType NEW_AND_OLD_IMAGES) and use that as the event source"
        )
    if "Item" in raw or "Items" in raw:
        return "this is a table export or scan, not a stream record; `sortview preview` lists such items"
    return "this is not a DynamoDB stream record, which has dynamodb.Keys; `sortview record` writes real ones"
