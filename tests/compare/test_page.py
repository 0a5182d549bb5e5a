import json
import os
import re
import shutil
import subprocess
import threading
from dataclasses import replace
from functools import partial
from html import unescape
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from sortview_processor.compare import report
from sortview_processor.compare.comparison import PATHS, Comparison, Reconciled
from sortview_processor.compare.gsi_model import GsiModel
from sortview_processor.compare.judge import Findings
from sortview_processor.compare.page import page
from sortview_processor.compare.timeline import Moment
from sortview_processor.compare.trial import Result
from sortview_processor.compare.workload import Ticket, Workload

# It loads one image of its own, to show that a load would be noticed.
PROBE = """<img src="control.png"><script>onload = () => {
  const drawn = (chart, selector) => [...chart.querySelectorAll(selector)]
    .filter(shape => shape.getBoundingClientRect().width > 0);
  document.title = JSON.stringify({
    loaded: performance.getEntriesByType("resource").map(entry => entry.name),
    overflow: document.documentElement.scrollWidth > innerWidth,
    charts: [...document.querySelectorAll("svg")].map(chart => ({
      height: chart.getBoundingClientRect().height,
      labels: drawn(chart, "text").map(text => text.textContent),
      strokes: drawn(chart, ".series path, .series rect").map(shape => getComputedStyle(shape).strokeWidth),
    })),
  });
}</script>"""


def made_up(**changes):
    """A comparison with figures made by us. `changes` gives a path other results."""
    old, new = Ticket(8842, "open", 0), Ticket(8842, "pending", 1)
    plain = Result("", 'PK = "TEAM#7"', Findings(10, 0, 0, 0, [0, 0], 0), {"source": 3}, 0, 40, 15)
    late = {"findings": Findings(10, 5, 0, 0, [90, 210], 0), "units": {"source": 1, "row": 4, "ledger": 2}}
    results = {name: replace(plain, path=name, **(late if "projection" in name else {})) for name in PATHS}
    return Comparison(
        Workload(50, 120, 40, 10, 1),
        "an engine",
        GsiModel(),
        "ValidationException",
        {name: replace(result, **changes.get(name, {})) for name, result in results.items()},
        Reconciled([("REMOVE", old.status_key), ("INSERT", new.status_key)], [":pending :8842"]),
        [
            Moment(0, None, ([old],) * 3),
            Moment(100, new, ([new], [new], [old])),
            Moment(250, None, ([new],) * 3),
        ],
    )


def test_the_verdict_follows_the_figures():
    assert report.verdict(made_up()).startswith("For this listing, pick the GSI. The projection took 7.0")
    assert report.verdict(made_up(projection={"units": {"source": 2}})).startswith("Here the projection")
    stuck = made_up(projection={"findings": Findings(10, 10, 0, 0, [], 3)})
    assert report.verdict(stuck).startswith("No verdict: projection had not caught up")
    assert "No verdict" in page(stuck)


def test_the_model_changes_only_what_is_marked_modelled():
    usual, slow = made_up(), replace(made_up(), model=GsiModel(700))
    differing = [a[0] for a, b in zip(report.rows(usual), report.rows(slow), strict=True) if a != b]
    assert differing == ["gsi (modelled)"]
    for a, b in zip(report.lines(usual), report.lines(slow), strict=True):
        assert a | {"modelled": None} == b | {"modelled": None}
    assert report.verdict(slow).endswith("The GSI as modelled, at 700 ms, would be the less fresh.")


def test_a_writer_that_fell_behind_is_reported():
    assert report.shortfall(made_up()) == ""
    assert "fell short of 40 changes a second (gsi 21)" in page(made_up(gsi={"rate": 21}))


def test_the_page_has_no_script_or_address_and_keeps_text_as_text():
    text = page(replace(made_up(), refusal="<script>$lag</script>"))
    assert "&lt;script&gt;$lag&lt;/script&gt;" in text
    assert not re.search(r'<script|//|@import|url\(|src=|href=(?!"data:)', text)


@pytest.fixture
def browser():
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("no browser; install chromium")
    return found


@pytest.fixture
def address(tmp_path):
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_browser_draws_three_charts_and_loads_nothing(browser, address, tmp_path):
    (tmp_path / "page.html").write_text(page(made_up()) + PROBE, encoding="utf-8")
    command = [
        browser,
        "--headless",
        "--disable-background-networking",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        f"--user-data-dir={tmp_path / 'profile'}",
        "--window-size=1200,900",
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
        "--dump-dom",
        f"{address}/page.html",
    ]
    shown = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120)
    assert shown.returncode == 0, shown.stderr
    seen = json.loads(unescape(re.search("<title>(.*?)</title>", shown.stdout)[1]))
    assert seen["loaded"] == [f"{address}/control.png"]
    assert not seen["overflow"]
    timeline, lag, cost = seen["charts"]
    assert min(chart["height"] for chart in seen["charts"]) > 150
    assert {"base item", "GSI", "GSI, modelled p99", "projection"} <= set(timeline["labels"])
    # Three lanes of three stretches; the projection's stale stretch, and the modelled one.
    assert sorted(timeline["strokes"]) == ["22px"] * 9 + ["5px"] * 2
    assert {*PATHS, "gsi (modelled)"} <= set(lag["labels"])
    assert len(lag["strokes"]) == 6
    assert {"gsi  3.0", "projection  7.0", "ledger"} <= set(cost["labels"])
    assert len(cost["strokes"]) == 9
