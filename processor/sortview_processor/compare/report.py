"""A comparison in words and figures, the same for the terminal, the page and JSON."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from sortview_processor.compare.comparison import Comparison
from sortview_processor.compare.workload import Ticket

MODELLED = "gsi (modelled)"
HEADER = ("path", "lag p50", "lag p99", "reads", "stale", "missing", "doubled", "wrong", "units", "$/million")
LEGEND = (
    "Lag: milliseconds from acknowledged write to visible; 0 means the very next read had it. "
    "Stale, missing, doubled: reads with such a ticket. Wrong: tickets, at the end. "
    "Units: write units a change, the source write included. Dollars are for those alone."
)
_PERCENTILES = {"p50": 0.5, "p99": 0.99}


def rows(comparison: Comparison) -> Iterator[list[str]]:
    """Under HEADER. The model has a row to itself, and shares no figure with a measurement."""
    for result in comparison.results.values():
        found = result.findings
        counts = (found.missing, found.doubled, found.wrong_at_end)
        yield [
            result.path,
            *(_ms(found.lag_ms(share)) for share in _PERCENTILES.values()),
            f"{found.reads:,}",
            f"{found.stale:,} ({found.stale / found.reads:.0%})" if found.stale else "0",
            *(f"{count:,}" for count in counts),
            f"{result.write_units:.2f}",
            f"{result.dollars_per_million:.2f}",
        ]
        if result.path == "gsi" and (model := comparison.model):
            lags = [_ms(model.lag_ms(share)) for share in _PERCENTILES.values()]
            yield [MODELLED, *lags, "", f"({model.stale_share(comparison.workload.rate):.0%})", *[""] * 5]


def _ms(lag: float | None) -> str:
    return "-" if lag is None else f"{lag:,.0f}"


def lines(comparison: Comparison) -> Iterator[dict[str, Any]]:
    for result in comparison.results.values():
        found = result.findings
        lags = {name: found.lag_ms(share) for name, share in _PERCENTILES.items()}
        line = {
            "path": result.path,
            "write_units_per_change": round(result.write_units, 3),
            "write_units_by_part": {part: round(units, 3) for part, units in sorted(result.units.items())},
            "dollars_per_million": round(result.dollars_per_million, 3),
            "lag_ms": {name: lag and round(lag, 1) for name, lag in lags.items()},
            "reads": found.reads,
            "stale_reads": found.stale,
            "missing_reads": found.missing,
            "duplicate_reads": found.doubled,
            "wrong_at_end": found.wrong_at_end,
            "crashes": result.crashes,
            "changes_per_second": round(result.rate, 1),
            "read_every_ms": round(result.read_every_ms, 1),
            "key_condition": result.key_condition,
            "engine": comparison.engine,
            "workload": asdict(comparison.workload),
        }
        if result.path == "key-move":
            line["update_of_key"] = comparison.refusal
        if result.path == "gsi" and (model := comparison.model):
            line["modelled"] = {
                "lag_ms": {name: round(model.lag_ms(share), 1) for name, share in _PERCENTILES.items()},
                "stale_share": round(model.stale_share(comparison.workload.rate), 4),
            }
        yield line


def cell(tickets: list[Ticket]) -> str:
    return " and ".join(f"{ticket.status} v{ticket.version}" for ticket in tickets) or "absent"


def method(comparison: Comparison) -> Iterator[str]:
    """What a reader of the figures must know."""
    slowest = max(result.read_every_ms for result in comparison.results.values())
    yield (
        f"The slowest reader listed the team every {slowest:.0f} ms, and lag is no finer than that. "
        "The handler's code ran in this process, polled four times a second; Lambda adds its own delay."
    )
    if comparison.model:
        yield (
            "The emulator updates a GSI at once; AWS does not. "
            f"All that is marked modelled comes from {comparison.model}, not from this run."
        )


def shortfall(comparison: Comparison) -> str:
    """A warning, if any path was given its changes more slowly than was asked."""
    wanted = comparison.workload.rate
    slow = [
        f"{each.path} {each.rate:.0f}" for each in comparison.results.values() if each.rate < 0.9 * wanted
    ]
    if not slow:
        return ""
    return f"The writer fell short of {wanted:,} changes a second ({', '.join(slow)}); lower --rate."


def verdict(comparison: Comparison) -> str:
    gsi, projection = comparison.results["gsi"], comparison.results["projection"]
    costs = f"{projection.write_units:.1f} write units a change against the GSI's {gsi.write_units:.1f}"
    median = projection.findings.lag_ms(0.5)
    lag = f"showed a change after {_ms(median)} ms at the median"
    if failed := [each.path for each in (gsi, projection) if each.findings.wrong_at_end]:
        return f"No verdict: {' and '.join(failed)} had not caught up when the run ended."
    slower = ""
    if (model := comparison.model) and model.lag_ms(0.5) > (median or 0):
        slower = f" The GSI as modelled, at {_ms(model.lag_ms(0.5))} ms, would be the less fresh."
    if projection.write_units < gsi.write_units:
        return (
            f"Here the projection writes less: folding hot tickets' changes brought it to {costs}. "
            f"It {lag}, and its reads and Lambda are extra.{slower}"
        )
    pick = "Here the GSI writes less" if slower else "For this listing, pick the GSI"
    return f"{pick}. The projection took {costs}, and {lag}.{slower}"


def choices(comparison: Comparison) -> list[tuple[str, str]]:
    """Which to pick, and when."""
    unguarded = comparison.results["unguarded-move"]
    return [
        ("Pick a GSI", "when each item is one row, ordered by its own attributes. It needs nothing running."),
        (
            "Pick a key move",
            "when a listing must show a write at once, and every writer can use the transaction. "
            "The ticket then has no fixed key to be fetched by.",
        ),
        (
            "Pick a projection",
            "where a GSI cannot go: several rows an item, workflow or mixed-direction order, filters, "
            "writers that cannot be changed, or no back-pressure on the source.",
        ),
        (
            "Never move a key in two writes:",
            "a crash between them loses or doubles the ticket for good. "
            f"Crashes injected here: {unguarded.crashes}. "
            f"Tickets left wrong: {unguarded.findings.wrong_at_end}.",
        ),
    ]
