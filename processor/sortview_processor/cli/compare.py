"""`sortview compare`."""

import os
import signal
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sortview.errors import SortviewError
from sortview_processor.cli import options, terminal
from sortview_processor.cli.terminal import heading, note, say

if TYPE_CHECKING:
    from sortview_processor.compare.comparison import Comparison

WIDTH = 100
_MARKS = {"open": "o", "pending": "p", "solved": "s", "stale": "·", "wrong": "!"}


def compare(
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Also write a page of charts.")
    ] = None,
    tickets: Annotated[int, typer.Option(min=1, max=2000, metavar="N", help="Tickets in the listing.")] = 50,
    changes: Annotated[int, typer.Option(min=1, max=10_000, metavar="N", help="Changes a path.")] = 120,
    rate: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="Changes a second.")] = 40,
    hot: Annotated[
        int, typer.Option(min=0, max=100, metavar="PERCENT", help="Changes aimed at the 3 hottest tickets.")
    ] = 10,
    seed: Annotated[int, typer.Option(min=0, max=2**32, metavar="N", help="Picks the changes.")] = 1,
    listing: Annotated[
        int, typer.Option(min=1, max=50_000, metavar="N", help="Tickets to count and rank among.")
    ] = 3000,
    gsi_lag: Annotated[
        int, typer.Option(min=0, max=60_000, metavar="MS", help="Add this to the GSI's modelled delay.")
    ] = 0,
    on_aws: Annotated[
        bool, typer.Option("--aws", help="Use temporary tables in your account, not a local emulator.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Run one workload through key move, GSI and projection, side by side.

    It starts its own emulator and ignores your credentials, unless --aws is given.

    \b
    Examples:
      sortview compare --html compare.html
      sortview compare --hot 100 --rate 60
    """
    from sortview_processor.compare import comparison, designs, place, report
    from sortview_processor.compare.gsi_model import GsiModel
    from sortview_processor.compare.page import page
    from sortview_processor.compare.workload import Workload

    if on_aws and gsi_lag:
        raise SortviewError("--gsi-lag adjusts a model, and --aws measures the real index; drop one of them")
    if html and not (html.parent.is_dir() and os.access(html if html.exists() else html.parent, os.W_OK)):
        raise SortviewError(f"cannot write {html}; name a file in a folder that exists and is writable")
    workload = Workload(tickets, changes, rate, hot, seed, max(listing, tickets))
    total = len(designs.DESIGNS) * changes
    with _orderly_signals(), place.on_aws(designs.TABLES, note) if on_aws else place.local() as where:
        where.create(designs.TABLES)
        note(
            f"Running {total:,} changes for {total / rate:,.0f} s, then listing {workload.listing:,} tickets."
        )
        with terminal.progress("Comparing", total, unit="changes") as advance:
            compared = comparison.compare(where, workload, None if on_aws else GsiModel(gsi_lag), advance)
    if html:
        html.write_text(page(compared), encoding="utf-8")
        note(f"Wrote {html}.")
    if as_json:
        for line in report.lines(compared):
            terminal.say_json(line)
    else:
        _print(compared)
    if warning := report.shortfall(compared):
        note(warning)


@contextmanager
def _orderly_signals() -> Iterator[None]:
    """The first signal unwinds the run. Later ones are ignored, so that the clean-up finishes."""
    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    # Under nohup, SIGHUP is ignored already, and stays so.
    before = {each: signal.getsignal(each) for each in numbers if signal.getsignal(each) != signal.SIG_IGN}

    def stop(number: int, frame: object) -> None:
        for each in before:
            signal.signal(each, signal.SIG_IGN)
        raise SystemExit(128 + number)

    try:
        for each in before:
            signal.signal(each, stop)
        yield
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)


def _print(compared: "Comparison") -> None:
    from sortview_processor.compare import report, verdict

    for grid in report.grids(compared):
        heading(grid.title)
        terminal.table(grid.header, grid.rows, right=range(1, len(grid.header)))
        say()
        _paragraphs(*grid.notes)
    lanes = report.timeline(compared)
    heading(lanes.title)
    terminal.table(lanes.header, [(path, "".join(_MARKS[each] for each in row)) for path, *row in lanes.rows])
    _paragraphs(", ".join(f"{mark} {state}" for state, mark in _MARKS.items()))
    heading("Verdict")
    _paragraphs(verdict.on_listing(compared), *map(" ".join, verdict.choices(compared)))


def _paragraphs(*texts: str) -> None:
    for text in texts:
        for line in textwrap.wrap(text, WIDTH, subsequent_indent="  ", break_on_hyphens=False):
            say(f"  {line}")
    say()
