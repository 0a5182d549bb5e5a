"""Running a recording through the processor, and what came of it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby, islice
from operator import itemgetter
from typing import TYPE_CHECKING

from sortview.definitions.model import Definition
from sortview.stored.catalog import Catalog, Generation
from sortview.stored.keys import partition_texts
from sortview.stored.rows import REJECTED
from sortview.values import Item
from sortview_processor.builds import lifecycle
from sortview_processor.engine.changes import from_recording
from sortview_processor.engine.commit import commit
from sortview_processor.engine.planner import Effect, Plan
from sortview_processor.engine.records import Record
from sortview_processor.recordings.sequencer import Sequencer
from sortview_processor.storage.memory import MemoryStore

if TYPE_CHECKING:
    from sortview_processor.storage.dynamo import DynamoStore


class Replay:
    def __init__(
        self,
        definitions: Mapping[str, Definition],
        into: "DynamoStore | None" = None,
        *,
        file_order: bool = False,
    ) -> None:
        if into:
            catalog = into.change_catalog(lambda found: lifecycle.register_scratch(found, definitions))
        else:
            catalog = lifecycle.register_scratch(Catalog(), definitions)
        self.generations = [catalog.ready(name) for name in definitions]
        self.sequencer = Sequencer(file_order=file_order)
        self.records = self.write_units = 0
        self.effects: Counter[Effect] = Counter()
        self._store = into or MemoryStore()
        self._unlisted: dict[str, dict[str, str]] = {name: {} for name in definitions}  # Entity to reason.
        self._uncut: dict[str, tuple[str, ...]] = {}

    def run(self, records: Iterable[Record], batch_size: int) -> Iterator[tuple[int, list[Plan]]]:
        """Commit batch after batch, yielding the size and the plans of each."""
        ordered = map(self.sequencer.order, records)
        while batch := list(islice(ordered, batch_size)):
            jobs = []
            for generation in self.generations:
                jobs += (own := from_recording(generation, batch))
                if sum(len(job.changes) for job in own) < len(batch):
                    self._note_outsiders(generation, batch)
            plans = commit(self._store, jobs).check()
            self._tally(len(batch), plans)
            yield len(batch), plans

    def _note_outsiders(self, generation: Generation, batch: list[Record]) -> None:
        """Records whose key belongs to no entity."""
        projection = generation.projection
        for record in batch:
            if projection.entity(record.key, record.key_id) is None:
                # An item that lacks the parsed attribute is of another shape: no fault of identity.
                absent = {each for each in projection.definition.parse if each not in (record.image or ())}
                projection.check_identity(record.key, absent)
                reason = projection.place("", record.key, record.image or record.key).reason
                self._unlisted[generation.name][record.key_id] = reason

    def _tally(self, records: int, plans: list[Plan]) -> None:
        self.records += records
        for job, writes, effect, stale, placement in plans:
            self.effects["stale"] += stale
            if not writes:
                continue
            self.effects[effect] += 1
            for write in writes:
                self.write_units += 2 * write.kilobytes
            if placement.partitions:
                self._unlisted[job.generation.name].pop(job.entity, None)
                if placement.uncut:
                    self._uncut.update(placement.uncut)
            else:
                self._unlisted[job.generation.name][job.entity] = placement.reason

    def listings(self, generation: Generation) -> tuple[list[tuple[list[str], list[Item]]], list[Item]]:
        """Each partition's values and items, in order; and the key and reason of each rejected entity."""
        listings, rejected = [], []
        # Code point order is UTF-8 byte order, which is DynamoDB's.
        for partition, rows in groupby(
            sorted(self._store.rows(generation), key=itemgetter(0, 1)), itemgetter(0)
        ):
            items = [row[2] for row in rows]
            if partition == REJECTED:
                rejected = items
            else:
                listings.append((self.partition_values(generation, partition), items))
        return listings, rejected

    def partition_values(self, generation: Generation, partition: str) -> list[str]:
        fields = len(generation.projection.definition.partition)
        return list(self._uncut.get(partition) or partition_texts(partition, fields))

    def reasons_unlisted(self, generation: Generation) -> Counter[str]:
        return Counter(self._unlisted[generation.name].values())
