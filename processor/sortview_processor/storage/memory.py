"""A store in memory, so that `replay` needs no AWS and no server. Its rows need no tallies."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from sortview.stored.catalog import Generation, Source
from sortview.stored.ledger import NO_ENTRY, Entry, EntryName
from sortview.stored.rows import Address
from sortview.values import Item
from sortview_processor.engine.commit import Cancelled
from sortview_processor.engine.pacing import Pacer
from sortview_processor.engine.steps import Write


class MemoryStore:
    workers = 1

    def __init__(self) -> None:
        self.pacer = Pacer()
        self._entries: dict[int, dict[str, Entry]] = defaultdict(dict)
        self._rows: dict[int, dict[tuple[str, str], Item]] = defaultdict(dict)

    def now(self) -> float:
        return time.time()

    def entries(self, names: Sequence[EntryName]) -> list[Entry]:
        return [self._entries[generation.number].get(entity, NO_ENTRY) for generation, entity in names]

    def source_items(self, source: Source, keys: Iterable[Item]) -> dict[str, Item]:
        return {}  # No source stands behind a recording.

    def commit(self, writes: Sequence[Write], check: Callable[[], None] = lambda: None) -> None:
        if lost := {
            index
            for index, write in enumerate(writes)
            if self._entries[write.job.generation.number].get(write.job.entity, NO_ENTRY).rev
            != write.expected
        }:
            raise Cancelled(lost)
        for write in writes:
            number = write.job.generation.number
            self._entries[number][write.job.entity] = write.entry
            rows = self._rows[number]
            for move in write.moves:
                if move.delete:
                    rows.pop((move.seat.partition, move.delete.sk), None)
                if move.put:
                    rows[move.seat.partition, move.put.stamp.sk] = move.put.item

    def rows(self, generation: Generation) -> Iterator[tuple[Address, Item]]:
        """Every row's item, in no order."""
        return ((Address(*address), item) for address, item in self._rows[generation.number].items())
