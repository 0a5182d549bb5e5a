"""A comparison's figures, the same for the terminal, the page and JSON."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any, NamedTuple

from sortview_processor.builds.prices import DOLLARS_PER_WRITE_UNIT
from sortview_processor.compare.comparison import Comparison
from sortview_processor.compare.workload import STATUSES, WATCHED_SECONDS

MODELLED = "gsi (modelled)"
_PERCENTILES = {"p50": 0.5, "p99": 0.99}
_STEP_MS = 40


class Grid(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]


def lines(compared: Comparison) -> Iterator[dict[str, Any]]:
    for path, result in compared.results.items():
        found = result.findings
        lags = {name: found.lag_ms(share) for name, share in _PERCENTILES.items()}
        line = {
            "path": path,
            "write_units_per_change": round(result.write_units, 3),
            "write_units_by_part": {part: round(units, 3) for part, units in result.units.items()},
            "dollars_per_million": round(result.write_units * DOLLARS_PER_WRITE_UNIT * 1e6, 3),
            "lag_ms": {name: lag and round(lag, 1) for name, lag in lags.items()},
            "reads": len(found.sightings),
            "stale_reads": found.stale,
            "own_stale_reads": found.own_stale,
            "missing_reads": found.missing,
            "duplicate_reads": found.doubled,
            "wrong_at_end": found.wrong_at_end,
            "crashes": result.crashes,
            "changes_per_second": round(result.rate, 1),
            "read_every_ms": round(result.read_every_ms, 1),
            **result.costs,
            "engine": compared.engine,
            "workload": asdict(compared.workload),
        }
        if path == "key-move":
            line["update_of_key"] = compared.refusal
        if path == "gsi" and (model := compared.model):
            line["modelled"] = {
                "lag_ms": {name: round(model.lag_ms(share), 1) for name, share in _PERCENTILES.items()},
                "stale_share": round(model.stale_share(compared.workload.rate), 4),
            }
        yield line


def grids(compared: Comparison) -> tuple[Grid, Grid]:
    return _changes(compared), _counts(compared)


def _changes(compared: Comparison) -> Grid:
    """The model has a row to itself, and shares no figure with a measurement."""
    rows = []
    for line in lines(compared):
        counts = ("own_stale_reads", "missing_reads", "duplicate_reads", "wrong_at_end")
        stale = f"{line['stale_reads']:,} ({line['stale_reads'] / line['reads']:.0%})"
        seen = [*map(ms, line["lag_ms"].values()), f"{line['reads']:,}", stale]
        paid = [f"{line[name]:.2f}" for name in ("write_units_per_change", "dollars_per_million")]
        rows.append([line["path"], *seen, *(f"{line[name]:,}" for name in counts), *paid])
        if modelled := line.get("modelled"):
            lags = map(ms, modelled["lag_ms"].values())
            rows.append([MODELLED, *lags, "", f"({modelled['stale_share']:.0%})", *[""] * 6])
    slowest = max(result.read_every_ms for result in compared.results.values())
    notes = [
        f"{compared.workload}.",
        "p50, p99: milliseconds from acknowledged write to visible; 0 means the very next read had it. "
        "Stale, missing, doubled: reads with such a ticket. Own: reads in which the reader's own ticket was "
        "stale. Wrong: tickets, at the end. Units: write units a change, the source write included. "
        "Dollars are for those alone.",
        f"A key is moved because UpdateItem refuses to change it: {compared.refusal}",
        f"The slowest reader listed the team every {slowest:.0f} ms, and lag is no finer than that. "
        "The handler's code ran in this process, polled four times a second; Lambda adds its own delay.",
    ]
    if compared.model:
        notes.append(
            f"Unlike AWS, the emulator updates a GSI at once. The modelled row is from {compared.model}."
        )
    header = [
        "path",
        "p50",
        "p99",
        "reads",
        "stale",
        "own",
        "missing",
        "doubled",
        "wrong",
        "units",
        "$/million",
    ]
    return Grid(f"Measured on {compared.engine}", header, rows, notes)


def _counts(compared: Comparison) -> Grid:
    rows = [
        [path, *(f"{cost[name]:,g}" for cost in result.costs.values() for name in ("read_units", "requests"))]
        for path, result in compared.results.items()
        if result.costs
    ]
    note = (
        f"The size of the {STATUSES[0]} tab, and the rank of the ticket half-way down. Read units are from "
        "the sizes of the items read, by DynamoDB's billing rules; every Query is eventually consistent."
    )
    header = ["path", "count: units", "requests", "rank: units", "requests"]
    return Grid(f"A count and a rank among {compared.workload.listing:,} tickets", header, rows, [note])


def timeline(compared: Comparison) -> Grid:
    """A row is a path, then the state in which its reader last saw the own ticket at each step."""
    own, steps = compared.workload.own, range(0, round(1000 * WATCHED_SECONDS) + 500, _STEP_MS)
    rows = []
    for path, result in compared.results.items():
        seen = [(1000 * started, state) for started, state in reversed(result.findings.sightings)]
        rows.append(
            [path, *(next((state for at, state in seen if at <= step), own.status) for step in steps)]
        )
    header = ["path", f"the first {steps.stop:,} ms, in steps of {steps.step}"]
    return Grid(f"Timeline of {own.key}, the reader's own", header, rows, [])


def shortfall(compared: Comparison) -> str:
    """A warning, if any path was given its changes more slowly than was asked."""
    wanted = compared.workload.rate
    slow = ", ".join(
        f"{path} {each.rate:.0f}" for path, each in compared.results.items() if each.rate < 0.9 * wanted
    )
    return slow and f"The writer fell short of {wanted:,} changes a second ({slow}); lower --rate."


def ms(lag: float | None) -> str:
    return "-" if lag is None else f"{lag:,.0f}"
