"""The first pass of `verify`: finding where source, ledger, rows and tallies disagree, from two scans alone.

Each fact is hashed into its entity's bucket, added by one side and taken away by the other. So memory is
fixed, and a bucket that does not come to zero holds an entity that is worth a closer look.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple
from zlib import crc32

from sortview.errors import CatalogError
from sortview.stored import ledger
from sortview.stored.catalog import Generation, owner
from sortview.stored.keys import ENTITY_BYTES, clip
from sortview.stored.ledger import Damaged, Entry, EntryName
from sortview.stored.rows import Seat, Stamp, shown, stamps, stored_digest
from sortview.stored.tally import Total, band_in
from sortview.values import WIDE, Item, read_item
from sortview_processor.builds.examiner import Examiner
from sortview_processor.engine.changes import placed

BUCKETS = 1 << 15


class Owned(NamedTuple):
    """An item of the projection table, under a key that is spelled our way. Nothing reads any other."""

    generation: Generation
    kind: str
    name: str  # Its partition, or a ledger entry's entity.
    item: Item

    @property
    def entity(self) -> str:
        if self.kind == "ledger":
            return self.name
        # A planted row can end in anything, and its entity must still fit a key.
        return clip(self.generation.layout.entity_of(self.item["sk"]["S"]), ENTITY_BYTES * 2)


def owned(generations: Mapping[int, Generation], items: Iterable[Item]) -> Iterable[Owned]:
    for item in items:
        found = owner(pk := item["pk"]["S"])
        if found and (generation := generations.get(found.number)):
            ours = pk == f"{found.kind}#{generation.name}#{generation.number}#{found.name}"
            if ours and (found.kind != "ledger" or item["sk"]["S"] == "ledger"):
                yield Owned(generation, found.kind, found.name, item)


class Buckets:
    def __init__(self) -> None:
        self._sums = [0] * BUCKETS

    def __bool__(self) -> bool:
        return any(self._sums)

    def add(self, generation: Generation, name: str, amount: int) -> None:
        self._sums[crc32(name.encode(), generation.number) % BUCKETS] += amount

    def differs(self, generation: Generation, name: str) -> bool:
        return self._sums[crc32(name.encode(), generation.number) % BUCKETS] != 0


class Sieve:
    def __init__(self, generations: Sequence[Generation]) -> None:
        self.generations = {each.number: each for each in generations}
        self.examiners = {each.number: Examiner(each.projection) for each in generations}
        self.entities = Buckets()
        self.partitions = Buckets()  # Those whose tallies differ from the ledger.

    def add_source(self, page: list[Item]) -> None:
        items = list(map(read_item, page))
        for number, generation in self.generations.items():
            for item, change in placed(generation, items):
                self.examiners[number].add(change.key, item, change.placement)
                if change.placement.rows and (
                    entity := generation.projection.entity(change.key, change.key_id)
                ):
                    self.entities.add(generation, entity, _claim(change.key_id, stamps(change.placement)))

    def add_projection(self, page: list[Item]) -> None:
        for each in owned(self.generations, page):
            generation, sk = each.generation, each.item["sk"]["S"]
            if each.kind == "row":
                self.entities.add(generation, each.entity, -hash((each.name, sk, stored_digest(each.item))))
            elif each.kind == "tally":
                self.partitions.add(generation, each.name, -_stripe_weight(generation, each.item))
            else:
                self._add_entry(
                    name := EntryName(generation, each.name), ledger.from_attributes(name, each.item)
                )

    def _add_entry(self, name: EntryName, entry: Entry | Damaged) -> None:
        generation, amount = name.generation, 0
        if isinstance(entry, Damaged):
            self.entities.add(*name, 1)
            return
        for key_id, slot in entry.live.items():
            amount -= _claim(key_id, stamps(slot.held) if slot.held else entry.rows)
        for seat, stamp in entry.rows.items():
            amount += hash((seat.partition, stamp.sk, stamp.digest))
            if stamp.amounts:
                weight = _weight(generation.bands.band(stamp.sk), Total.of(stamp.amounts))
                self.partitions.add(generation, seat.partition, weight)
        if len(entry.live) > 1:
            self.examiners[generation.number].add_doubled([slot.key for slot in entry.live.values()])
        self.entities.add(*name, amount + _is_remarkable(entry))


def _claim(key_id: str, rows: Mapping[Seat, Stamp]) -> int:
    return hash((key_id, frozenset(rows.items())))


def _is_remarkable(entry: Entry) -> bool:
    """Whether it is a finding even if the source and its rows agree with it."""
    if entry.unfinished or entry.rejected or len(entry.live) != bool(entry.rows):
        return True
    held = [(slot.key, slot.held) for slot in entry.live.values() if slot.held]
    return bool(held) and stamps(shown(held)) != entry.rows


def _stripe_weight(generation: Generation, stripe: Item) -> int:
    try:
        return _weight(
            band_in(stripe["sk"]["S"]), Total.from_attributes(stripe, len(generation.definition.sum))
        )
    except CatalogError:
        return 1


def _weight(band: str, total: Total) -> int:
    """Linear in the total, so that rows add up to their stripes."""
    figures = [total.rows, total.fanned, *(int(each.scaleb(12, WIDE)) for each in total.sums)]
    return sum(hash((band, index)) * figure for index, figure in enumerate(figures))
