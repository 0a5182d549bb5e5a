"""The five paths, run one after another so that none slows the next."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from sortview.dynamo.table import Table
from sortview_processor.compare import designs, timeline, trial
from sortview_processor.compare.follower import OF_FIXED_KEYS, OF_MOVES, Follower
from sortview_processor.compare.gsi_model import GsiModel
from sortview_processor.compare.tables import Place, Shape
from sortview_processor.compare.trial import Path, Result
from sortview_processor.compare.workload import Change, Workload

PATHS = ("key-move", "unguarded-move", "gsi", "projection", "projection-of-moves")
_ROWS = Shape(("pk", "sk"))
TABLES = {
    "key-move": Shape(("PK", "SK")),
    "unguarded-move": Shape(("PK", "SK")),
    "gsi": Shape(("PK",), indexed=True),
    "projection": Shape(("PK",), streamed=True),
    "projection-rows": _ROWS,
    "projection-of-moves": Shape(("PK", "SK"), streamed=True),
    "projection-of-moves-rows": _ROWS,
    "timeline": Shape(("PK",), indexed=True, streamed=True),
    "timeline-rows": _ROWS,
}


class Reconciled(NamedTuple):
    """The last key move: its stream records, and the rows that the projection then has for the ticket."""

    records: list[tuple[str, str]]  # Event name and source sort key.
    rows: list[str]  # Sort keys.

    def lines(self) -> list[tuple[str, str]]:
        return [*self.records, *(("→ row", sk) for sk in self.rows)]


@dataclass(frozen=True)
class Comparison:
    workload: Workload
    engine: str
    model: GsiModel | None  # None where the index is the endpoint's own affair.
    refusal: str
    results: dict[str, Result]
    reconciled: Reconciled
    moments: list[timeline.Moment]


def compare(
    place: Place,
    tables: Mapping[str, Table],
    workload: Workload,
    model: GsiModel | None,
    advance: Callable[[int], object],
) -> Comparison:
    paths = _paths(place, tables, workload)
    refusal = designs.refusal(tables["key-move"], workload.schedule[0])
    results = {name: trial.run(paths[name], workload, advance) for name in PATHS}
    return Comparison(
        workload,
        "MiniStack, a local emulator" if model else place.client.meta.endpoint_url,
        model,
        refusal,
        results,
        _reconciled(paths["projection-of-moves"], workload.schedule[-1]),
        timeline.watch(paths["timeline"]),
    )


def _paths(place: Place, tables: Mapping[str, Table], workload: Workload) -> dict[str, Path]:
    def moved(name: str) -> Path:
        table = tables[name]
        write = partial(designs.guarded_move, table)
        return Path(name, table, designs.moving_item, write, designs.table_view(table), records_per_change=2)

    def updated(name: str, layout: designs.Layout) -> Path:
        table = tables[name]
        return Path(name, table, layout, partial(designs.update, table, layout), designs.index_view(table))

    def projected(path: Path, definition: str) -> Path:
        follower = Follower(path.source, tables[f"{path.name}-rows"], definition, place.streams)
        return path._replace(view=follower.view, follower=follower)

    unguarded = designs.unguarded_mover(tables["unguarded-move"], workload.crashes)
    paths = [
        moved("key-move"),
        moved("unguarded-move")._replace(write=unguarded),
        updated("gsi", designs.indexed_item),
        projected(updated("projection", designs.fixed_item), OF_FIXED_KEYS),
        projected(moved("projection-of-moves"), OF_MOVES),
        projected(updated("timeline", designs.indexed_item), OF_FIXED_KEYS),
    ]
    return {path.name: path for path in paths}


def _reconciled(path: Path, change: Change) -> Reconciled:
    halves = {"REMOVE": ("OldImage", change.old), "INSERT": ("NewImage", change.new)}
    records = []
    for record in path.follower.records if path.follower else ():
        image, ticket = halves[record["eventName"]]
        if designs.ticket_in(record["dynamodb"][image]) == ticket:
            records.append((record["eventName"], record["dynamodb"]["Keys"]["SK"]["S"]))
    rows = [row for row in path.view.items() if designs.ticket_in(row).number == change.new.number]
    return Reconciled(records, [row["sk"]["S"] for row in rows])
