"""A store in memory, so that `replay` needs no AWS and no server."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from sortview.stored.catalog import Generation
from sortview.stored.ledger import NO_ENTRY, Entry
from sortview.values import Item
from sortview_processor.engine.commit import Contended
from sortview_processor.engine.planner import Write


class MemoryStore:
    workers = 1

    def __init__(self) -> None:
        self._entries: dict[int, dict[str, Entry]] = defaultdict(dict)
        self._rows: dict[int, dict[tuple[str, str], Item]] = defaultdict(dict)

    def read(self, addresses: Sequence[tuple[Generation, str]]) -> list[Entry]:
        return [self._entries[generation.number].get(entity, NO_ENTRY) for generation, entity in addresses]

    def commit(self, writes: Sequence[Write]) -> None:
        entries = self.read([write.job[:2] for write in writes])
        if lost := [index for index, write in enumerate(writes) if entries[index].rev != write.expected]:
            raise Contended(lost)
        for job, _, entry, placement, puts, deletes, _ in writes:
            self._entries[job.generation.number][job.entity] = entry
            rows = self._rows[job.generation.number]
            for row in deletes:
                rows.pop(row, None)
            for partition in puts:
                rows[partition, placement.stamp.sk] = placement.item

    def fetch(self, generation: Generation, keys: Iterable[Item]) -> dict[str, Item]:
        return {}  # No source stands behind a recording.

    def rows(self, generation: Generation) -> Iterator[tuple[str, str, Item]]:
        """Partition, sort key and item of every row, in no order."""
        return ((*address, item) for address, item in self._rows[generation.number].items())
