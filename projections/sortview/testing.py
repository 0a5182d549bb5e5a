"""A fake for unit tests: your definitions and the real reader, with no server and no processor.

fake = Fake("definitions.toml", key=["PK"])
fake.put({"PK": "TICKET#1", "teamId": "TEAM#7", "status": "open"})
assert fake.open("tickets_by_status").count("TEAM#7") == 1
"""

from __future__ import annotations

import time
from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, overload

from sortview.definitions.loading import load_definitions
from sortview.errors import QueryError
from sortview.reading.fresh import source_key
from sortview.reading.listing import Listing, Model
from sortview.stored import ledger
from sortview.stored.catalog import Catalog, Generation, Source, marked
from sortview.stored.keys import key_id
from sortview.stored.ledger import Entry, Live
from sortview.stored.rows import Placement, Row, Seat, rejection, shown, stamps
from sortview.stored.stretch import Chunk, Query
from sortview.stored.tally import Total, stripe_sk
from sortview.values import Item, from_plain

if TYPE_CHECKING:
    from pydantic import BaseModel

T = TypeVar("T")


class Fake:
    """A source table whose listings are always up to date, unless it is `lagging`."""

    def __init__(self, definitions: str | PathLike[str], key: Sequence[str]) -> None:
        source = Source("(fake)", (key,) if isinstance(key, str) else tuple(key), "(fake)")
        self._generations = [
            Generation(name, number, marked(definition.to_text()), source, state="ready")
            for number, (name, definition) in enumerate(load_definitions(Path(definitions)).items(), 1)
        ]
        for generation in self._generations:
            generation.projection.check_keys(source.key_names)
        self._memory = _Memory(Catalog(generations=tuple(self._generations)))
        self._placed: dict[str, dict[str, tuple[Item, Placement]]] = defaultdict(
            dict
        )  # By ledger `pk`, then key.
        self._held_back: list[Item] | None = None

    def put(self, item: Mapping[str, object]) -> None:
        """As `Table.put_item(Item=item)` of boto3's resource."""
        key = source_key(self._generations[0], item)
        try:
            self._memory.source[key_id(key)] = from_plain(item)["M"]
        except ValueError as error:
            raise QueryError(f"DynamoDB could not store this item: {error}") from None
        self._changed(key)

    def delete(self, key: Mapping[str, object]) -> None:
        typed = source_key(self._generations[0], key)
        self._memory.source.pop(key_id(typed), None)
        self._changed(typed)

    @overload
    def open(self, name: str) -> Listing[dict[str, Any]]: ...
    @overload
    def open(self, name: str, *, model: type[Model]) -> Listing[Model]: ...
    def open(self, name: str, *, model: type[BaseModel] | None = None) -> Listing[Any]:
        return Listing(self._memory, name, model)

    @contextmanager
    def lagging(self) -> Iterator[None]:
        """Inside the block, writes reach the source, where `fresh` sees them, but not the listings."""
        outer, held_back = self._held_back, list[Item]()
        self._held_back = held_back
        try:
            yield
        finally:
            self._held_back = outer
            for key in held_back:
                self._changed(key)

    def _changed(self, key: Item) -> None:
        if self._held_back is not None:
            self._held_back.append(key)
            return
        name = key_id(key)
        for generation in self._generations:
            if (entity := generation.projection.entity(key, name)) is None:
                continue
            own = self._placed[generation.ledger_pk(entity)]
            for seat, row in shown(own.values()).rows.items():
                self._write(generation, seat, row, present=False)
            own[name] = key, generation.projection.place(entity, key, self._memory.source.get(name))
            for seat, row in (placement := shown(own.values())).rows.items():
                self._write(generation, seat, row, present=True)
            live = {each: Live(0, key, None) for each, (key, placed) in own.items() if placed.rows}
            entry = Entry("fake", stamps(placement), live, {}, rejected=rejection(placement))
            self._memory.put(generation.ledger_key(entity) | ledger.to_attributes(entry))

    def _write(self, generation: Generation, seat: Seat, row: Row, present: bool) -> None:
        key = generation.row_key(seat.partition, row.stamp.sk)
        if present:
            self._memory.put(key | {"item": {"M": row.item}})
        else:
            self._memory.delete(key)
        if row.stamp.amounts:
            stripe = stripe_sk(generation.bands.band(row.stamp.sk), 0)
            key = {"pk": {"S": generation.tally_pk(seat.partition)}, "sk": {"S": stripe}}
            (stored,) = self._memory.items([key]) or [key]
            change = Total.of(row.stamp.amounts)
            total = Total.from_attributes(stored, len(change.sums)) + (change if present else -change)
            self._memory.put(key | total.to_attributes())


class _Memory:
    """The reader's storage, in dicts."""

    def __init__(self, catalog: Catalog) -> None:
        self.source: dict[str, Item] = {}  # By `key_id`.
        self._catalog = catalog
        self._items: dict[tuple[str, str], Item] = {}
        self._ordered: dict[str, list[str]] = defaultdict(list)

    def put(self, item: Item) -> None:
        pk, sk = address = _address(item)
        if address not in self._items:
            insort(self._ordered[pk], sk)
        self._items[address] = item

    def delete(self, key: Item) -> None:
        pk, sk = address = _address(key)
        del self._items[address], self._ordered[pk][bisect_left(self._ordered[pk], sk)]

    def catalog(self) -> Catalog:
        return self._catalog

    def now(self) -> float:
        return time.time()

    def query(self, query: Query) -> Chunk:
        stretch, ordered = query.stretch, self._ordered[query.stretch.pk]
        first, last = bisect_left(ordered, stretch.low), bisect_right(ordered, stretch.high)
        if query.after and query.reverse:
            last = bisect_left(ordered, query.after)
        elif query.after:
            first = bisect_right(ordered, query.after)
        places = range(first, last)[:: -1 if query.reverse else 1][: query.limit]
        items = [self._items[stretch.pk, ordered[place]] for place in places]
        return Chunk(items, ordered[places[-1]] if len(items) == query.limit else None)

    def items(self, keys: Iterable[Item]) -> list[Item]:
        return [self._items[address] for address in map(_address, keys) if address in self._items]

    def source_items(self, source: Source, keys: Iterable[Item]) -> dict[str, Item]:
        return {name: self.source[name] for name in map(key_id, keys) if name in self.source}

    def together(self, calls: Sequence[Callable[[], T]]) -> list[T]:
        return [call() for call in calls]


def _address(item: Item) -> tuple[str, str]:
    return item["pk"]["S"], item["sk"]["S"]
