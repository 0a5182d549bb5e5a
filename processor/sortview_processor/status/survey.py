"""Making every check of `status`, each from whatever can be seen."""

import time
from collections.abc import Iterator, Sequence

from sortview.dynamo.table import Table
from sortview.errors import AwsError, SortviewError
from sortview.stored.catalog import Catalog, Generation
from sortview.stored.rows import REJECTED
from sortview.values import Item, as_text, plain
from sortview_processor.builds import backfill, lifecycle
from sortview_processor.builds.lifecycle import Source
from sortview_processor.status import telemetry, verdicts
from sortview_processor.status.telemetry import Consumer, Unseen, unseen
from sortview_processor.status.verdicts import Check, duration, unknown
from sortview_processor.storage.source import describe_source

COUNTED_REJECTIONS = 1_000


def checks(table: Table) -> Iterator[Check]:
    """Every check, in the order shown. Only an unreadable catalog is an error; the rest can be unknown."""
    catalog, now = table.catalog(), time.time()
    generations = [each for each in catalog.generations if each.source] or catalog.managed()
    source, stream = _source(table, generations[-1].source, catalog.active)
    for name in dict.fromkeys(each.name for each in generations):
        yield verdicts.served([each for each in generations if each.name == name])
        if generation := catalog.find(name, "building"):
            yield _build(table, generation, source.items if source else 0)
    yield stream
    yield from _delivery(table.name, generations, source.stream if source else generations[-1].stream, now)
    yield from _rejections(table, catalog.active)
    yield from _sweep(catalog, now)


def _source(table: Table, name: str, active: Sequence[Generation]) -> tuple[Source | None, Check]:
    try:
        source = describe_source(Table(name, table.client))
    except SortviewError as error:
        if isinstance(error, AwsError) and error.code != "ResourceNotFoundException":
            return None, unknown("stream", unseen(error, f"dynamodb:DescribeTable on {name}"))
        return None, Check("stream", "problem", "off", str(error))
    return source, verdicts.stream(active, source.stream)


def _build(table: Table, generation: Generation, items: int) -> Check:
    try:
        segments = backfill.progress(table, generation.build, generation.segments)
    except AwsError as error:
        return unknown("build", unseen(error, "dynamodb:BatchGetItem"), projection=generation.name)
    return verdicts.building(generation, segments, items)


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
    registered = min((each.registered for each in generations if each.stream == stream), default=now)
    return [check, _lag(consumer, generations[-1].source, registered, now), _failed_batches(consumer)]


def _lag(consumer: Consumer, source: str, registered: float, now: float) -> Check:
    try:
        activity = telemetry.activity(source, consumer.function, now)
    except Unseen as why:
        return unknown("lag", why)
    return verdicts.lag(activity, consumer.record_seconds, registered, now)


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
    found = [check for generation in active if (check := _rejected(table, generation))]
    yield from found or [Check("rejections", "ok", "none", "", {"count": 0})]


def _rejected(table: Table, generation: Generation) -> Check | None:
    try:
        page = table.call(
            "query",
            KeyConditionExpression="pk = :pk",
            ExpressionAttributeValues={":pk": {"S": generation.row_pk(REJECTED)}},
            Limit=COUNTED_REJECTIONS,
            ConsistentRead=True,
        )
    except AwsError as error:
        return unknown("rejections", unseen(error, "dynamodb:Query"), projection=generation.name)
    if not (rows := page["Items"]):
        return None
    first: Item = rows[0].get("item", {}).get("M", {})
    key, reason = first.get("key", {}).get("M", {}), first.get("reason", {}).get("S", "")
    spelled = " ".join(f"{name}={as_text(value)}" for name, value in key.items())
    detail = (
        f"{len(rows):,}{' or more' * ('LastEvaluatedKey' in page)} in generation {generation.number}, "
        f"such as {spelled}: {reason}; `sortview verify` lists them"
    )
    facts = {"projection": generation.name, "count": len(rows), "key": plain({"M": key}), "reason": reason}
    return Check("rejections", "problem", "rejected", detail, facts)


def _sweep(catalog: Catalog, now: float) -> Iterator[Check]:
    if retired := [each for each in catalog.generations if each.state == "retired"]:
        wait = max(map(lifecycle.sweep_time, retired)) - now
        numbers = [each.number for each in retired]
        when = f"in {duration(wait)}" if wait > 0 else "now"
        detail = f"`sortview apply` can delete retired generation {', '.join(map(str, numbers))} {when}"
        yield Check("sweep", "ok", "pending", detail, {"generations": numbers})
