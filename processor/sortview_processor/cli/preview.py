"""`sortview preview`."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from sortview.errors import SortviewError
from sortview_processor.cli import options, terminal
from sortview_processor.cli.terminal import counted, note

if TYPE_CHECKING:
    from sortview.stored.catalog import Generation
    from sortview.values import Item
    from sortview_processor.recordings.outlook import Outlook


def preview(
    files: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[FILE]...", help="Plain JSON items, scan output or export files; - for stdin."
        ),
    ] = None,
    source: Annotated[str | None, typer.Option(metavar="TABLE", help="Sample this table instead.")] = None,
    key: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A key attribute of the files' items; once or twice."),
    ] = None,
    sample: Annotated[
        int, typer.Option(min=1, max=10**6, metavar="N", help="Items to take from the table.")
    ] = 1000,
    definitions: options.Definitions = options.DEFAULT_DEFINITIONS,
    as_json: options.Json = False,
) -> None:
    """See the listings of items that you have, how they fit, and what they would cost.

    It writes nothing, and a table needs no stream for it.

    \b
    Examples:
      sortview preview items.json --key PK -d definitions.toml
      sortview preview --source Tickets -d definitions.toml
    """
    from sortview.definitions.loading import load_definitions
    from sortview_processor.cli.listings import print_replay
    from sortview_processor.engine.collector import collector_paused
    from sortview_processor.recordings.outlook import outlook
    from sortview_processor.recordings.replay import Replay

    if bool(source) == bool(files) or bool(files) != (len(set(key or ())) in (1, 2)):
        raise SortviewError(
            "give either --source TABLE, or files and their one or two key attributes: --key PK"
        )
    run = Replay(load_definitions(definitions), file_order=True)
    names, items, total = (
        _sample(source, sample) if source else (key or [], _read(files or [], key or []), None)
    )
    for generation in run.generations:
        generation.projection.check_keys(names)
    with collector_paused():
        records = (run.as_record({name: item[name] for name in names}, item) for item in items)
        for _ in run.run(records, 100):
            pass
        listings = print_replay(run, as_json)
    if repeated := run.records - run.keys:
        note(f"note: {counted(repeated, 'item')} replaced another of the same key; is a --key missing?")
    if total:
        note(f"A sample of {counted(run.records, 'item')}; sizes and costs are scaled to about {total:,}.")
    scale = (total or run.records) / max(run.records, 1)
    for generation in run.generations:
        if found := outlook(run, generation, listings[generation.number], scale):
            _print_outlook(generation, found, scale)


def _read(files: list[str], names: list[str]) -> "Iterator[Item]":
    from sortview_processor.recordings.event_files import read_files
    from sortview_processor.recordings.item_files import items_in

    return read_files(files, partial(items_in, names))


def _sample(name: str, wanted: int) -> "tuple[list[str], Iterator[Item], int | None]":
    """The table's key names, some items and, unless that is all of them, how many it has."""
    from sortview.dynamo.table import Table
    from sortview_processor.storage.scan import sample
    from sortview_processor.storage.source import describe_source

    found, taken = describe_source(table := Table(name), needs_stream=False), sample(table, wanted)
    return (
        list(found.source.key_names),
        iter(taken.items),
        None if taken.whole else max(found.items, len(taken.items)),
    )


def _print_outlook(generation: "Generation", found: "Outlook", scale: float) -> None:
    from sortview_processor.builds.prices import DOLLARS_PER_WRITE_UNIT

    name = generation.name
    sizes = (
        f"{'/'.join(each.partition) or 'the global list'} ({round(len(each.items) * scale):,})"
        for each in found.largest
    )
    note(
        f"{name}: largest listings: {', '.join(sizes)}; "
        f"rows an item: {found.mean_rows:.3g} on average, {found.most_rows:,} at most"
    )
    build, moves = (
        terminal.price(units * DOLLARS_PER_WRITE_UNIT)
        for units in (found.build_units, found.move_units * 1e6)
    )
    note(
        f"{name}: a build takes about {counted(found.build_units, 'write unit')} ({build}), and a move "
        f"{found.move_units:.3g} ({moves} a million){', besides tallies' * bool(generation.definition.count)}"
    )
    if found.step:
        field = generation.definition.sort[0].by
        note(f'{name}: for cheap ranks and offsets: count = {{ by = "{field}", step = {found.step:f} }}')
