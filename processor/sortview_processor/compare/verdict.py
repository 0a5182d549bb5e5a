"""What the figures say to pick."""

from sortview_processor.builds.prices import DOLLARS_PER_READ_UNIT, DOLLARS_PER_WRITE_UNIT
from sortview_processor.compare.comparison import Comparison
from sortview_processor.compare.report import ms


def on_listing(compared: Comparison) -> str:
    if failed := [path for path in ("gsi", "projection") if compared.results[path].findings.wrong_at_end]:
        return f"No verdict: {' and '.join(failed)} had not caught up when the run ended."
    gsi, projection = compared.results["gsi"], compared.results["projection"]
    median = projection.findings.lag_ms(0.5)
    figures = (
        f"The projection took {projection.write_units:.1f} write units a change against the GSI's "
        f"{gsi.write_units:.1f}, and showed a change after {ms(median)} ms at the median."
    )
    pick = "For this listing, pick the GSI."
    if (model := compared.model) and model.lag_ms(0.5) > (median or 0):
        pick = "Here the GSI writes less."
        figures += f" The GSI as modelled, at {ms(model.lag_ms(0.5))} ms, would be the less fresh."
    if projection.write_units < gsi.write_units:
        pick = "Here the projection writes less, by folding changes; its reads and Lambda are extra."
    return f"{pick} {figures}"


def on_counts(compared: Comparison) -> str:
    gsi, counted = compared.results["gsi"], compared.results["projection-counted"]
    rows, tallies = gsi.costs["count"]["read_units"], counted.costs["count"]["read_units"]
    figures = (
        f"A count took {tallies:,g} read units against the GSI's {rows:,g}, and the tally added "
        f"{counted.units.get('tally', 0):.1f} write units a change."
    )
    if tallies >= rows:
        return f"{figures} On a listing this short, it saves nothing."
    dearer = (counted.write_units - gsi.write_units) * DOLLARS_PER_WRITE_UNIT
    if dearer <= 0:
        return figures
    even = dearer / ((rows - tallies) * DOLLARS_PER_READ_UNIT)
    return f"{figures} Calculated from units alone, the GSI is cheaper below {even:,.2f} counts a change."


def choices(compared: Comparison) -> list[tuple[str, str]]:
    """Which to pick, and when."""
    unguarded, fresh = compared.results["unguarded-move"], compared.results["projection-fresh"].findings
    return [
        ("Pick a GSI", "when each item is one row, ordered by its own attributes. It needs nothing running."),
        (
            "Pick a key move",
            "when everyone must see a write at once, and every writer can use the transaction. The ticket "
            "then has no fixed key.",
        ),
        (
            "Pick a projection",
            "for several rows an item, computed order, writers that cannot be changed, or your own write at "
            f"once: with fresh=, it was stale in {fresh.own_stale:,} of {len(fresh.sightings):,} reads.",
        ),
        ("Add a tally", f"to a long listing that is often counted. {on_counts(compared)}"),
        (
            "Never move a key in two writes:",
            f"a crash between them loses or doubles the ticket for good. Crashes here: {unguarded.crashes}. "
            f"Tickets left wrong: {unguarded.findings.wrong_at_end}.",
        ),
    ]
