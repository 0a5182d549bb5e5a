"""One batch of stream records, applied to every generation that is being maintained."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

from sortview.errors import AwsError, DefinitionError, RecordError, SortviewError
from sortview.stored.catalog import Generation
from sortview_processor.builds import lifecycle
from sortview_processor.engine.changes import Job, from_stream
from sortview_processor.engine.commit import Failure, Outcome, Refused, commit
from sortview_processor.engine.records import Record, attributes_used, read_record
from sortview_processor.storage import notes
from sortview_processor.storage.dynamo import DynamoStore


class Unfinished(NamedTuple):
    position: int  # Of the earliest record that must be delivered again.
    error: SortviewError


@dataclass
class Consumed:
    outcome: Outcome = field(default_factory=Outcome)
    unfinished: Unfinished | None = None
    skipped: list[Job] = field(default_factory=list)
    """Rule 18: entities that are left as they are until a repair."""
    foreign: int = 0
    """Records of a stream that no generation belongs to."""
    unreadable: list[Generation] = field(default_factory=list)
    oldest: float | None = None
    """When the first record was written."""

    def check(self) -> "Consumed":
        """For callers with no Lambda to deliver the batch again."""
        if self.unfinished:
            raise self.unfinished.error
        return self


def consume(store: DynamoStore, batch: list[object], deadline: float = inf) -> Consumed:
    # Rule 6: a cached catalog would lose writes when a build starts, so each batch reads its own.
    result = _apply_while_reading_catalog(store, batch, deadline) if store.workers > 1 else None
    if result is None:
        store.last_catalog = store.catalog()
        result = _apply(store, store.last_catalog.due(store.now()), batch, deadline)
    # One that misses this batch must never be published or served. Retiring it says so to everyone.
    if numbers := [each.number for each in result.unreadable if each.state != "retired"]:
        store.change_catalog(lambda catalog: lifecycle.retire_unreadable(catalog, numbers, store.now()))
    _settle_failures(store, result)
    return result


def _apply_while_reading_catalog(store: DynamoStore, batch: list[object], deadline: float) -> Consumed | None:
    """Read the ledger and plan by the last batch's catalog, which saves one round trip of three.

    Nothing is written until this batch's own catalog confirms the guess. None if it does not.
    """
    if store.last_catalog is None:
        return None
    guess = store.last_catalog.due(store.now())
    with ThreadPoolExecutor(1) as pool:
        catalog = pool.submit(store.catalog)

        def confirmed() -> bool:
            return not catalog.exception() and catalog.result().due(store.now()) == guess

        result = _apply(store, guess, batch, deadline, confirmed)
    return result if confirmed() else None


def _apply(
    store: DynamoStore,
    due: list[Generation],
    batch: list[object],
    deadline: float,
    may_write: Callable[[], bool] = lambda: True,
) -> Consumed:
    result = Consumed(unreadable=[each for each in due if not _is_readable(each)])
    generations = [each for each in due if each not in result.unreadable]
    attributes = attributes_used(generations)
    records: list[Record] = []
    try:
        for raw in batch:
            records.append(read_record(raw, attributes))
    except RecordError as error:  # What comes before it still counts; what comes after must wait.
        result.unfinished = Unfinished(len(records), error)
    result.oldest = records[0].created() if records else None
    if streams := {each.followed.stream for each in generations}:
        result.foreign = sum(record.stream not in streams for record in records if record.stream)
    jobs = [job for generation in generations for job in from_stream(generation, records)]
    result.outcome = commit(store, jobs, deadline, may_write)
    return result


def _is_readable(generation: Generation) -> bool:
    try:
        return bool(generation.projection)
    except DefinitionError:
        return False


def _settle_failures(store: DynamoStore, result: Consumed) -> None:
    """Rule 18: a retry cannot help a damaged or refused entity, so it is noted, and its shard moves on."""
    outcome = result.outcome
    hopeless = [Failure(job, Refused("its ledger entry is damaged")) for job in outcome.damaged]
    hopeless += [failure for failure in outcome.failed if isinstance(failure.error, Refused)]
    outcome.failed = [failure for failure in outcome.failed if not isinstance(failure.error, Refused)]
    for job, reason in hopeless:
        try:
            notes.note_skipped(store, job, str(reason))
            result.skipped.append(job)
        except AwsError as error:  # Unnoted, it would be skipped in silence.
            outcome.failed.append(Failure(job, error))
    if outcome.failed:
        job, cause = min(outcome.failed, key=lambda failure: failure.job.position)
        result.unfinished = Unfinished(job.position, cause)
    if outcome.hot:
        with suppress(AwsError):  # The log names them too.
            notes.note_hot(store, outcome.hot)
