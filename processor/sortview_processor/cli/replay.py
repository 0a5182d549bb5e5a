"""`sortview replay`."""

import gc
import os
from collections import Counter
from typing import TYPE_CHECKING, Annotated, get_args

import typer

from sortview_processor.cli import options, terminal
from sortview_processor.cli.terminal import counted, note

if TYPE_CHECKING:
    from sortview_processor.recordings.replay import Replay

_REJECTIONS_SHOWN = 10


def replay(
    files: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="Event files, plain or .gz; - for stdin.")
    ],
    definitions: options.Definitions = options.DEFAULT_DEFINITIONS,
    batch_size: Annotated[int, typer.Option(min=1, max=10**9, metavar="N", help="Records to a batch.")] = 100,
    trace: Annotated[bool, typer.Option("--trace", help="Show what each batch did.")] = False,
    file_order: Annotated[
        bool, typer.Option("--file-order", help="Ignore sequence numbers, for typed files.")
    ] = False,
    into: Annotated[
        str | None, typer.Option(metavar="TABLE", help="Write a scratch DynamoDB table, creating it.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Run recorded events through the processor and print the listings.

    It works in memory, with no AWS and no server, unless --into is given.

    \b
    Example:
      sortview replay events.jsonl -d definitions.toml --trace
    """
    from sortview.definitions.model import load_definitions
    from sortview_processor.cli.trace import Trace
    from sortview_processor.engine.planner import Effect
    from sortview_processor.recordings.event_files import read_files
    from sortview_processor.recordings.replay import Replay

    projections = load_definitions(definitions)
    store = None
    if into is not None:
        from sortview_processor.storage.dynamo import DynamoStore

        store = DynamoStore(into)
        store.create()
        store.check_ours()
    else:
        gc.disable()  # Nothing here makes cycles, and looking for them would take a third of the time.
    run = Replay(projections, store, file_order=file_order)
    tracer = Trace(run, note if as_json else terminal.say)
    size = sum(os.path.getsize(path) for path in files if os.path.isfile(path))
    with terminal.progress(
        "Replaying", size, unit="bytes", wanted=not trace and not 0 < size < 2**21
    ) as advance:
        for records, plans in run.run(read_files(files, advance), batch_size):
            if trace:
                tracer.batch(records, plans)
    _print_listings(run, as_json, gap=trace)
    effects = ", ".join(f"{run.effects[each]:,} {each}" for each in get_args(Effect) if run.effects[each])
    cost = counted(run.write_units, "write unit")
    note(f"{counted(run.records, 'record')}: {effects or 'no changes'}; about {cost}.")
    for text in run.sequencer.notes():
        note(f"note: {text}")


def _print_listings(run: "Replay", as_json: bool, gap: bool) -> None:
    from sortview_processor.cli import listings

    for generation in run.generations:
        partitions, rejected = run.listings(generation)
        for values, items in partitions:
            if as_json:
                listings.print_json(generation.projection, values, items)
                continue
            if gap:
                terminal.say()
            gap = True
            listings.print_table(generation.projection, values, items)
        for each in rejected[:_REJECTIONS_SHOWN]:
            note(f"{generation.name}: rejected {listings.spell_key(each['key']['M'])}: {each['reason']['S']}")
        if len(rejected) > _REJECTIONS_SHOWN:
            note(f"{generation.name}: {len(rejected) - _REJECTIONS_SHOWN:,} more were rejected")
        if not partitions:
            reasons = run.reasons_unlisted(generation) + Counter(rejected=len(rejected))
            why = "; ".join(f"{reason} ({counted(count, 'item')})" for reason, count in reasons.most_common())
            note(f"{generation.name}: nothing is listed: {why or 'there are no records to apply'}")
