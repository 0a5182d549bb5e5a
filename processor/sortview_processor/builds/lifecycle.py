"""How the catalog changes: building, then ready, then retired. Rule 12: never backwards, never reused."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from sortview.definitions.loading import MAX_PROJECTIONS
from sortview.definitions.model import Definition
from sortview.errors import CatalogError, DefinitionError
from sortview.stored.catalog import UPKEEP_SECONDS, WORKER_SECONDS, Catalog, Generation, Source, marked

ITEMS_PER_SEGMENT = 250_000
MAX_SEGMENTS = 64


@dataclass(frozen=True)
class Release:
    """What one `apply` or deploy asks for."""

    definitions: Mapping[str, Definition]
    source: Source
    items: int = 0  # DynamoDB's estimate of the source.
    prune: bool = False
    rebuild: bool = False
    accept: Collection[str] = ()  # Names or tokens that the gate lets through.


class Step(NamedTuple):
    """One line of `apply`'s plan."""

    projection: str
    action: Literal["build", "resume", "keep", "remove"]
    reason: str


def register(catalog: Catalog, release: Release, now: float) -> tuple[Catalog, list[Step]]:
    """The catalog with a building generation wherever one is needed, and the plan that says so."""
    _check_source(catalog, release.source.table)
    wanted = {name: definition.to_text() for name, definition in release.definitions.items()}
    steps = []
    for name in dict.fromkeys([*wanted, *(each.name for each in catalog.active)]):
        ready, building = catalog.find(name, "ready"), catalog.find(name, "building")
        held = [each for each in (building, ready) if each]
        if name not in wanted and release.prune:
            catalog = retire(catalog, [each.number for each in held], now, "removed by --prune")
            steps.append(Step(name, "remove", "it is not in the definitions"))
            continue
        # One that is left out but not pruned is still being read, so it must follow the stream too.
        text = wanted.get(name) or held[0].text
        if building and (building.text, building.source) == (text, release.source):
            steps.append(Step(name, "resume", "its build has not finished"))
            continue
        if building:
            catalog = retire(catalog, [building.number], now, "superseded before it was ready")
        dropped = f"; unfinished generation {building.number} is dropped" if building else ""
        if reason := _reason_to_build(ready, text, release.source, release.rebuild and name in wanted):
            catalog = _add(catalog, name, text, release)
            steps.append(Step(name, "build", reason + dropped))
        else:
            absent = "it is not in the definitions; --prune removes it"
            steps.append(Step(name, "keep", ("it is up to date" if name in wanted else absent) + dropped))
    if len({each.name for each in catalog.active}) > MAX_PROJECTIONS:
        raise DefinitionError(
            f"a table holds at most {MAX_PROJECTIONS} projections; remove some with --prune"
        )
    return catalog, steps


def _check_source(catalog: Catalog, source: str) -> None:
    for generation in catalog.generations:
        if not generation.source:
            raise CatalogError(
                "this is a scratch table written by `replay --into`; give `apply` a table of its own"
            )
        if generation.source.table != source:
            raise CatalogError(
                f"this table projects {generation.source.table}, not {source}; give each source its own"
            )


def _reason_to_build(ready: Generation | None, text: str, source: Source, rebuild: bool) -> str:
    if ready is None:
        return "it is new"
    if ready.text != text:
        return "its definition changed"
    if ready.source != source:
        return "the source has a new stream"
    return "--rebuild was given" if rebuild else ""


def _add(catalog: Catalog, name: str, text: str, release: Release) -> Catalog:
    number = catalog.last_number + 1
    segments = min(max(release.items // ITEMS_PER_SEGMENT, 4), MAX_SEGMENTS)
    generation = Generation(
        name, number, marked(text), release.source, build=catalog.revision + 1, segments=segments
    )
    generation.projection.check_keys(release.source.key_names)
    return replace(catalog, last_number=number, generations=(*catalog.generations, generation))


def date(catalog: Catalog, seen: Collection[int], now: float) -> Catalog:
    """Rule 9: settle the time of registration, by a clock read after these generations were seen stored.

    Until one is stored, handlers acknowledge records without it. An earlier time would let a late duplicate
    of such a record apply, with none of its successors to follow.
    """
    generations = (
        replace(each, registered=now) if each.number in seen and each.registered is None else each
        for each in catalog.generations
    )
    return replace(catalog, generations=tuple(generations))


def mark_stale(catalog: Catalog, seen: Collection[int], stream: str | None) -> Catalog:
    """`stream` is the source's, read after these generations were seen stored."""
    generations = (
        replace(each, stale=each.followed.stream != stream) if each.number in seen else each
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
        if ready and ready.text == definition.to_text():
            continue
        catalog = retire(catalog, [ready.number] if ready else [], 0, "replaced")
        generation = Generation(name, catalog.last_number + 1, marked(definition.to_text()), state="ready")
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


def retire_unreadable(catalog: Catalog, numbers: Collection[int], now: float) -> Catalog:
    note = "the deployed handler cannot read its definition; deploy the sortview that wrote it"
    retired = retire(catalog, numbers, now, note).generations
    generations = (replace(each, unreadable=True) if each.number in numbers else each for each in retired)
    return replace(catalog, generations=tuple(generations))


def sweep_time(generation: Generation) -> float:
    """When no worker can still be writing a retired generation."""
    return generation.kept_until + WORKER_SECONDS


def forget(catalog: Catalog, numbers: Collection[int]) -> Catalog:
    return replace(
        catalog, generations=tuple(each for each in catalog.generations if each.number not in numbers)
    )
