"""The page's three charts, as inline SVG."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any
from xml.etree import ElementTree

import pygal
from pygal.style import Style

from sortview_processor.compare.comparison import Comparison
from sortview_processor.compare.meter import PARTS
from sortview_processor.compare.report import MODELLED
from sortview_processor.compare.timeline import LANES

STATUS_COLOURS = {"open": "#6aa5dc", "pending": "#f0c05a", "solved": "#6dbf95"}
STALE_COLOUR = "#c8372d"
ABSENT_COLOUR = "#d5d9df"
_PATH_COLOURS = ("#4b5565", "#c5cad3", "#1f9d6b", "#2b6fc2", "#9a5fc7")
_MODEL_COLOUR = "#e58a1f"
_PART_COLOURS = ("#4b5565", "#1f9d6b", "#2b6fc2", "#9cc0ea")
_FONT = "Helvetica Neue, Arial, sans-serif"
_MODEL_LANE = "GSI, modelled p99"
_TAIL_MS = 100


def timeline(comparison: Comparison) -> str:
    """A band of status for each lane, underlined wherever it differs from the base item."""
    moments, model = comparison.moments, comparison.model
    lanes = [*LANES[:2], *([_MODEL_LANE] if model else []), LANES[2]]
    heights = {lane: len(lanes) - index for index, lane in enumerate(lanes)}
    end = moments[-1].ms + _TAIL_MS
    bars: list[tuple[float, float, float, str, int]] = []  # Height, start, end, colour, thickness.
    for moment, (start, until) in zip(moments, pairwise([*(each.ms for each in moments), end]), strict=True):
        for lane, rows in zip(LANES, moment.shown, strict=True):
            height: float = heights[lane]
            colour = STATUS_COLOURS[rows[0].status] if rows else ABSENT_COLOUR
            bars.append((height, start, until, colour, 22))
            if rows != moment.shown[0]:
                bars.append((height - 0.44, start, until, STALE_COLOUR, 5))
        if model and moment.written:
            until = min(start + model.lag_ms(0.99), end)
            bars.append((heights[_MODEL_LANE], start, until, STALE_COLOUR, 5))
    chart = pygal.XY(
        **_settings([bar[3] for bar in bars], 1100, 215),
        show_legend=False,
        show_dots=False,
        x_title="milliseconds",
        range=(0.4, len(lanes) + 0.4),
        xrange=(0, end),
    )
    chart.y_labels = [{"value": height, "label": lane} for lane, height in heights.items()]
    for height, start, until, _, thickness in bars:
        chart.add(
            "", [(start, height), (until, height)], stroke_style={"width": thickness, "linecap": "butt"}
        )
    return _svg(chart, "The status of one ticket over time, as the base item, GSI and projection show it")


def lag(comparison: Comparison) -> str:
    chart = pygal.XY(
        **_settings([*_PATH_COLOURS, _MODEL_COLOUR], 540, 290),
        show_dots=False,
        x_title="milliseconds after the write",
        range=(0, 100),
        max_scale=8,
        legend_at_bottom_columns=3,
    )
    chart.y_labels = [{"value": share, "label": f"{share}%"} for share in range(0, 101, 25)]
    model = comparison.model
    longest = [result.findings.lag_ms(1) or 0 for result in comparison.results.values()]
    end = 1.05 * max(*longest, model.lag_ms(0.99) if model else 0, 10)
    for order, result in enumerate(comparison.results.values()):
        lags = result.findings.lags_ms
        steps = [(ms, 100 * done / len(lags)) for rank, ms in enumerate(lags) for done in (rank, rank + 1)]
        # The first three often coincide, so each is drawn thinner than the one beneath it.
        chart.add(result.path, steps and [*steps, (end, 100)], stroke_style={"width": max(8 - 3 * order, 2)})
    if model:
        times = [model.added_ms + (end - model.added_ms) * step / 200 for step in range(201)]
        curve = [(model.added_ms, 0), *((ms, 100 * model.fresh(ms)) for ms in times)]
        chart.add(MODELLED, curve, stroke_style={"width": 2, "dasharray": "5, 4"})
    return _svg(chart, "The share of changes visible, by time since the write, for each path")


def cost(comparison: Comparison) -> str:
    results = list(reversed(comparison.results.values()))
    chart = pygal.HorizontalStackedBar(
        **_settings(_PART_COLOURS, 540, 290), x_title="write units a change", legend_at_bottom_columns=4
    )
    chart.x_labels = [f"{result.path}  {result.write_units:.1f}" for result in results]
    for part in PARTS:
        chart.add(part, [result.units.get(part) for result in results])
    return _svg(chart, "Write units a change for each path, by what is written")


def _settings(colours: Sequence[str], width: int, height: int) -> dict[str, Any]:
    style = Style(
        background="transparent",
        plot_background="transparent",
        foreground="#4b5565",
        foreground_strong="#4b5565",
        foreground_subtle="#c5cad3",
        guide_stroke_color="#e3e6eb",
        major_guide_stroke_color="#e3e6eb",
        colors=tuple(colours),
        opacity=1,
        opacity_hover=1,
        stroke_opacity=1,
        stroke_width="inherit",  # Otherwise it overrides each series' own width.
        stroke_width_hover="inherit",
        font_family=_FONT,
        **{f"{text}_font_size": 12 for text in ("label", "major_label", "legend", "title")},
    )
    return {
        "style": style,
        "width": width,
        "height": height,
        "js": [],  # By default it links a remote script.
        "margin": 6,
        "margin_bottom": 14,
        "legend_at_bottom": True,
        "truncate_label": -1,
        "truncate_legend": -1,
    }


def _svg(chart: Any, description: str) -> str:
    root = ElementTree.fromstring(chart.render())
    for parent in root.iter():
        parent.tag = parent.tag.rpartition("}")[2]  # HTML needs no namespace, and allows no prefix.
        parent[:] = [child for child in parent if not child.tag.endswith(("script", "desc", "title"))]
    root.attrib |= {"role": "img", "aria-label": description}
    return ElementTree.tostring(root, encoding="unicode", method="html")
