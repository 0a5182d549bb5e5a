"""A comparison as one page that needs no script and loads nothing."""

from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files
from string import Template

from sortview_processor.compare import charts, report
from sortview_processor.compare.comparison import Comparison
from sortview_processor.compare.timeline import TICKET


def page(comparison: Comparison) -> str:
    template = Template(files("sortview_processor.compare").joinpath("page.html").read_text("utf-8"))
    key = charts.STATUS_COLOURS | {"stale": charts.STALE_COLOUR}
    notes = [report.LEGEND, *report.method(comparison), report.shortfall(comparison)]
    return template.substitute(
        workload=escape(str(comparison.workload)),
        engine=escape(comparison.engine),
        verdict=escape(report.verdict(comparison)),
        choices="".join(
            f"<p><b>{escape(pick)}</b> {escape(when)}</p>" for pick, when in report.choices(comparison)
        ),
        ticket=escape(TICKET.key),
        key="".join(f'<i style="background:{colour}"></i>{name}' for name, colour in key.items()),
        timeline=charts.timeline(comparison),
        lag=charts.lag(comparison),
        cost=charts.cost(comparison),
        header="".join(f"<th>{escape(title)}</th>" for title in report.HEADER),
        figures=_rows(report.rows(comparison)),
        notes="".join(f"<p>{escape(note)}</p>" for note in notes if note),
        conditions=_rows((result.path, result.key_condition) for result in comparison.results.values()),
        refusal=escape(comparison.refusal),
        reconciled=_rows(comparison.reconciled.lines()),
    )


def _rows(rows: Iterable[Sequence[str]]) -> str:
    return "".join(
        ('<tr class="modelled">' if row[0] == report.MODELLED else "<tr>")
        + "".join(f"<td>{escape(cell)}</td>" for cell in row)
        + "</tr>"
        for row in rows
    )
