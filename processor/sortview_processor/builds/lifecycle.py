"""How the catalog changes: building, then ready, then retired. Rule 12: never backwards, never reused."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Literal, NamedTuple

from sortview.definitions.model import MAX_PROJECTIONS, Definition
from sortview.errors import CatalogError, DefinitionError
from sortview.stored.catalog import UPKEEP_SECONDS, WORKER_SECONDS, Catalog, Generation
from sortview.stored.rows import Projection

ITEMS_PER_SEGMENT = 250_000
MAX_SEGMENTS = 64


class Source(NamedTuple):
    name: str
    key_names: tuple[str, ...]
    stream: str
    items: int  # Both figures are DynamoDB's estimates, up to six hours old.
    size: int


class Step(NamedTuple):
    """One line of `apply`'s plan."""

    projection: str
    action: Literal["build", "resume", "keep", "remove"]
    reason: str


def register(
    catalog: Catalog,
    definitions: Mapping[str, Definition],
    source: Source,
    now: float,
    *,
    prune: bool = False,
    rebuild: bool = False,
) -> tuple[Catalog, list[Step]]:
    """The catalog with a building generation wherever one is needed, and the plan that says so."""
    _check_source(catalog, source.name)
    check_fit(definitions, source)
    wanted = {name: definition.to_text() for name, definition in definitions.items()}
    steps = []
    for name in dict.fromkeys([*definitions, *(each.name for each in catalog.active)]):
        ready, building = catalog.find(name, "ready"), catalog.find(name, "building")
        held = [each for each in (building, ready) if each]
        if name not in wanted and prune:
            catalog = retire(catalog, [each.number for each in held], now, "removed by --prune")
            steps.append(Step(name, "remove", "it is not in the definitions"))
            continue
        # One that is left out but not pruned is still being read, so it must follow the stream too.
        target = (wanted.get(name) or held[0].definition, source.stream)
        if building and (building.definition, building.stream) == target:
            steps.append(Step(name, "resume", "its build has not finished"))
            continue
        if building:
            catalog = retire(catalog, [building.number], now, "superseded before it was ready")
        dropped = f"; unfinished generation {building.number} is dropped" if building else ""
        if reason := _reason_to_build(ready, *target, rebuild and name in wanted):
            catalog = _add(catalog, name, target[0], source, now)
            steps.append(Step(name, "build", reason + dropped))
        else:
            absent = "it is not in the definitions; --prune removes it"
            steps.append(Step(name, "keep", ("it is up to date" if name in wanted else absent) + dropped))
    if len({each.name for each in catalog.active}) > MAX_PROJECTIONS:
        raise DefinitionError(
            f"a table holds at most {MAX_PROJECTIONS} projections; remove some with --prune"
        )
    return catalog, steps


def check_fit(definitions: Mapping[str, Definition], source: Source) -> None:
    for name, definition in definitions.items():
        Projection(name, definition).check_identity(source.key_names)


def _check_source(catalog: Catalog, source: str) -> None:
    for generation in catalog.generations:
        if not generation.source:
            raise CatalogError(
                "this is a scratch table written by `replay --into`; give `apply` a table of its own"
            )
        if generation.source != source:
            raise CatalogError(
                f"this table projects {generation.source}, not {source}; give each source its own"
            )


def _reason_to_build(ready: Generation | None, definition: str, stream: str, rebuild: bool) -> str:
    if ready is None:
        return "it is new"
    if ready.definition != definition:
        return "its definition changed"
    if ready.stream != stream:
        return "the source has a new stream"
    return "--rebuild was given" if rebuild else ""


def _add(catalog: Catalog, name: str, definition: str, source: Source, now: float) -> Catalog:
    number = catalog.last_number + 1
    segments = min(max(source.items // ITEMS_PER_SEGMENT, 4), MAX_SEGMENTS)
    generation = Generation(
        name, number, definition, source.name, source.key_names, source.stream,
        registered=now + WORKER_SECONDS,  # The latest that this write can land; `stamp` corrects it.
        build=catalog.revision + 1, segments=segments,
    )  # fmt: skip
    generation.projection.check_identity(source.key_names)  # One not in the file, on a table made anew.
    return replace(catalog, last_number=number, generations=(*catalog.generations, generation))


def stamp(catalog: Catalog, now: float) -> Catalog:
    """Rule 9: settle the time of registration, by a clock read after the generation was seen stored.

    Until it is stored, handlers acknowledge records without it. An earlier time would let a late duplicate
    of such a record apply, with none of its successors to follow.
    """
    generations = (
        replace(each, registered=now) if each.state == "building" and each.registered > now else each
        for each in catalog.generations
    )
    return replace(catalog, generations=tuple(generations))


def register_scratch(catalog: Catalog, definitions: Mapping[str, Definition]) -> Catalog:
    """For `replay`: nothing is backfilled, so a generation is ready at once."""
    if any(generation.source for generation in catalog.generations):
        raise CatalogError(
            "this table is managed by `apply`, and a recording would corrupt it; give --into a new table name"
        )
    for name, definition in definitions.items():
        ready = catalog.find(name, "ready")
        if ready and ready.definition == definition.to_text():
            continue
        catalog = retire(catalog, [ready.number] if ready else [], 0, "replaced")
        generation = Generation(name, catalog.last_number + 1, definition.to_text(), state="ready")
        catalog = replace(
            catalog, last_number=generation.number, generations=(*catalog.generations, generation)
        )
    return catalog


def publish(catalog: Catalog, build: int, now: float) -> Catalog:
    """Serve the generations of a finished build in place of their predecessors. Only building ones can be."""
    built = [each for each in catalog.generations if each.build == build and each.state == "building"]
    replaced = [ready.number for each in built if (ready := catalog.find(each.name, "ready"))]
    catalog = retire(catalog, replaced, now, "replaced")
    generations = (replace(each, state="ready") if each in built else each for each in catalog.generations)
    return replace(catalog, generations=tuple(generations))


def retire(catalog: Catalog, numbers: Collection[int], now: float, note: str) -> Catalog:
    """One that readers may have cached is maintained a little longer."""
    generations = (
        replace(each, state="retired", note=note, kept_until=now + UPKEEP_SECONDS * (each.state == "ready"))
        if each.number in numbers and each.state != "retired"
        else each
        for each in catalog.generations
    )
    return replace(catalog, generations=tuple(generations))


def sweep_time(generation: Generation) -> float:
    """When no worker can still be writing a retired generation."""
    return generation.kept_until + WORKER_SECONDS


def forget(catalog: Catalog, numbers: Collection[int]) -> Catalog:
    return replace(
        catalog, generations=tuple(each for each in catalog.generations if each.number not in numbers)
    )
