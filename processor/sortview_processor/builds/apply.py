"""Making a table match its definitions: rehearse, register, backfill, publish.

Each step holds its own checks. The command line takes them in turn, and the stack in separate functions.
"""

from collections.abc import Callable
from typing import NamedTuple

from sortview.dynamo.table import Table
from sortview.errors import CatalogError, MisfitError, NotReadyError
from sortview.stored.catalog import Catalog, Generation
from sortview_processor.builds import backfill, gate, lifecycle
from sortview_processor.builds.fit import Fit
from sortview_processor.builds.lifecycle import Release, Step
from sortview_processor.storage.creation import check_ours
from sortview_processor.storage.dynamo import DynamoStore
from sortview_processor.storage.scan import Pace, Sample, drain, sample
from sortview_processor.storage.source import current_stream


class Rehearsal(NamedTuple):
    """What a release would do. Nothing has been written."""

    steps: list[Step]
    building: list[Generation]
    sample: Sample
    fits: list[tuple[Generation, Fit]]  # On the sample.
    refusal: MisfitError | None

    def check(self) -> None:
        if self.refusal:
            raise self.refusal


class Segment(NamedTuple):
    build: int
    segment: int


def mark_stale(store: DynamoStore) -> None:
    """Tell readers of every generation whose stream is off or replaced, since it can never catch up."""
    if followed := [each for each in store.catalog().generations if each.source]:
        stream = current_stream(store.beside(followed[0].followed.table))
        seen = [each.number for each in followed]
        store.change_catalog(lambda catalog: lifecycle.mark_stale(catalog, seen, stream))


def rehearse(table: Table, catalog: Catalog, release: Release, always_sample: bool = False) -> Rehearsal:
    """The table need not exist yet, so that a refusal leaves nothing behind."""
    if table.name.rpartition(":table/")[2] == release.source.table:
        raise CatalogError(f"{release.source.table} is the source; the projection needs a table of its own")
    planned, steps = lifecycle.register(catalog, release, table.now())
    building = [each for each in planned.generations if each.state == "building"]
    known = {(each.name, each.text) for each in catalog.active}
    changed = [each for each in building if (each.name, each.text) not in known]
    wanted = building if always_sample else changed
    items = sample(table.beside(release.source.table)) if wanted else Sample([], False)
    fits = [(each, gate.fit_of(each, items.items)) for each in wanted]
    refusal = gate.sample_refusal(((each, fit) for each, fit in fits if each in changed), release.accept)
    return Rehearsal(steps, building, items, fits, refusal)


def register(store: DynamoStore, release: Release) -> list[Step]:
    """From here on the handler maintains the new generations. Returns the plan that was registered."""
    check_ours(store)
    steps: list[Step] = []

    def change(catalog: Catalog) -> Catalog:
        catalog, steps[:] = lifecycle.register(catalog, release, store.now())
        return catalog

    seen = [each.number for each in store.change_catalog(change).active]
    store.change_catalog(lambda catalog: lifecycle.date(catalog, seen, store.now()))
    return steps


def unfinished(store: DynamoStore) -> list[Segment]:
    return [
        Segment(build, segment)
        for build, count in backfill.builds(store.catalog()).items()
        for segment, progress in enumerate(backfill.progress(store, build, count))
        if not progress.done
    ]


def build(store: DynamoStore, pace: Pace, advance: Callable[[int], object] = lambda items: None) -> None:
    """Scan every unfinished segment."""
    drain(
        (backfill.backfill_segment(store, *each, pace) for each in unfinished(store)), advance, store.workers
    )


def publish(store: DynamoStore, release: Release) -> list[tuple[Generation, Fit]]:
    """Switch readers over to the finished builds, and give their fit. Raises unless all is served."""
    catalog, fits = store.catalog(), []
    finished = []
    for number, count in backfill.builds(catalog).items():
        segments = backfill.progress(store, number, count)
        if not all(each.done for each in segments):
            continue
        finished.append(number)
        for generation in catalog.generations:
            if generation.build == number and generation.state == "building":
                fits.append((generation, backfill.fit_of(generation, segments) or Fit()))
    for generation, fit in fits:
        gate.check_build(generation, fit, release.accept)

    def change(current: Catalog) -> Catalog:
        for number in finished:
            current = lifecycle.publish(current, number, store.now())
        return current

    if current_stream(store.beside(release.source.table)) != release.source.stream:
        mark_stale(store)
        raise NotReadyError(f"table {release.source.table} got a new stream during the build; apply again")
    _check_served(store.change_catalog(change), release)
    return fits


def run(store: DynamoStore, release: Release, pace: Pace) -> None:
    """Every step, on a table that exists."""
    mark_stale(store)
    rehearse(store, store.catalog(), release).check()
    register(store, release)
    build(store, pace)
    publish(store, release)


def _check_served(catalog: Catalog, release: Release) -> None:
    """A build can be overtaken by another `apply`, or retired by the handler. That is not success."""
    for name, definition in release.definitions.items():
        wanted = (name, definition.to_text(), release.source)
        ours = [each for each in catalog.generations if (each.name, each.text, each.source) == wanted]
        if any(each.state == "building" for each in ours):
            raise NotReadyError(f"{name!r} has unfinished segments; run `sortview apply` again to resume it")
        if not any(each.state == "ready" for each in ours):
            cause = ours[-1].note if ours and ours[-1].note else "another `apply` changed it"
            raise NotReadyError(
                f"{name!r} was not published ({cause}); see `sortview status`, then apply again"
            )
