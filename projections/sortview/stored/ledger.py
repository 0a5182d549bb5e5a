"""The ledger entry: what is known of one entity in one generation, and its stored form."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

import orjson

from sortview.errors import CatalogError
from sortview.stored.catalog import Generation
from sortview.stored.keys import key_id
from sortview.stored.layout import ordinal_of
from sortview.stored.rows import REJECTED, Amounts, Listed, Placement, Rejected, Row, Seat, Stamp
from sortview.values import Item, read_item, to_json

DEAD_SECONDS = 7 * 24 * 3600  # A stream keeps records for one day; failure files only name keys.


class EntryName(NamedTuple):
    generation: Generation
    entity: str


@dataclass(slots=True)
class Live:
    """The slot of a source key whose item is listed, or rejected."""

    sequence: int  # No record up to this number applies.
    key: Item
    held: Placement | None  # Kept under `identity`, where another key's delete can bring it to light.
    written: int | None = None  # When the source write behind it was made, if a record said.


@dataclass(slots=True)
class Dead:
    """The slot of a key that is deleted or not listed. It stops a late record from reviving the item."""

    sequence: int
    since: int
    written: int | None = None


@dataclass(slots=True)
class Entry:
    rev: str | None  # None if nothing is stored.
    rows: Mapping[Seat, Stamp]
    live: Mapping[str, Live]  # By `key_id`.
    dead: Mapping[str, Dead]  # By `key_id`, oldest first.
    unfinished: bool = False  # Rule 10: `rows` is part of the way to what the slots call for.
    rejected: str | None = None
    refreshed: int | None = None  # Rule 9: a record no later than this epoch second only names its key.
    sealed: bool = False  # Rule 18: it outgrew an item, and stays rejected until a rebuild.

    def slot(self, key_id: str) -> Live | Dead | None:
        return self.live.get(key_id) or self.dead.get(key_id)


@dataclass(frozen=True)
class Damaged:
    """An entry that sortview cannot have written. Taking it for empty would list its entity twice."""


NO_ENTRY = Entry(None, {}, {}, {})


def estimated_bytes(entry: Entry) -> int:
    """The stored size of an ordinary entry, without encoding it."""
    size = 250 + 110 * len(entry.dead)
    last = None
    for seat, stamp in entry.rows.items():
        size += len(seat.partition) + 7 + (0 if stamp is last else len(stamp.sk) + 40)
        last = stamp
    for slot in entry.live.values():
        size += 170
        if slot.held:
            size += sum(each.kilobytes * 1024 - 824 for each in {r.stamp for r in slot.held.rows.values()})
            size += 4 * len(slot.held.rows)
    return size


def to_attributes(entry: Entry) -> Item:
    # Rows and slots mostly share their partitions, so each is spelled once and then referred to by index.
    index: dict[str, int] = {}
    groups: dict[Stamp, list[int]] = {}
    for seat, stamp in entry.rows.items():
        groups.setdefault(stamp, []).append(index.setdefault(seat.partition, len(index)))
    live: dict[str, list[object]] = {}
    written = {name: slot.written for name, slot in entry.dead.items() if slot.written}
    for name, slot in entry.live.items():
        live[name] = [str(slot.sequence), slot.key]  # As text: 40 digits exceed most JSON readers' integers.
        if slot.held:
            live[name] += _held_groups(slot.held, index)
        if slot.written:
            written[name] = slot.written
    body = {
        "partitions": list(index),
        "rows": [[s.sk, s.digest, s.kilobytes, places, *_spelled(s.amounts)] for s, places in groups.items()],
        "live": live,
        "dead": {name: [str(slot.sequence), slot.since] for name, slot in entry.dead.items()},
    }
    if written:
        body["written"] = written
    attributes: Item = {"rev": {"S": entry.rev}, "entry": {"S": to_json(body).decode()}}
    if entry.unfinished:
        attributes["unfinished"] = {"BOOL": True}
    if entry.sealed:
        attributes["sealed"] = {"BOOL": True}
    if entry.rejected:
        attributes["rejected"] = {"S": entry.rejected}
    if entry.refreshed:
        attributes["refreshed"] = {"N": str(entry.refreshed)}
    if not entry.rows and not entry.live and not entry.sealed:  # Rule 3: TTL would leave the rows behind.
        newest = max((slot.since for slot in entry.dead.values()), default=entry.refreshed or 0)
        attributes["expires"] = {"N": str(newest + DEAD_SECONDS)}
    return attributes


def _spelled(amounts: Amounts | None) -> list[object]:
    return [int(amounts.fanned), *(f"{each:f}" for each in amounts.sums)] if amounts else []


def _held_groups(held: Placement, index: dict[str, int]) -> list[object]:
    places: dict[Stamp, list[int]] = {}
    for seat, row in held.rows.items():
        places.setdefault(row.stamp, []).append(index.setdefault(seat.partition, len(index)))
    items = {row.stamp: row.item for row in held.rows.values()}
    reason = held.reason if isinstance(held, Rejected) else ""
    return [
        [own, [s.sk, s.digest, s.kilobytes, *_spelled(s.amounts)], items[s], reason]
        for s, own in places.items()
    ]


def read_entries(
    get_items: Callable[[Iterable[Item]], list[Item]], names: Sequence[EntryName]
) -> list[Entry | Damaged]:
    """The entry of each name. One that is named twice is read and decoded once."""
    pks = [name.generation.ledger_pk(name.entity) for name in names]
    distinct = dict(zip(pks, names, strict=True))
    stored = get_items([name.generation.ledger_key(name.entity) for name in distinct.values()])
    found = {item["pk"]["S"]: from_attributes(distinct[item["pk"]["S"]], item) for item in stored}
    return [found.get(pk, NO_ENTRY) for pk in pks]


def sound_entry(get_items: Callable[[Iterable[Item]], list[Item]], name: EntryName) -> Entry:
    (entry,) = read_entries(get_items, [name])
    if isinstance(entry, Damaged):
        raise CatalogError(f"the ledger entry of {name.entity} is damaged; run `sortview verify --repair`")
    return entry


def from_attributes(name: EntryName, attributes: Item) -> Entry | Damaged:
    try:
        entry = _read_entry(attributes)
        return entry if _is_sound(name, entry) else Damaged()
    except (AttributeError, LookupError, TypeError, ValueError, ArithmeticError):
        return Damaged()


def _is_sound(name: EntryName, entry: Entry) -> bool:
    """Whatever the planner would trip over, or DynamoDB would refuse, again and again."""
    for key_name, slot in entry.live.items():
        if key_id(slot.key) != key_name or not is_key_of(name, slot.key, key_name):
            return False
    entity_of = name.generation.layout.entity_of
    return bool(entry.rev) and all(entity_of(stamp.sk) == name.entity for stamp in set(entry.rows.values()))


def is_key_of(name: EntryName, key: Item, key_name: str) -> bool:
    """For keys read from the projection table, where anything may have been planted."""
    source = name.generation.source
    return (
        (source is None or key.keys() == set(source.key_names))
        and all(value.get("S") or value.get("N") or value.get("B") for value in key.values())
        and name.generation.projection.entity(key, key_name) == name.entity
    )


def _read_entry(attributes: Item) -> Entry:
    body = orjson.loads(attributes["entry"]["S"])
    partitions: list[str] = [str.__str__(each) for each in body["partitions"]]  # Raises for what is not text.
    written = {name: int(when) for name, when in body["written"].items()} if "written" in body else {}
    rows = {}
    for sk, digest, kilobytes, places, *amounts in body["rows"]:
        stamp, ordinal = _read_stamp(sk, digest, kilobytes, *amounts), ordinal_of(sk)
        for place in places:
            rows[Seat(partitions[place], ordinal)] = stamp
    live = {
        name: Live(int(sequence), read_item(key), _read_held(held, partitions), written.get(name))
        for name, (sequence, key, *held) in body["live"].items()
    }
    return Entry(
        attributes["rev"]["S"],
        rows,
        live,
        {
            name: Dead(int(number), int(since), written.get(name))
            for name, (number, since) in body["dead"].items()
        },
        "unfinished" in attributes,
        attributes["rejected"]["S"] if "rejected" in attributes else None,
        int(attributes["refreshed"]["N"]) if "refreshed" in attributes else None,
        "sealed" in attributes,
    )


def _read_stamp(sk: str, digest: str, kilobytes: int, fanned: int | None = None, *sums: str) -> Stamp:
    amounts = None if fanned is None else Amounts(bool(fanned), tuple(map(Decimal, sums)))
    return Stamp(sk, digest, int(kilobytes), amounts)


def _read_held(groups: list[Any], partitions: list[str]) -> Placement | None:
    if not groups:
        return None
    rows: dict[Seat, Row] = {}
    for places, stamp, item, reason in groups:
        row = Row(_read_stamp(*stamp), read_item(item))
        rows |= {Seat(partitions[place], ordinal_of(row.stamp.sk)): row for place in places}
        if Seat(REJECTED) in rows:
            return Rejected(rows, row.item["reason"]["S"] or reason)
    return Listed(rows)
