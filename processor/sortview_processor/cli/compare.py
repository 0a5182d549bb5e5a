"""`sortview compare`."""

import os
import signal
import textwrap
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sortview.errors import SortviewError
from sortview_processor.cli import options, terminal
from sortview_processor.cli.terminal import heading, note, say

if TYPE_CHECKING:
    from sortview_processor.compare.comparison import Comparison
    from sortview_processor.compare.gsi_model import GsiModel
    from sortview_processor.compare.tables import Place
    from sortview_processor.compare.workload import Workload

WIDTH = 100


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
    from sortview_processor.compare import report
    from sortview_processor.compare.gsi_model import GsiModel
    from sortview_processor.compare.workload import Workload

    if on_aws and gsi_lag:
        raise SortviewError("--gsi-lag adjusts a model, and --aws measures the real index; drop one of them")
    if html:
        _check_page(html)
    comparison = _run(Workload(tickets, changes, rate, hot, seed), None if on_aws else GsiModel(gsi_lag))
    if html:
        from sortview_processor.compare.page import page

        html.write_text(page(comparison), encoding="utf-8")
        note(f"Wrote {html}.")
    if as_json:
        for line in report.lines(comparison):
            terminal.say_json(line)
    else:
        _print(comparison)
    if warning := report.shortfall(comparison):
        note(warning)


def _check_page(path: Path) -> None:
    """Before the run, so that its results are not lost after it."""
    if not find_spec("pygal"):
        raise SortviewError("--html needs pygal; from sortview's checkout, run: pip install '.[local]'")
    if not path.parent.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise SortviewError(f"cannot write {path}; name a file in a folder that exists and is writable")


def _run(workload: "Workload", model: "GsiModel | None") -> "Comparison":
    from sortview_processor.compare import comparison
    from sortview_processor.compare.tables import Place, local_place

    created: list[str] = []
    with _orderly_signals(), ExitStack() as stack:
        if model:
            place = stack.enter_context(local_place())
        else:
            place = Place()
            note(
                f"Creating these on-demand tables at {place.client.meta.endpoint_url}, to delete afterwards:"
            )
            for name in comparison.TABLES:
                note(f"  {place.prefix}{name}")
            stack.callback(_delete, place, created)
        tables = place.create(comparison.TABLES, created)
        total = len(comparison.PATHS) * workload.changes
        note(f"Running {len(comparison.PATHS)} paths, for about {total / workload.rate + 3:,.0f} s.")
        with terminal.progress("Comparing", total, unit="changes") as advance:
            return comparison.compare(place, tables, workload, model, advance)


def _delete(place: "Place", created: list[str]) -> None:
    if not created:
        return
    try:
        place.delete(created)
    except SystemExit:  # The signal came during the clean-up itself. No second one will.
        place.delete(created)
        raise
    note("Deleted the tables.")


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


def _print(comparison: "Comparison") -> None:
    from sortview_processor.compare import report
    from sortview_processor.compare.timeline import LANES, TICKET

    heading("UpdateItem on a key is refused")
    _paragraph(comparison.refusal)

    _section(f"Measured on {comparison.engine}")
    _paragraph(f"{comparison.workload}.")
    say()
    terminal.table(report.HEADER, list(report.rows(comparison)), right=range(1, len(report.HEADER)))
    say()
    for text in (report.LEGEND, *report.method(comparison)):
        _paragraph(text, hanging="  ")

    _section(f"Timeline of {TICKET.key}, in one table with both a GSI and a projection")
    moments = [
        [
            f"{ms:,.0f}",
            f"set {written.status}" if written else "",
            *(report.cell(rows) + ("" if rows == shown[0] else " (stale)") for rows in shown),
        ]
        for ms, written, shown in comparison.moments
    ]
    terminal.table(("ms", "write", *LANES), moments, right=[0])
    if model := comparison.model:
        _paragraph(
            f"Modelled: on AWS, the GSI is stale for up to {model.lag_ms(0.99):,.0f} ms a write (p99)."
        )

    _section("How each path lists the team")
    terminal.table(
        ("path", "key condition"), [(r.path, r.key_condition) for r in comparison.results.values()]
    )

    _section("projection-of-moves reconciles the two records of a key move")
    for name, key in comparison.reconciled.lines():
        say(f"  {name:<6}  {key}")

    _section("Verdict")
    for text in (report.verdict(comparison), *map(" ".join, report.choices(comparison))):
        _paragraph(text, hanging="  ")


def _section(title: str) -> None:
    say()
    heading(title)


def _paragraph(text: str, hanging: str = "") -> None:
    for line in textwrap.wrap(text, WIDTH, subsequent_indent=hanging, break_on_hyphens=False):
        say(f"  {line}")
