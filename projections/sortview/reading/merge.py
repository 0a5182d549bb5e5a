"""The one merge: the rows of a selection's branches, and any fresh ones, as one ordered listing."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby
from math import ceil
from operator import attrgetter
from typing import Any

from sortview.errors import CatalogError
from sortview.reading.cursors import Position, Start
from sortview.reading.fresh import Overlay, overlay
from sortview.reading.selection import Branch, Selection
from sortview.reading.storage import Fetch, Storage
from sortview.stored.stretch import Chunk, Query
from sortview.values import Item, read_item

_UNLIMITED = 5_000  # More rows than DynamoDB's page of 1 MB usually holds.


@dataclass(slots=True)
class Found:
    rest: str
    listing: int
    sk: str
    item: Item  # Empty where only keys were read.


@dataclass(frozen=True)
class Reading:
    """One call's view of a selection."""

    storage: Storage
    fetch: Fetch
    selection: Selection
    consistent: bool = True
    fresh: Sequence[Item] = ()
    keep: Callable[[Item], bool] | None = None

    @cached_property
    def has_ties(self) -> bool:
        """Whether an entity can have unlike rows at one rest, in two listings."""
        definition = self.selection.generation.definition
        return self.selection.listings > 1 and bool(definition.each or definition.identity)

    @property
    def filters(self) -> bool:
        return bool(self.selection.checks or self.keep or self.selection.generation.definition.expires)

    def position(self, row: Found) -> Position:
        return Position(row.rest, row.listing if self.has_ties else 0)

    def rows(
        self, start: Start | None = None, wanted: int | None = None, items: bool = True
    ) -> Iterator[Found]:
        """`wanted` is a hint of how many will be taken. Without `items`, keys may suffice."""
        descending = self.selection.reverse != bool(start and start.back)
        queries = self.queries(start, wanted, not (items or self.filters or self.has_ties or self.fresh))
        reads: list[Callable[[], Any]] = [partial(self.fetch, query) for query in queries.values()]
        replies: list[Any] = self.storage.together([*reads, self._overlay] if self.fresh else reads)
        laid_over: Overlay | None = replies.pop() if self.fresh else None
        streams: list[Iterable[Found]] = [
            self._branch_rows(branch, query, first, wanted, laid_over)
            for (branch, query), first in zip(queries.items(), replies, strict=True)
        ]
        order = attrgetter("rest", "listing")
        if laid_over:
            streams.append(sorted(self._fresh_rows(laid_over), key=order, reverse=descending))
        rows = streams[0] if len(streams) == 1 else heapq.merge(*streams, key=order, reverse=descending)
        if self.has_ties:
            rows = _once_for_each_rest(rows, descending)
        if start:
            rows = (row for row in rows if _is_reached(self.position(row), start, descending))
        rows = self._distinct(rows)
        return filter(self._filter(), rows) if self.filters else rows

    def queries(
        self, start: Start | None, wanted: int | None, keys_only: bool = False
    ) -> dict[Branch, Query]:
        """The first Query of each branch that has rows from `start` on."""
        descending = self.selection.reverse != bool(start and start.back)
        branches, limit = self.selection.branches, None
        if wanted and branches:
            # Twice a fair share: shards seldom need more, and a branch that does is asked again.
            limit = min(wanted, ceil(2 * wanted / len(branches)) + 1) + len(self.fresh)
        queries = {}
        for branch in branches:
            rows, after = branch.rows, None
            if start:
                rest = start.position.rest
                rows = (branch.within(high=rest) if descending else branch.within(low=rest)).rows
                if not (start.inclusive or self.has_ties) and rows.holds(branch.prefix + rest):
                    rows, after = branch.rows, branch.prefix + rest
            if not rows.empty:
                queries[branch] = Query(rows, descending, after, limit, self.consistent, keys_only)
        return queries

    def _overlay(self) -> Overlay:
        generation = self.selection.generation
        return overlay(generation, self.fresh, self.storage.source_items(generation.followed, self.fresh))

    def _fresh_rows(self, laid_over: Overlay) -> Iterator[Found]:
        for branch in self.selection.branches:
            for seat, row in laid_over.rows:
                if seat.partition == branch.partition and branch.rows.holds(sk := row.stamp.sk):
                    yield Found(sk[len(branch.prefix) :], branch.listing, sk, row.item)

    def _branch_rows(
        self, branch: Branch, query: Query, chunk: Chunk, wanted: int | None, laid_over: Overlay | None
    ) -> Iterator[Found]:
        generation, skipped, read = self.selection.generation, len(branch.prefix), 0
        while True:
            for row in chunk.items:
                sk, item = row["sk"]["S"], {} if query.keys_only else row.get("item", {}).get("M")
                if item is None:
                    raise CatalogError(
                        f"{generation.name!r} holds a row that sortview did not write; "
                        "run `sortview verify --repair`"
                    )
                if not (laid_over and laid_over.replaces(generation, sk, item)):
                    yield Found(sk[skipped:], branch.listing, sk, item)
            if chunk.resume_after is None:
                return
            read += len(chunk.items)
            limit = wanted and (wanted - read if wanted > read else 3 * read)
            query = query._replace(
                after=chunk.resume_after, limit=limit if limit and limit < _UNLIMITED else None
            )
            chunk = self.fetch(query)

    def _distinct(self, rows: Iterable[Found]) -> Iterator[Found]:
        """A Query is read-committed, so it can meet a moving row twice; and listings can share an entity."""
        identity_of, apart = self.selection.generation.layout.identity_of, self.has_ties
        seen: set[object] = set()
        for row in rows:
            identity = (row.listing, identity_of(row.sk)) if apart else identity_of(row.sk)
            if identity not in seen:
                seen.add(identity)
                yield row

    def _filter(self) -> Callable[[Found], bool]:
        tests = list(self.selection.checks)
        layout = self.selection.generation.layout
        if layout.definition.expires:
            tests.append(partial(layout.is_unexpired, self.storage.now()))
        if self.keep:
            tests.append(self.keep)
        return lambda row: all(test(row.item) for test in tests)


def _is_reached(position: Position, start: Start, descending: bool) -> bool:
    return start.inclusive if position == start.position else (position < start.position) == descending


def _once_for_each_rest(rows: Iterable[Found], descending: bool) -> Iterator[Found]:
    """Rows equal in all but the partition show once, in the first of their listings whichever way is read."""
    for _, group in groupby(rows, attrgetter("rest")):
        tied = list(group)
        if len(tied) > 1:
            tied.sort(key=attrgetter("listing"))
            items = [read_item(row.item) for row in tied]
            tied = [row for at, row in enumerate(tied) if items[at] not in items[:at]]
        yield from reversed(tied) if descending else tied
