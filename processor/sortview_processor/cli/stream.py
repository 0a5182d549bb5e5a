"""`sortview record` and `sortview follow`."""

import sys
from collections import Counter
from typing import Annotated

import typer

from sortview.errors import CatalogError
from sortview_processor.cli import options
from sortview_processor.cli.terminal import counted, note, say_json


def record(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="The table whose stream to read.")],
    keep_going: Annotated[bool, typer.Option("--follow", help="Keep waiting for new records.")] = False,
    as_json: Annotated[bool, typer.Option("--json", hidden=True)] = True,
) -> None:
    """Write a table's stream (its last 24 hours) as JSON Lines that replay reads.

    \b
    Example:
      sortview record Tickets > events.jsonl
    """
    from sortview.dynamo import aws
    from sortview.dynamo.table import Table
    from sortview_processor.storage.source import describe_source
    from sortview_processor.stream.poller import StreamReader

    reader = StreamReader(aws.connect("dynamodbstreams"), describe_source(Table(source)).source.stream)
    written = 0
    for batch in reader.batches(follow=keep_going):
        for raw in batch:
            created = raw["dynamodb"].get("ApproximateCreationDateTime")
            epoch = {"ApproximateCreationDateTime": int(created.timestamp())} if created else {}
            say_json(raw | {"dynamodb": raw["dynamodb"] | epoch})  # As Lambda would deliver it.
        sys.stdout.flush()
        written += len(batch)
    note(f"{counted(written, 'record')} written.")


def follow(
    table: options.Table,
    once: Annotated[bool, typer.Option("--once", help="Stop when caught up.")] = False,
) -> None:
    """Feed the source's stream to the handler without Lambda, for development.

    It starts from the oldest record kept; what was applied before is skipped. After a pause longer
    than the stream keeps records, it first repairs the table.

    \b
    Example:
      sortview follow --table Projections --once
    """
    from sortview.dynamo import aws
    from sortview_processor.builds.apply import mark_stale
    from sortview_processor.drift import gaps
    from sortview_processor.storage.dynamo import DynamoStore
    from sortview_processor.storage.source import describe_source
    from sortview_processor.stream.consumer import consume
    from sortview_processor.stream.poller import StreamReader

    store = DynamoStore(table)
    generations = store.catalog().managed()
    mark_stale(store)
    source = describe_source(store.beside(generations[0].followed.table)).source
    if all(generation.source != source for generation in generations):
        raise CatalogError(f"table {source.table} has a new stream; run `sortview apply` to rebuild on it")
    if behind := gaps.outrun_by_the_stream(store, generations):
        note("Nothing has followed this stream for a day, so records may have expired. Repairing first.")
        gaps.mend(store, behind)
    gaps.note_followed(store)
    records = 0
    for batch in StreamReader(aws.connect("dynamodbstreams"), source.stream).batches(follow=not once):
        result = consume(store, list(batch)).check()
        gaps.note_followed(store)
        records += len(batch)
        effects = Counter[str](plan.effect for plan in result.outcome.committed)
        effects += Counter({"skipped as damaged; run `sortview verify --repair`": len(result.skipped)})
        summary = ", ".join(f"{count:,} {effect}" for effect, count in effects.items())
        note(f"{counted(len(batch), 'record')}: {summary or 'nothing projected changed'}")
    note(f"Caught up after {counted(records, 'record')}.")
