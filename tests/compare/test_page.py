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

from sortview_processor.compare import report, verdict
from sortview_processor.compare.comparison import Comparison
from sortview_processor.compare.designs import DESIGNS
from sortview_processor.compare.gsi_model import GsiModel
from sortview_processor.compare.judge import Findings, Sighting
from sortview_processor.compare.page import page
from sortview_processor.compare.trial import Result
from sortview_processor.compare.workload import Workload

PATHS = [design.name for design in DESIGNS]
SEEN = [Sighting(0, "open"), Sighting(1, "stale"), Sighting(2, "pending")]
# It loads one image of its own, to show that a load would be noticed.
PROBE = """<img src="control.png"><script>onload = () => {
  const drawn = bar => [...bar.children]
    .filter(piece => piece.offsetHeight > 10 && getComputedStyle(piece).backgroundColor != "rgba(0, 0, 0, 0)")
    .map(piece => [piece.title, Math.round(100 * piece.offsetWidth / bar.offsetWidth)]);
  document.title = JSON.stringify({
    loaded: performance.getEntriesByType("resource").map(entry => entry.name),
    overflow: document.documentElement.scrollWidth > innerWidth,
    charts: [...document.querySelectorAll(".chart")].map(chart => Object.fromEntries(
      [...chart.querySelectorAll("div")].map(bar => [bar.previousSibling.textContent, drawn(bar)]))),
  });
}</script>"""


def costs(units):
    return {question: {"read_units": units, "requests": 1} for question in ("count", "rank")}


def made_up(**changes):
    """A comparison with figures made by us. `changes` gives a path other results."""
    plain = Result(Findings(SEEN[:1], 0, 0, 0, [0, 0], 0), {"source": 3}, 0, 40, 15, costs(11))
    late = {"findings": Findings(SEEN, 1, 0, 0, [50, 200], 0), "units": {"source": 1, "row": 4, "ledger": 2}}
    results = {name: replace(plain, **(late if "projection" in name else {})) for name in PATHS}
    changes.setdefault("projection-counted", {"units": late["units"] | {"tally": 3}, "costs": costs(1)})
    results = {name: replace(result, **changes.get(name, {})) for name, result in results.items()}
    return Comparison(Workload(50, 120, 40, 10, 1, 3000), "an engine", GsiModel(), "refused", results)


def test_the_verdict_follows_the_figures():
    assert verdict.on_listing(made_up()).startswith("For this listing, pick the GSI. The projection took 7.0")
    assert verdict.on_listing(made_up(projection={"units": {"source": 2}})).startswith("Here the projection")
    stuck = made_up(projection={"findings": Findings(SEEN, 3, 0, 0, [], 3)})
    assert verdict.on_listing(stuck).startswith("No verdict: projection had not caught up")
    assert "No verdict" in page(stuck)


def test_the_verdict_on_counts_says_where_the_gsi_is_still_cheaper():
    # Seven more write units cost as much as 35 read units, and a count saves ten.
    assert verdict.on_counts(made_up()).endswith("the GSI is cheaper below 3.50 counts a change.")
    assert verdict.on_counts(made_up(gsi={"costs": costs(1)})).endswith("it saves nothing.")
    assert "cheaper" not in verdict.on_counts(made_up(gsi={"units": {"source": 11}}))


def test_the_model_changes_only_what_is_marked_modelled():
    usual, slow = made_up(), replace(made_up(), model=GsiModel(700))
    rows = [report.grids(each)[0].rows for each in (usual, slow)]
    differing = [a[0] for a, b in zip(*rows, strict=True) if a != b]
    assert differing == ["gsi (modelled)"]
    for a, b in zip(report.lines(usual), report.lines(slow), strict=True):
        assert a | {"modelled": None} == b | {"modelled": None}
    assert verdict.on_listing(slow).endswith("The GSI as modelled, at 700 ms, would be the less fresh.")


def test_a_writer_that_fell_behind_is_reported():
    assert report.shortfall(made_up()) == ""
    assert "fell short of 40 changes a second (gsi 21)" in page(made_up(gsi={"rate": 21}))


def test_the_page_has_no_script_or_address_and_keeps_text_as_text():
    text = page(replace(made_up(), refusal="<script>$lag</script>", engine="<script>$lag</script>"))
    assert text.count("&lt;script&gt;$lag&lt;/script&gt;") == 2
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


def test_a_browser_draws_both_charts_and_loads_nothing(browser, address, tmp_path):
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
    timeline, cost = seen["charts"]
    assert list(timeline) == list(cost) == PATHS
    assert timeline["projection"] == [["open", 33], ["stale", 33], ["pending", 33]]
    assert cost["projection-counted"] == [["source", 10], ["row", 40], ["ledger", 20], ["tally", 30]]
