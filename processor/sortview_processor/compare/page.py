"""A comparison as one page that needs no script and loads nothing. Its charts are bars drawn by CSS."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from importlib.resources import files
from itertools import groupby
from string import Template

from sortview_processor.compare import report, verdict
from sortview_processor.compare.comparison import Comparison

Bar = Sequence[tuple[str, float]]  # Each piece's name, which is its class in page.html, and its length.


def page(compared: Comparison) -> str:
    template = Template(files("sortview_processor.compare").joinpath("page.html").read_text("utf-8"))
    lanes = report.timeline(compared)
    changes, counts = report.grids(compared)
    states = {path: [(state, len(list(run))) for state, run in groupby(row)] for path, *row in lanes.rows}
    units = {path: list(result.units.items()) for path, result in compared.results.items()}
    return template.substitute(
        verdict=escape(verdict.on_listing(compared)),
        choices="".join(
            f"<p><b>{escape(pick)}</b> {escape(when)}</p>" for pick, when in verdict.choices(compared)
        ),
        timeline=_chart(f"{lanes.title}: {lanes.header[1]}", states, ""),
        cost=_chart("Write units a change", units, "{:.1f}"),
        changes=_table(changes, report.shortfall(compared)),
        counts=_table(counts),
    )


def _chart(title: str, bars: Mapping[str, Bar], figure: str) -> str:
    """`figure` formats a bar's total, to stand beside it."""
    totals = {label: sum(length for _, length in bar) for label, bar in bars.items()}
    longest = max(totals.values()) or 1
    names = dict.fromkeys(name for bar in bars.values() for name, _ in bar)
    key = "".join(f'<i class="{name}"></i>{name}' for name in names)
    lanes = []
    for label, bar in bars.items():
        pieces = "".join(
            f'<i class="{name}" title="{name}" style="width:{n / longest:.2%}"></i>' for name, n in bar
        )
        lanes.append(
            f"<span>{escape(label)}</span><div>{pieces}</div><span>{figure.format(totals[label])}</span>"
        )
    return f'<p class="key">{key}</p><h2>{escape(title)}</h2><div class="chart">{"".join(lanes)}</div>'


def _table(grid: report.Grid, warning: str = "") -> str:
    rows = "".join(
        ('<tr class="modelled">' if row[0] == report.MODELLED else "<tr>") + _each("td", row) + "</tr>"
        for row in grid.rows
    )
    table = f"<table><tr>{_each('th', grid.header)}</tr>{rows}</table>"
    notes = _each("p", filter(None, [*grid.notes, warning]))
    return f'<h2>{escape(grid.title)}</h2>{table}<div class="notes">{notes}</div>'


def _each(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)
