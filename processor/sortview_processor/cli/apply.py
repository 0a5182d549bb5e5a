"""`sortview apply`."""

import time
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from sortview.errors import NotReadyError
from sortview_processor.cli import options, terminal
from sortview_processor.cli.terminal import counted, note

if TYPE_CHECKING:
    from sortview.stored.catalog import Catalog
    from sortview_processor.builds.estimate import Estimate
    from sortview_processor.builds.lifecycle import Source, Step
    from sortview_processor.storage.dynamo import DynamoStore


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
    from sortview.definitions.model import load_definitions
    from sortview.dynamo.table import Table
    from sortview.stored.catalog import Catalog
    from sortview_processor.builds import apply, lifecycle
    from sortview_processor.builds.estimate import estimate
    from sortview_processor.storage.dynamo import DynamoStore
    from sortview_processor.storage.source import describe_source

    projections = load_definitions(definitions)
    store = DynamoStore(table)
    described = describe_source(origin := Table(source, store.client))
    apply.check_fit(table, projections, described)
    if dry_run:
        catalog = Catalog()
        if not create_table or store.exists():
            store.check_ours()
            catalog = store.catalog()
        planned, steps = lifecycle.register(
            catalog, projections, described, time.time(), prune=prune, rebuild=rebuild
        )
        _print_plan(steps, as_json)
        if building := [each for each in planned.generations if each.state == "building"]:
            _print_estimate(estimate(origin, described, building, _scanned(store, catalog), rate), as_json)
        note("Dry run: nothing was written.")
        return
    if create_table:
        store.create()
    _print_plan(apply.register(store, projections, described, prune=prune, rebuild=rebuild), as_json)
    _build(store, described, rate)
    apply.check_served(store.catalog(), projections, described.stream)
    if describe_source(origin).stream != described.stream:
        raise NotReadyError(f"table {described.name} got a new stream during the build; apply again")
    note(f"Ready: {', '.join(projections)}.")
    _sweep(store, rate)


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
    price = f"${cost.dollars:,.2f}" if cost.dollars >= 0.01 else "under $0.01"
    terminal.say(
        f"Estimated{', at least' * cost.at_least}: {counted(cost.items, 'item')}, "
        f"{counted(cost.write_units, 'write unit')}, {price} on demand in us-east-1, {duration}."
    )
    if cost.at_least:
        note("DynamoDB's count of the source is up to six hours old, and the table has outgrown it.")


def _scanned(store: "DynamoStore", catalog: "Catalog") -> dict[int, int]:
    """How many items each of the catalog's unfinished builds has scanned by now."""
    from sortview_processor.builds import backfill

    return {
        build: sum(each.scanned for each in backfill.progress(store, build, segments))
        for build, segments in backfill.builds(catalog).items()
    }


def _build(store: "DynamoStore", source: "Source", rate: int) -> None:
    from sortview_processor.builds import apply
    from sortview_processor.storage.scan import Pace

    if not (builds := _scanned(store, catalog := store.catalog())):
        return
    if done := sum(builds.values()):
        note(f"Resuming after {counted(done, 'item')}.")
    with terminal.progress("Backfilling", source.items * len(builds), done=done) as advance:
        apply.build(store, Pace(rate), advance)
    note(f"Scanned {counted(sum(_scanned(store, catalog).values()), 'item')} of {source.name}.")


def _sweep(store: "DynamoStore", rate: int) -> None:
    from sortview_processor.builds import apply, lifecycle
    from sortview_processor.storage.scan import Pace

    with terminal.progress("Sweeping", None) as advance:
        if swept := apply.sweep_retired(store, Pace(rate), advance):
            note(f"Swept {counted(swept, 'retired generation')}.")
    if waiting := [each for each in store.catalog().generations if each.state == "retired"]:
        minutes = int(max(map(lifecycle.sweep_time, waiting)) - time.time()) // 60 + 1
        note(
            f"In {counted(minutes, 'minute')}, apply can sweep {counted(len(waiting), 'retired generation')}."
        )
