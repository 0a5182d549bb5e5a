"""`sortview verify`."""

import json
from typing import TYPE_CHECKING, Annotated

import typer

from sortview.errors import NotReadyError, QueryError
from sortview_processor.cli import options, terminal

if TYPE_CHECKING:
    from sortview.catalog import Generation
    from sortview.table import Table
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
    from sortview.keys import key_id
    from sortview.table import Table
    from sortview_processor import verify
    from sortview_processor.cli.findings import Findings, explain
    from sortview_processor.event_files import read_files
    from sortview_processor.inspection import Subject, confirm
    from sortview_processor.scan import Pace
    from sortview_processor.store import DynamoStore

    store = DynamoStore(table)
    active = store.catalog().managed()
    findings = Findings(as_json, repair)

    def report(subjects: list[Subject]) -> None:
        if repair:
            verify.repair(store, subjects)
        for subject in subjects:
            findings.add(subject)

    generations = _ready(active) if not (repair and (key or files)) else active
    if key or files:
        source = Table(active[0].source, store.client)
        given = [_read_key(source, active[0], text) for text in key or ()]
        keys = {key_id(each): each for each in given} | {
            each.key_id: each.key for each in read_files(files or ())
        }
        subjects = verify.subjects_for(generations, list(keys.values()))
        for each in given:
            explain(store, generations, each, as_json)
        report(confirm(store, subjects, settle))
    else:
        with terminal.progress("Verifying", None) as advance:
            verify.verify_all(store, generations, report, Pace(rate), settle, advance)
    terminal.note(findings.summary())
    if findings.unmended:
        raise typer.Exit(1)


def _ready(active: "list[Generation]") -> "list[Generation]":
    """A building generation lacks rows by nature. Named keys are still repaired in it: it missed them too."""
    ready = [generation for generation in active if generation.state == "ready"]
    if not ready:
        raise NotReadyError(
            "every projection is still building; verify once `sortview status` shows one ready"
        )
    for generation in active:
        if generation not in ready:
            terminal.note(
                f"note: generation {generation.number} of {generation.name} is building, and is not checked"
            )
    return ready


def _read_key(source: "Table", generation: "Generation", text: str) -> "Item":
    """A key as plain JSON or as DynamoDB JSON. The table's schema says which text is a number or binary."""
    from sortview.values import read_item
    from sortview_processor.json_stream import DECODER

    schema = source.call("describe_table")["Table"]["AttributeDefinitions"]
    kinds = {each["AttributeName"]: each["AttributeType"] for each in schema}
    try:
        given = DECODER.decode(text)
        values = {name: given[name] for name in generation.key_names}
        key = read_item({name: v if isinstance(v, dict) else {kinds[name]: v} for name, v in values.items()})
        if all(value.get(kinds[name]) for name, value in key.items()):
            return key
    except (KeyError, TypeError, ValueError, RecursionError):
        pass
    example = json.dumps({name: 7 if kinds[name] == "N" else "..." for name in generation.key_names})
    raise QueryError(f"--key {text} is not a key of table {source.name}; give JSON such as '{example}'")
