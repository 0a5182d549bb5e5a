"""`sortview apply`."""

from typing import TYPE_CHECKING, Annotated

import typer

from sortview_processor.cli import options, terminal
from sortview_processor.cli.terminal import counted, note

if TYPE_CHECKING:
    from sortview.stored.catalog import Catalog
    from sortview_processor.builds.estimate import Estimate
    from sortview_processor.builds.lifecycle import Release, Step
    from sortview_processor.storage.dynamo import DynamoStore


def apply(
    source: Annotated[str, typer.Option("--source", metavar="TABLE", help="The table to project.")],
    table: options.Table,
    definitions: options.Definitions = options.DEFAULT_DEFINITIONS,
    create_table: Annotated[
        bool, typer.Option("--create-table", help="Create the projection table if it is missing.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the plan, its cost and the fit; write nothing.")
    ] = False,
    prune: Annotated[bool, typer.Option("--prune", help="Remove projections that the file lacks.")] = False,
    rebuild: Annotated[bool, typer.Option("--rebuild", help="Build afresh even if nothing changed.")] = False,
    accept: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Serve this projection though it fits badly; repeatable."),
    ] = None,
    rate: options.Rate = 500,
    units: Annotated[
        int, typer.Option(min=0, metavar="N", help="Write units a second; 0, or --rate 0, for no limit.")
    ] = 3_000,
    as_json: options.Json = False,
) -> None:
    """Make the projection table match the definitions.

    Registers, backfills, publishes and retires. It is safe to interrupt and to repeat.

    \b
    Example:
      sortview apply --source Tickets --table Projections --create-table
    """
    from sortview.definitions.loading import load_definitions
    from sortview.stored.catalog import Catalog
    from sortview_processor.builds import apply
    from sortview_processor.builds.estimate import estimate
    from sortview_processor.builds.lifecycle import Release
    from sortview_processor.cli.listings import print_fit
    from sortview_processor.engine.pacing import Pacer
    from sortview_processor.storage import creation
    from sortview_processor.storage.dynamo import DynamoStore
    from sortview_processor.storage.source import describe_source

    projections = load_definitions(definitions)
    store = DynamoStore(table, pacer=Pacer(units if rate else None))
    exists = table != source and (not create_table or creation.described(store) is not None)
    if exists and not dry_run:
        apply.mark_stale(store)
    found = describe_source(store.beside(source))
    release = Release(projections, found.source, found.items, prune, rebuild, accept or ())
    catalog = Catalog()
    if exists:
        creation.check_ours(store)
        catalog = store.catalog()
    rehearsal = apply.rehearse(store, catalog, release, always_sample=dry_run)
    if dry_run:
        _print_plan(rehearsal.steps, as_json)
        if rehearsal.building:
            scanned = _scanned(store, catalog)
            _print_estimate(
                estimate(found, rehearsal.sample, rehearsal.building, scanned, rate, units), as_json
            )
            items, whole = rehearsal.sample
            note(f"In {'all' if whole else 'a sample of'} {counted(len(items), 'item')}:")
        for generation, fit in rehearsal.fits:
            print_fit(generation, fit)
        rehearsal.check()
        note("Dry run: nothing was written.")
        return
    rehearsal.check()
    if create_table:
        creation.create(store)
    _print_plan(apply.register(store, release), as_json)
    _build(store, release, rate)
    for generation, fit in apply.publish(store, release):
        print_fit(generation, fit)
    note(f"Ready: {', '.join(projections)}.")
    _sweep(store, rate)


def _print_plan(steps: "list[Step]", as_json: bool) -> None:
    if as_json:
        for step in steps:
            terminal.say_json(step._asdict())
    else:
        terminal.table(["projection", "action", "because"], steps)


def _print_estimate(cost: "Estimate", as_json: bool) -> None:
    from datetime import timedelta

    if as_json:
        terminal.say_json({"estimate": cost._asdict()})
        return
    duration = (
        "no rate limit" if cost.seconds is None else f"{timedelta(seconds=round(cost.seconds))} at this rate"
    )
    terminal.say(
        f"Estimated{', at least' * cost.at_least}: {counted(cost.items, 'item')}, "
        f"{counted(cost.write_units, 'write unit')}, {terminal.price(cost.dollars)} "
        f"on demand in us-east-1, {duration}."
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


def _build(store: "DynamoStore", release: "Release", rate: int) -> None:
    from sortview_processor.builds import apply
    from sortview_processor.storage.scan import Pace

    if not (builds := _scanned(store, catalog := store.catalog())):
        return
    if done := sum(builds.values()):
        note(f"Resuming after {counted(done, 'item')}.")
    with terminal.progress("Backfilling", release.items * len(builds), done=done) as advance:
        apply.build(store, Pace(rate), advance)
    note(f"Scanned {counted(sum(_scanned(store, catalog).values()), 'item')} of {release.source.table}.")


def _sweep(store: "DynamoStore", rate: int) -> None:
    from sortview_processor.builds import sweep
    from sortview_processor.storage.scan import Pace

    with terminal.progress("Sweeping", None) as advance:
        if swept := sweep.sweep(store, Pace(rate), advance):
            note(f"Swept {counted(swept, 'retired generation')}.")
    if (wait := sweep.wait(store)) is not None:
        note(f"In {counted(int(wait) // 60 + 1, 'minute')}, apply can sweep what was retired.")
