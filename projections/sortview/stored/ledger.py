"""The ledger entry: what is known of one entity in one generation, and its stored form."""

from typing import Any, NamedTuple

import orjson

from sortview.errors import CatalogError
from sortview.stored.rows import Placement, Stamp
from sortview.values import Item, read_item, to_json

DEAD_SECONDS = 7 * 24 * 3600  # A stream keeps records for one day; failure files only name keys.


class Live(NamedTuple):
    """The slot of a source key whose item is listed, or rejected."""

    sequence: int
    key: Item
    placement: Placement | None  # Kept under `identity`, where another key's delete can bring it to light.


class Dead(NamedTuple):
    """The slot of a key that is deleted or not listed. It stops a late record from reviving the item."""

    sequence: int
    since: int


class Entry(NamedTuple):
    rev: str
    rows: dict[str, Stamp]  # By partition, so an entity cannot be in one twice.
    live: dict[str, Live]  # By `key_id`.
    dead: dict[str, Dead]  # By `key_id`, oldest first.
    unfinished: bool = False  # Rule 10: `rows` is part of the way to what the slots call for.
    rejected: str = ""
    refreshed: int = 0  # Rule 9: when it was last made to match the source, in epoch seconds.

    def slot(self, key_id: str) -> Live | Dead | None:
        return self.live.get(key_id) or self.dead.get(key_id)

    def kilobytes(self) -> int:
        """An estimate of the stored size, without encoding it."""
        size = 400 + sum(map(len, self.rows)) + 7 * len(self.rows) + 90 * len(self.dead)
        for slot in self.live.values():
            size += 150 + (placement_bytes(slot.placement) if slot.placement else 0)
        return size // 1024 + 1


def placement_bytes(placement: Placement) -> int:
    return (placement.stamp.kilobytes - 1) * 1024 + 200 + 4 * len(placement.partitions)


NO_ENTRY = Entry("", {}, {}, {})


def to_attributes(entry: Entry) -> Item:
    # Rows and slots mostly share their partitions, so each is spelled once and then referred to by index.
    index: dict[str, int] = {}
    groups: dict[Stamp, list[int]] = {}
    for partition, stamp in entry.rows.items():
        groups.setdefault(stamp, []).append(index.setdefault(partition, len(index)))
    live: dict[str, list[object]] = {}
    for key_id, (sequence, key, placement) in entry.live.items():
        live[key_id] = [str(sequence), key]  # As text: 40 digits exceed most JSON readers' integers.
        if placement:
            places = [index.setdefault(partition, len(index)) for partition in placement.partitions]
            live[key_id].append([places, [*placement.stamp], placement.item, placement.reason])
    body = {
        "partitions": list(index),
        "rows": [[*stamp, places] for stamp, places in groups.items()],
        "live": live,
        "dead": {key_id: [str(sequence), since] for key_id, (sequence, since) in entry.dead.items()},
    }
    attributes: Item = {"rev": {"S": entry.rev}, "entry": {"S": to_json(body).decode()}}
    if entry.unfinished:
        attributes["unfinished"] = {"BOOL": True}
    if entry.rejected:
        attributes["rejected"] = {"S": entry.rejected}
    if entry.refreshed:
        attributes["refreshed"] = {"N": str(entry.refreshed)}
    if not entry.rows and not entry.live:  # Rule 3: TTL would delete the entry and leave its rows.
        newest = max((slot.since for slot in entry.dead.values()), default=0)
        attributes["expires"] = {"N": str(newest + DEAD_SECONDS)}
    return attributes


def from_attributes(attributes: Item) -> Entry:
    try:
        return _read_entry(attributes)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        # Never taken for empty: its rows would be left behind, to be listed twice.
        raise CatalogError(
            f"ledger entry {attributes['pk']['S']} is damaged; run `sortview verify --repair`"
        ) from error


def _read_entry(attributes: Item) -> Entry:
    body = orjson.loads(attributes["entry"]["S"])
    partitions = body["partitions"]

    def placement(places: list[int], stamp: list[Any], item: object, reason: str) -> Placement:
        return Placement(tuple(partitions[place] for place in places), Stamp(*stamp), read_item(item), reason)

    return Entry(
        attributes["rev"]["S"],
        {partitions[place]: Stamp(*stamp) for *stamp, places in body["rows"] for place in places},
        {
            key_id: Live(int(sequence), read_item(key), placement(*held[0]) if held else None)
            for key_id, (sequence, key, *held) in body["live"].items()
        },
        {key_id: Dead(int(sequence), since) for key_id, (sequence, since) in body["dead"].items()},
        "unfinished" in attributes,
        attributes["rejected"]["S"] if "rejected" in attributes else "",
        int(attributes["refreshed"]["N"]) if "refreshed" in attributes else 0,
    )
