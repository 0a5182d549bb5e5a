"""One batch of stream records, applied to every generation that is being maintained."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from math import inf

from sortview.errors import DefinitionError, RecordError, SortviewError
from sortview.stored.catalog import Catalog, Generation
from sortview_processor.builds import lifecycle
from sortview_processor.engine.changes import Job, from_stream
from sortview_processor.engine.commit import Outcome, commit
from sortview_processor.engine.records import Record, read_record
from sortview_processor.storage.dynamo import DynamoStore

UNREADABLE = "the deployed handler cannot read its definition; deploy the sortview that wrote it"


@dataclass
class Report:
    outcome: Outcome = field(default_factory=Outcome)
    failure: tuple[int, SortviewError] | None = None
    """The position of the earliest record that must be delivered again, and why."""
    foreign: int = 0
    """Records of a stream that no generation belongs to."""
    unreadable: list[Generation] = field(default_factory=list)
    oldest: float | None = None
    """When the first record was written."""


def consume(store: DynamoStore, batch: list[object], deadline: float = inf) -> Report:
    report = Report()
    records: list[Record] = []
    try:
        for raw in batch:
            records.append(read_record(raw))
    except RecordError as error:  # What comes before it still counts; what comes after must wait.
        report.failure = (len(records), error)
    if not records:
        return report
    report.oldest = records[0].created()

    # Rule 6: a cached catalog would lose writes when a build starts, so each batch reads its own.
    guess = store.last_catalog if store.workers > 1 else None
    catalog, outcome = _start_early(store, guess, records, deadline) if guess else (store.catalog(), None)
    store.last_catalog = catalog
    generations, report.unreadable = _maintained(catalog)
    # It will miss this batch, so it must never be published or served. Retiring it says so to everyone.
    if numbers := [each.number for each in report.unreadable if each.state != "retired"]:
        store.change_catalog(lambda current: lifecycle.retire(current, numbers, time.time(), UNREADABLE))
    if streams := {generation.stream for generation in generations}:
        report.foreign = sum(record.stream not in streams for record in records if record.stream)

    report.outcome = outcome or commit(store, _jobs(generations, records), deadline)
    if report.outcome.failed:
        job, cause = min(report.outcome.failed, key=lambda failed: failed[0].changes[0].position)
        report.failure = (job.changes[0].position, cause)
    return report


def _start_early(
    store: DynamoStore, guess: Catalog, records: list[Record], deadline: float
) -> tuple[Catalog, Outcome | None]:
    """Read the ledger and plan while the catalog is on its way, which saves a round trip.

    Nothing is written unless the catalog turns out as guessed; otherwise there is no outcome.
    """
    with ThreadPoolExecutor(1) as pool:
        fresh = pool.submit(store.catalog)

        def confirmed() -> bool:
            return not fresh.exception() and fresh.result() == guess

        outcome = commit(store, _jobs(_maintained(guess)[0], records), deadline, confirmed)
    return fresh.result(), outcome if confirmed() else None


def _jobs(generations: list[Generation], records: list[Record]) -> list[Job]:
    jobs: list[Job] = []
    for generation in generations:
        own = (pair for pair in enumerate(records) if pair[1].stream in (generation.stream, ""))
        jobs += from_stream(generation, own)
    return jobs


def _maintained(catalog: Catalog) -> tuple[list[Generation], list[Generation]]:
    """The generations that are due this batch: those that this sortview can read, and those it cannot."""
    now = time.time()
    readable, unreadable = [], []
    for generation in catalog.generations:
        if generation.source and generation.maintained(now):
            try:
                generation.projection  # noqa: B018 - compiles it
                readable.append(generation)
            except DefinitionError:
                unreadable.append(generation)
    return readable, unreadable
