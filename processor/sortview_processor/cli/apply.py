"""`sortview apply`."""

import time
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from sortview_processor.cli import options, terminal
from sortview_processor.cli.terminal import counted, note

if TYPE_CHECKING:
    from sortview_processor.estimate import Estimate
    from sortview_processor.lifecycle import Source, Step
    from sortview_processor.store import DynamoStore


def apply(
    source: Annotated[str, typer.Option("--source", metavar="TABLE", help="The table to project.")],
    table: options.Table,
    definitions: options.Definitions = options.DEFAULT_DEFINITIONS,
    create_table: Annotated[
        bool, typer.Option("--create-table", help="Create the projection table if it is missing.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the plan and its cost; write nothing.")
    ] = False,
    prune: Annotated[bool, typer.Option("--prune", help="Remove projections that the file lacks.")] = False,
    rebuild: Annotated[bool, typer.Option("--rebuild", help="Build afresh even if nothing changed.")] = False,
    rate: options.Rate = 500,
    as_json: options.Json = False,
) -> None:
    """Make the projection table match the definitions.

    Registers, backfills, publishes and retires. It is safe to interrupt and to repeat.

    \b
    Example:
      sortview apply --source Tickets --table Projections --create-table
    """
    from sortview.catalog import Catalog
    from sortview.definition import load_definitions
    from sortview.table import Table
    from sortview_processor import apply, lifecycle
    from sortview_processor.estimate import estimate
    from sortview_processor.source import describe_source
    from sortview_processor.store import DynamoStore

    projections = load_definitions(definitions)
    store = DynamoStore(table)
    described = describe_source(origin := Table(source, store.client))
    # Planned before anything is created, so that a definition which does not fit leaves nothing behind.
    catalog = Catalog() if create_table and not store.exists() else store.catalog()
    planned, steps = lifecycle.register(
        catalog, projections, described, time.time(), prune=prune, rebuild=rebuild
    )
    if dry_run:
        _print_plan(steps, as_json)
        if building := [each for each in planned.generations if each.state == "building"]:
            _print_estimate(estimate(origin, described, building, rate), as_json)
        note("Dry run: nothing was written.")
        return
    if create_table:
        store.create()
    _print_plan(apply.register(store, projections, described, prune=prune, rebuild=rebuild), as_json)
    _build(store, described, rate)
    apply.check_served(store.catalog(), projections)
    _sweep(store, rate)
    note(f"Ready: {', '.join(projections)}.")


def _print_plan(steps: "list[Step]", as_json: bool) -> None:
    if as_json:
        for step in steps:
            terminal.say_json(step._asdict())
    else:
        terminal.table(["projection", "action", "because"], steps)


def _print_estimate(cost: "Estimate", as_json: bool) -> None:
    if as_json:
        terminal.say_json({"estimate": cost._asdict()})
        return
    duration = (
        "no rate limit" if cost.seconds is None else f"{timedelta(seconds=round(cost.seconds))} at this rate"
    )
    terminal.say(
        f"Estimated: {counted(cost.items, 'item')}, {counted(cost.write_units, 'write unit')}, "
        f"${cost.dollars:,.2f} on demand in us-east-1, {duration}."
    )


def _build(store: "DynamoStore", source: "Source", rate: int) -> None:
    from sortview_processor import apply, backfill
    from sortview_processor.scan import Pace

    if not (builds := backfill.builds(store.catalog())):
        return

    def scanned() -> int:
        return sum(each.scanned for build in builds.items() for each in backfill.progress(store, *build))

    if done := scanned():
        note(f"Resuming after {counted(done, 'item')}.")
    with terminal.progress("Backfilling", source.items * len(builds), done=done) as advance:
        apply.build(store, Pace(rate), advance)
    note(f"Scanned {counted(scanned(), 'item')} of {source.name}.")


def _sweep(store: "DynamoStore", rate: int) -> None:
    from sortview_processor import apply, lifecycle
    from sortview_processor.scan import Pace

    with terminal.progress("Sweeping", None) as advance:
        if swept := apply.sweep_retired(store, Pace(rate), advance):
            note(f"Swept {counted(swept, 'retired generation')}.")
    if waiting := [each for each in store.catalog().generations if each.state == "retired"]:
        minutes = (max(map(lifecycle.sweep_time, waiting)) - time.time()) // 60 + 1
        note(f"In {minutes:.0f} minutes, apply can sweep {counted(len(waiting), 'retired generation')}.")
