"""The items in a file, for `preview`: `scan` output, an S3 export's files, or plain JSON."""

from collections.abc import Iterator, Sequence

from sortview.errors import RecordError, suggest
from sortview.values import Item, from_plain, read_item


def items_in(key_names: Sequence[str], document: object) -> Iterator[Item]:
    if not isinstance(document, dict):
        raise RecordError("this is not a JSON object; each item must be one")
    if all(name in document for name in key_names):
        yield _item(key_names, document)
    elif isinstance(items := document.get("Items"), list):
        for item in items:
            yield from items_in(key_names, item)
    elif isinstance(document.get("Item"), dict):
        yield from items_in(key_names, document["Item"])
    elif document.keys() & {"dataFileS3Key", "exportArn"}:
        raise RecordError("this is an export's manifest; name the files in its data folder")
    elif document.keys() & {"dynamodb", "Records", "NewImage", "Keys"}:
        raise RecordError("this is a record of a change, not an item; `sortview replay` reads those")
    else:
        name = next(name for name in key_names if name not in document)
        advice = suggest(name, list(document)[:20]) if document else "remove it"
        raise RecordError(f"this item has no {name!r}, which --key names; {advice}")


def _item(key_names: Sequence[str], document: dict[str, object]) -> Item:
    """A key is never a map, so a key that is one shows that the item has DynamoDB's type tags."""
    try:
        typed = isinstance(document[key_names[0]], dict)
        item: Item = read_item(document) if typed else from_plain(document)["M"]
    except ValueError as error:
        raise RecordError(str(error)) from None
    for name in key_names:
        if not any(item[name].get(kind) for kind in ("S", "N", "B")):
            raise RecordError(f"key attribute {name!r} must be text or a number, and not empty; correct it")
    return item
