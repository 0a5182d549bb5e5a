"""`sortview verify`."""

import json
from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING, Annotated

import typer

from sortview.errors import NotReadyError, QueryError
from sortview_processor.cli import options, terminal

if TYPE_CHECKING:
    from sortview.dynamo.table import Table
    from sortview.stored.catalog import Generation
    from sortview.values import Item


def verify(
    table: options.Table,
    files: Annotated[
        list[str] | None,
        typer.Argument(metavar="[FILE]...", help="Check the keys in event or failure files."),
    ] = None,
    repair: Annotated[
        bool, typer.Option("--repair", help="Mend what is found; safe under live writes.")
    ] = False,
    key: Annotated[
        list[str] | None, typer.Option(metavar="JSON", help="Check and explain one source key; repeatable.")
    ] = None,
    rate: options.Rate = 2000,
    settle: Annotated[
        float,
        typer.Option(min=0, max=86400, metavar="SECONDS", help="How long a difference must last to count."),
    ] = 10,
    as_json: options.Json = False,
) -> None:
    """Compare the projection with its source, and mend it if asked.

    Only a full run, with no keys or files, can find rows unknown to the ledger.

    \b
    Example:
      sortview verify --table Projections --key '{"PK": "TICKET#8842"}'
    """
    from sortview_processor.cli.explanation import explain
    from sortview_processor.cli.findings import FaultLog
    from sortview_processor.cli.listings import print_fit
    from sortview_processor.drift import verify
    from sortview_processor.drift.inspection import Subject
    from sortview_processor.drift.repair import repair as mend
    from sortview_processor.storage.dynamo import DynamoStore
    from sortview_processor.storage.scan import Pace

    store = DynamoStore(table)
    active = store.catalog().managed()
    source = active[0].followed.table
    ready, unbuilt = _choose(active, refreshing=bool(repair and (key or files)))
    findings, pace, read = FaultLog(as_json, repair), Pace(rate), 0

    def report(subjects: list[Subject]) -> None:
        if repair:
            mend(store, subjects)
        for subject in subjects:
            findings.add(subject)

    given = [_read_key(store.beside(source), active[0], text) for text in key or ()]
    for each in given if ready else ():
        explain(store, ready, each, as_json)
    with terminal.progress("Verifying", None) as bar:

        def advance(items: int) -> None:
            nonlocal read
            read += items
            bar(items)

        if key or files:
            keys = chain(given, _keys_in(files or [], source))
            verify.verify_keys(store, ready, keys, report, pace, settle, advance, unbuilt)
            extent, fits = terminal.counted(read, "key"), []
        else:
            fits = verify.verify_all(store, ready, report, pace, settle, advance)
            extent = f"{terminal.counted(read, 'item')} of both tables"
    for generation, fit in zip(ready, fits, strict=False):
        print_fit(generation, fit)
    terminal.note(f"Read {extent}. {findings.summary()}")
    if findings.unmended:
        raise typer.Exit(1)


def _choose(active: "list[Generation]", refreshing: bool) -> "tuple[list[Generation], list[Generation]]":
    """The generations to check, and the building ones in which to refresh the named keys."""
    ready = [generation for generation in active if generation.state == "ready"]
    building = [generation for generation in active if generation.state == "building"]
    if not ready and not refreshing:
        raise NotReadyError(
            "every projection is still building; verify once `sortview status` shows one ready"
        )
    fate = "these keys are refreshed in it unchecked" if refreshing else "verify again once it is ready"
    for generation in building:
        terminal.note(f"note: generation {generation.number} of {generation.name} is building; {fate}")
    return ready, building if refreshing else []


def _keys_in(files: list[str], source: str) -> "Iterator[Item]":
    """Another table's failure file would find nothing wrong here, and pass for mended."""
    from sortview_processor.recordings.event_files import read_files, records_in

    others = {source}
    for record in read_files(files, records_in):
        if (name := (record.stream or "").partition(":table/")[2].partition("/")[0] or source) not in others:
            others.add(name)
            terminal.note(f"note: these are records of table {name}, but their keys are checked in {source}")
        yield record.key


def _read_key(source: "Table", generation: "Generation", text: str) -> "Item":
    """A key as plain JSON or as DynamoDB JSON. The table's schema says which text is a number or binary."""
    from sortview.values import read_item
    from sortview_processor.recordings.json_stream import DECODER
    from sortview_processor.storage.creation import description

    schema = description(source)["AttributeDefinitions"]
    kinds = {each["AttributeName"]: each["AttributeType"] for each in schema}
    try:
        given = DECODER.decode(text)
        values = {name: given[name] for name in generation.followed.key_names}
        key = read_item({name: v if isinstance(v, dict) else {kinds[name]: v} for name, v in values.items()})
        if all(value.get(kinds[name]) for name, value in key.items()):
            return key
    except (KeyError, TypeError, ValueError, RecursionError):
        pass
    example = json.dumps({name: 7 if kinds[name] == "N" else "..." for name in generation.followed.key_names})
    raise QueryError(f"--key {text} is not a key of table {source.name}; give JSON such as '{example}'")
