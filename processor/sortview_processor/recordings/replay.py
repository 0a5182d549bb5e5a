"""Running a recording through the processor, and what came of it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from sortview.definitions.fields import lookup
from sortview.definitions.model import Definition
from sortview.errors import RecordError
from sortview.stored.catalog import Catalog, Generation
from sortview.stored.keys import key_id, partition_texts
from sortview.stored.rows import REJECTED, Listed, Placement
from sortview.stored.tally import Total, amount
from sortview.values import Item
from sortview_processor.builds import lifecycle
from sortview_processor.builds.examiner import REMEMBERED, Examiner
from sortview_processor.builds.fit import Fit
from sortview_processor.engine.changes import from_recording
from sortview_processor.engine.commit import commit
from sortview_processor.engine.planner import Effect, Plan
from sortview_processor.engine.records import Record, attributes_used, read_record
from sortview_processor.recordings.event_files import unwrap
from sortview_processor.recordings.sequencer import Sequencer
from sortview_processor.storage.memory import MemoryStore

if TYPE_CHECKING:
    from sortview_processor.storage.dynamo import DynamoStore


class Listing(NamedTuple):
    partition: list[str]
    items: list[Item]  # In order.
    sks: list[str]


class Batch(NamedTuple):
    records: int
    plans: list[Plan]


@dataclass(slots=True)
class _Final:
    """The last word on one source key, for the fit report."""

    sequence: int
    key: Item
    image: Item | None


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
        self.expired: Counter[str] = Counter()
        """By projection: the rows that `listings` has left out."""
        self._file_order = file_order
        self._attributes = attributes_used(self.generations)
        self._store = into or MemoryStore()
        self._examiners = {each.number: Examiner(each.projection) for each in self.generations}
        self._final: dict[str, _Final] = {}  # By `key_id`.
        self._shown: dict[int, dict[str, Placement]] = {
            each.number: {} for each in self.generations
        }  # By entity.
        self._uncut: dict[str, tuple[str, ...]] = {}
        self._names: set[str] = set()

    def records_in(self, document: object) -> Iterator[Record]:
        """For `read_files`. Only the attributes that some definition uses are read."""
        for raw in unwrap(document):
            record = read_record(raw, self._attributes, numbered=not self._file_order)
            if record.image is not None:
                self._note_names(record.body["NewImage"])
            elif record.name != "REMOVE":
                raise RecordError(
                    f"this {record.name} has no NewImage, and a recording has no source to read instead; "
                    "set the stream's StreamViewType to NEW_AND_OLD_IMAGES"
                )
            yield record

    def as_record(self, key: Item, item: Item) -> Record:
        """An item, as if it had just been put."""
        self._note_names(item)
        if self._attributes is not None:
            item = {name: item[name] for name in self._attributes if name in item} | key
        return Record(key, key_id(key), item, None, None, "INSERT", {})

    def _note_names(self, item: Mapping[str, object]) -> None:
        if not self._names.issuperset(item):
            if len(self._names) < REMEMBERED:
                self._names.update(item)
            for examiner in self._examiners.values():
                examiner.add_names(item)

    def run(self, records: Iterable[Record], batch_size: int) -> Iterator[Batch]:
        """Commit batch after batch."""
        ordered = map(self.sequencer.order, records)
        while batch := list(islice(ordered, batch_size)):
            jobs = []
            for generation in self.generations:
                jobs += (own := from_recording(generation, batch))
                if not self.records or sum(len(job.changes) for job in own) < len(batch):
                    _check_keys(generation, batch)
            plans = commit(self._store, jobs).check().committed
            self._remember(batch, plans)
            yield Batch(len(batch), plans)

    def _remember(self, batch: list[Record], plans: list[Plan]) -> None:
        self.records += len(batch)
        for record in batch:
            if (final := self._final.get(record.key_id)) is None:
                self._final[record.key_id] = _Final(record.sequence or 0, record.key, record.image)
            elif record.sequence is None or record.sequence > final.sequence:
                final.sequence, final.image = record.sequence or final.sequence, record.image
        for plan in plans:
            if plan.stale:
                self.effects["stale"] += plan.stale
            if plan.writes:
                self.effects[plan.effect] += 1
                for write in plan.writes:
                    self.write_units += 2 * (write.kilobytes + len(write.tallies))
                self._shown[plan.job.generation.number][plan.job.entity] = plan.placement
                if isinstance(plan.placement, Listed) and plan.placement.uncut:
                    self._uncut.update(plan.placement.uncut)

    @property
    def keys(self) -> int:
        """How many source keys the recording has."""
        return len(self._final)

    def shown(self, generation: Generation) -> Iterable[Placement]:
        """Where each entity of the recording stands."""
        return self._shown[generation.number].values()

    def fit(self, generation: Generation) -> Fit:
        """Of the items as the recording leaves them. Ask once, at the end."""
        projection, examiner = generation.projection, self._examiners[generation.number]
        shown, live = self._shown[generation.number], dict[str, list[Item]]()
        for name, final in self._final.items():
            if final.image is None:
                continue
            # Without `identity` an entity is its key, so it has been placed already.
            placement = (not projection.identity and shown.get(name)) or projection.stand(
                final.key, final.image
            )
            examiner.add(final.key, final.image, placement)
            if projection.identity and placement.rows:
                live.setdefault(projection.entity(final.key, name) or name, []).append(final.key)
        for keys in live.values():
            if len(keys) > 1:
                examiner.add_doubled(keys)
        return examiner.fit()

    def listings(self, generation: Generation) -> list[Listing]:
        """As a reader would get them now."""
        by_listing: dict[str, dict[str, Item]] = {}
        expires, now = generation.definition.expires, self._store.now()
        for address, item in self._store.rows(generation):
            if expires and not generation.layout.is_unexpired(now, item):
                self.expired[generation.name] += 1
            elif address.partition != REJECTED:
                by_listing.setdefault(generation.layout.listing_of(address.partition), {})[address.sk] = item
        listings = []
        for name in sorted(by_listing):
            sks = sorted(
                rows := by_listing[name]
            )  # Code point order is UTF-8 byte order, which is DynamoDB's.
            listings.append(Listing(self.partition_values(generation, name), [rows[sk] for sk in sks], sks))
        return listings

    def partition_values(self, generation: Generation, partition: str) -> list[str]:
        name = generation.layout.listing_of(partition)
        return list(self._uncut.get(name) or partition_texts(name, len(generation.definition.partition)))


def totals(generation: Generation, listing: Listing) -> dict[str, Total]:
    """What the tally of each band comes to, in order."""
    bands: dict[str, Total] = {}
    for sk, item in zip(listing.sks, listing.items, strict=True):
        band = generation.bands.band(sk)
        row = Total(1, 0, tuple(amount(lookup(item, field)) for field in generation.definition.sum))
        bands[band] = bands.get(band, Total()) + row
    return bands


def _check_keys(generation: Generation, batch: list[Record]) -> None:
    """A recording has no table to describe, so its own keys show whether `identity` can work."""
    parsed = generation.definition.parse
    for record in batch:
        # An item that lacks the parsed attribute is of another shape: no fault of identity.
        generation.projection.check_keys(
            record.key, {each for each in parsed if each not in (record.image or ())}
        )
