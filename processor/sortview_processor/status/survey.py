"""Making every check of `status`, each from whatever can be seen."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sortview.dynamo.table import Table
from sortview.errors import AwsError, DefinitionError, SortviewError
from sortview.stored.catalog import Catalog, Generation
from sortview.stored.rows import DAMAGED, REJECTED
from sortview.stored.stretch import Query, Stretch
from sortview.values import Item, plain, spell_key
from sortview_processor.builds import backfill, lifecycle
from sortview_processor.status import telemetry, verdicts
from sortview_processor.status.telemetry import Consumer, Unseen, unseen
from sortview_processor.status.verdicts import Check, duration, unknown
from sortview_processor.storage.notes import HOT_PK, HOT_SECONDS
from sortview_processor.storage.source import SourceTable, describe_source

COUNTED_REJECTIONS = 1_000
SHOWN_HOT = 5


class _Trouble(NamedTuple):
    partition: str
    check: str
    state: str
    remedy: str


_TROUBLES = (
    _Trouble(REJECTED, "rejections", "rejected", "`sortview verify` lists them"),
    _Trouble(DAMAGED, "damage", "skipped", "run `sortview verify --repair`"),
)


def checks(table: Table) -> Iterator[Check]:
    """Every check, in the order shown. Only an unreadable catalog is an error; the rest can be unknown."""
    catalog, now = table.catalog(), table.now()
    generations = [each for each in catalog.generations if each.source] or catalog.managed()
    source, stream = _source(table, generations[-1].followed.table, catalog.active)
    for name in dict.fromkeys(each.name for each in generations):
        yield verdicts.served([each for each in generations if each.name == name])
        for generation in (each for each in catalog.active if each.name == name):
            yield from _build(table, generation, source.items if source else 0)
    yield stream
    yield from _delivery(
        table.name, generations, (source.source if source else generations[-1].followed).stream, now
    )
    yield from _rejections(table, catalog.active)
    yield from _hot(table, now)
    yield from _sweep(catalog, now)


def _source(table: Table, name: str, active: Sequence[Generation]) -> tuple[SourceTable | None, Check]:
    try:
        source = describe_source(table.beside(name))
    except SortviewError as error:
        if isinstance(error, AwsError) and error.code != "ResourceNotFoundException":
            return None, unknown("stream", unseen(error, f"dynamodb:DescribeTable on {name}"))
        return None, Check("stream", "problem", "off", str(error))
    return source, verdicts.stream(active, source.source.stream)


def _build(table: Table, generation: Generation, items: int) -> list[Check]:
    """The progress of a building generation, or the fit that the build of a ready one found."""
    try:
        segments = backfill.progress(table, generation.build, generation.segments)
        if generation.state == "building":
            return [verdicts.building(generation, segments, items)]
        return list(verdicts.fit(generation, segments))
    except AwsError as error:
        return [unknown("build", unseen(error, "dynamodb:BatchGetItem"), projection=generation.name)]
    except DefinitionError:
        return [unknown("fit", "a newer sortview defined it", projection=generation.name)]


def _delivery(table: str, generations: Sequence[Generation], stream: str, now: float) -> list[Check]:
    """Consumer, lag and failed batches. The last two can be found only through the first."""
    try:
        found = telemetry.consumers(stream, table)
        consumer = min(found, key=lambda each: (not each.running, bool(each.doubt)), default=None)
        check = verdicts.consuming(consumer)
    except Unseen as why:
        consumer, check = None, unknown("consumer", why)
    if consumer is None or consumer.doubt:
        return [check, *(unknown(each, "no consumer is known") for each in ("lag", "failed batches"))]
    registered = min(
        (each.registered or now for each in generations if each.followed.stream == stream), default=now
    )
    return [check, _lag(consumer, generations[-1].followed.table, registered, now), _failed_batches(consumer)]


def _lag(consumer: Consumer, source: str, registered: float, now: float) -> Check:
    try:
        activity = telemetry.activity(source, consumer.function, now)
    except Unseen as why:
        return unknown("lag", why)
    return verdicts.lag(activity, consumer, registered, now)


def _failed_batches(consumer: Consumer) -> Check:
    try:
        place, count, more = telemetry.failed_batches(consumer.destination)
    except Unseen as why:
        return unknown("failed batches", why)
    facts = {"count": count, "location": place}
    if not count:
        return Check("failed batches", "ok", "none", place, facts)
    detail = f"{count:,}{' or more' * more} in {place}; if they stay, run `sortview verify --repair FILE`"
    return Check("failed batches", "problem", "unmended", detail, facts)


def _rejections(table: Table, active: Sequence[Generation]) -> Iterator[Check]:
    """A line for each generation that has any, or else one line for all."""
    try:
        found = [check for each in active for kind in _TROUBLES if (check := _troubled(table, each, kind))]
    except AwsError as error:
        found = [unknown("rejections", unseen(error, "dynamodb:Query"))]
    yield from found or [Check("rejections", "ok", "none", "", {"count": 0})]


def _troubled(table: Table, generation: Generation, kind: _Trouble) -> Check | None:
    rows, more = table.query(Query(Stretch(generation.row_pk(kind.partition)), limit=COUNTED_REJECTIONS))
    if not rows:
        return None
    first: Item = rows[0].get("item", {}).get("M", {})
    key, reason = first.get("key", {}).get("M", {}), first.get("reason", {}).get("S", "")
    detail = (
        f"{len(rows):,}{' or more' * bool(more)} in generation {generation.number}, "
        f"such as {spell_key(key)}: {reason}; {kind.remedy}"
    )
    facts = {"projection": generation.name, "count": len(rows), "key": plain({"M": key}), "reason": reason}
    return Check(kind.check, "problem", kind.state, detail, facts)


def _hot(table: Table, now: float) -> Iterator[Check]:
    """Pacing absorbs a throttle, so it is a problem only through the lag that it may cause."""
    try:
        notes = table.query(Query(Stretch(HOT_PK), limit=COUNTED_REJECTIONS)).items
    except AwsError:  # The check of rejections has said what is needed.
        return
    ages = {note["sk"]["S"]: now + HOT_SECONDS - int(note["expires"]["N"]) for note in notes}
    for pk in sorted((pk for pk in ages if ages[pk] < HOT_SECONDS), key=ages.__getitem__)[:SHOWN_HOT]:
        _, name, _, partition = pk.split("#", 3)
        detail = f"{partition or '[]'} was throttled {duration(max(ages[pk], 0))} ago; if it lags, add shards"
        yield Check("throttling", "ok", "paced", detail, {"projection": name, "listing": partition})


def _sweep(catalog: Catalog, now: float) -> Iterator[Check]:
    if retired := [each for each in catalog.generations if each.state == "retired"]:
        wait = max(map(lifecycle.sweep_time, retired)) - now
        numbers = [each.number for each in retired]
        when = f"in {duration(wait)}" if wait > 0 else "now"
        detail = f"`sortview apply` can delete retired generation {', '.join(map(str, numbers))} {when}"
        yield Check("sweep", "ok", "pending", detail, {"generations": numbers})
