"""Showing listings, as tables or as JSON Lines, with their totals and their fit."""

import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal

from sortview.definitions.fields import lookup
from sortview.stored import keys
from sortview.stored.catalog import Generation
from sortview.values import Item, Value, as_text, plain, to_json, visible_json
from sortview_processor.builds import misfits
from sortview_processor.builds.fit import Fit
from sortview_processor.cli import terminal
from sortview_processor.recordings.replay import Listing, Replay, totals

CELL_CHARACTERS = 60
MOST_COLUMNS = 24  # A column for every attribute of unlike items would grow as their number squared.
MOST_BANDS = 12


def print_replay(run: Replay, as_json: bool, gap: bool = False) -> dict[int, list[Listing]]:
    """Returns the listings of each generation, by its number."""
    listings = {generation.number: run.listings(generation) for generation in run.generations}
    for generation in run.generations:
        for listing in listings[generation.number]:
            if as_json:
                print_json(generation, listing.partition, listing.items)
            else:
                if gap:
                    terminal.say()
                gap = True
                print_table(generation, listing.partition, listing.items)
            if generation.definition.count:
                _print_totals(generation, listing, as_json)
    for generation in run.generations:
        print_fit(generation, run.fit(generation))
        if expired := run.expired[generation.name]:
            field = generation.definition.expires
            terminal.note(
                f"{generation.name}: not shown, as {field} has passed: {terminal.counted(expired, 'row')}"
            )
    return listings


def print_fit(generation: Generation, fit: Fit) -> None:
    for line in misfits.report(generation.projection, fit):
        terminal.note(line)


def print_json(generation: Generation, partition: Sequence[object], items: Iterable[Item]) -> None:
    head = visible_json({"projection": generation.name, "partition": partition})[:-1]
    sys.stdout.writelines(f'{head},"item":{visible_json(plain({"M": item}))}}}\n' for item in items)


def print_table(generation: Generation, partition: Sequence[str], items: Sequence[Item]) -> None:
    terminal.heading(f"{title(generation, partition)}  ({terminal.counted(len(items), 'row')})")
    if not items:
        return
    # Sort fields first, since they explain the order. A map that a path leads into is not shown again.
    definition = generation.definition
    copied = definition.copied
    paths = {field.partition(".")[0] for field in copied if "." in field} - set(copied)
    others = Counter(name for item in items for name in item if name not in paths or "M" not in item[name])
    common = {name for name, _ in others.most_common(MOST_COLUMNS)}
    columns = list(
        dict.fromkeys([*(each.by for each in definition.sort), *filter(common.__contains__, others), *copied])
    )
    values = [[lookup(item, column) for column in columns] for item in items]
    numeric = [index for index in range(len(columns)) if all("N" in (row[index] or "N") for row in values)]
    terminal.table(columns, [[cell(value) for value in row] for row in values], numeric)
    if hidden := others.keys() - columns:
        terminal.say(f"  and {terminal.counted(len(hidden), 'rarer attribute')}, which --json shows")


def _print_totals(generation: Generation, listing: Listing, as_json: bool) -> None:
    """With --json they go to stderr, so that every line of stdout stays a row."""
    bands, summed, figures = generation.bands, generation.definition.sum, []
    for band, total in (found := totals(generation, listing)).items():
        parts = band.split(keys.SEPARATOR)[: bands.depth]
        values = [_label(generation, index, part) for index, part in enumerate(parts)]
        sums = [
            f"{field} {value:f}"
            for field, value in zip(summed, total.sums or [Decimal(0)] * len(summed), strict=True)
        ]
        figures.append(
            f"{'/'.join(values) or 'all'}: {total.rows:,}" + (f" ({', '.join(sums)})" if sums else "")
        )
        if len(figures) == MOST_BANDS < len(found):
            figures.append(f"and {len(found) - MOST_BANDS:,} more")
            break
    if as_json:
        terminal.note(f"{title(generation, listing.partition)}  totals  {'; '.join(figures)}")
    else:
        terminal.say(f"  totals  {'; '.join(figures)}")


def _label(generation: Generation, index: int, part: str) -> str:
    if keys.head_of(part):
        return "…"
    bands = generation.bands
    return cell(
        bands.label(part) if index == bands.depth - 1 else generation.layout.columns[index].decode(part)
    )


def title(generation: Generation, partition: Sequence[str]) -> str:
    fields = zip(generation.definition.partition, partition, strict=False)
    return "  ".join([generation.name, *(f"{field.by}={value}" for field, value in fields)])


def cell(value: Value | None) -> str:
    if value is None:
        return "-"
    if (text := as_text(value)) is None:
        text = to_json(plain(value)).decode()
    return text if len(text) <= CELL_CHARACTERS else text[: CELL_CHARACTERS - 1] + "…"
