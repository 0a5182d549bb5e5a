"""`sortview replay`."""

import os
from contextlib import nullcontext
from typing import Annotated, get_args

import typer

from sortview_processor.cli import options, terminal
from sortview_processor.cli.terminal import counted, note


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
    from sortview.definitions.loading import load_definitions
    from sortview_processor.cli.listings import print_replay
    from sortview_processor.cli.trace import Trace
    from sortview_processor.engine.collector import collector_paused
    from sortview_processor.engine.planner import Effect
    from sortview_processor.recordings.event_files import read_files
    from sortview_processor.recordings.replay import Replay

    projections = load_definitions(definitions)
    store = None
    if into is not None:
        from sortview_processor.storage import creation
        from sortview_processor.storage.dynamo import DynamoStore

        creation.create(store := DynamoStore(into))
        creation.check_ours(store)
    run = Replay(projections, store, file_order=file_order)
    tracer = Trace(run, note if as_json else terminal.say)
    size = sum(os.path.getsize(path) for path in files if os.path.isfile(path))
    progress = terminal.progress("Replaying", size, unit="bytes", wanted=not trace and not 0 < size < 2**21)
    with nullcontext() if store else collector_paused():  # botocore makes cycles.
        with progress as advance:
            for batch in run.run(read_files(files, run.records_in, advance), batch_size):
                if trace:
                    tracer.batch(*batch)
        print_replay(run, as_json, gap=trace)
    effects = ", ".join(f"{run.effects[each]:,} {each}" for each in get_args(Effect) if run.effects[each])
    cost = counted(run.write_units, "write unit")
    note(f"{counted(run.records, 'record')}: {effects or 'no changes'}; about {cost}.")
    for text in run.sequencer.notes():
        note(f"note: {text}")
