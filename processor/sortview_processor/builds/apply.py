"""Making a table match its definitions: register, backfill, publish, sweep."""

import time
from collections.abc import Callable, Mapping

from sortview.definitions.model import Definition
from sortview.errors import CatalogError, NotReadyError
from sortview.stored.catalog import Catalog
from sortview_processor.builds import backfill, lifecycle, sweep
from sortview_processor.builds.lifecycle import Source, Step
from sortview_processor.storage.dynamo import DynamoStore
from sortview_processor.storage.scan import PARALLEL_SEGMENTS, Pace, drain


def check_fit(table: str, definitions: Mapping[str, Definition], source: Source) -> None:
    """What can be refused before the projection table exists, so that a refusal leaves nothing behind."""
    if table.rpartition(":table/")[2] == source.name:
        raise CatalogError(f"{source.name} is the source; the projection needs a table of its own")
    lifecycle.check_fit(definitions, source)


def register(
    store: DynamoStore,
    definitions: Mapping[str, Definition],
    source: Source,
    *,
    prune: bool = False,
    rebuild: bool = False,
) -> list[Step]:
    """From here on the handler maintains the new generations. Returns the plan that was registered."""
    check_fit(store.name, definitions, source)
    store.check_ours()
    steps: list[Step] = []

    def change(catalog: Catalog) -> Catalog:
        catalog, steps[:] = lifecycle.register(
            catalog, definitions, source, time.time(), prune=prune, rebuild=rebuild
        )
        return catalog

    store.change_catalog(change)
    store.change_catalog(lambda catalog: lifecycle.stamp(catalog, time.time()))
    return steps


def build(store: DynamoStore, pace: Pace, advance: Callable[[int], object] = lambda items: None) -> None:
    """Finish and publish every unfinished build."""
    for number, segments in backfill.builds(store.catalog()).items():
        tasks = (backfill.backfill_segment(store, number, segment, pace) for segment in range(segments))
        drain(tasks, advance, store.workers)
        backfill.publish(store, number)


def check_served(catalog: Catalog, definitions: Mapping[str, Definition], stream: str) -> None:
    """A build can be overtaken by another `apply`, or retired by the handler. That is not success."""
    for name, definition in definitions.items():
        wanted = (name, definition.to_text(), stream)
        ours = [each for each in catalog.generations if (each.name, each.definition, each.stream) == wanted]
        if not any(each.state == "ready" for each in ours):
            cause = ours[-1].note if ours and ours[-1].note else "another `apply` changed it"
            raise NotReadyError(
                f"{name!r} was not published ({cause}); see `sortview status`, then apply again"
            )


def sweep_retired(
    store: DynamoStore, pace: Pace, advance: Callable[[int], object] = lambda items: None
) -> int:
    """Delete the retired generations whose time has come. Returns how many there were."""
    if numbers := [generation.number for generation in sweep.due(store.catalog())]:
        segments = range(PARALLEL_SEGMENTS)
        tasks = (sweep.sweep_segment(store, numbers, segment, len(segments), pace) for segment in segments)
        drain(tasks, lambda page: advance(page[0]), store.workers)
        sweep.forget(store, numbers)
    return len(numbers)
