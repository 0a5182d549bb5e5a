"""Rank on a board whose tallies were striped by a backfill and then by four stream shards."""

import re
from dataclasses import replace
from functools import partial

from benchmarks.cells import spell
from benchmarks.harness import SOURCE, equals, require
from benchmarks.processes import SORTVIEW, definitions_file, launch
from benchmarks.shards import Shards
from benchmarks.standin.model import read_units
from benchmarks.tables import Projected, load
from benchmarks.workloads import board as boards
from benchmarks.workloads.board import SEASON
from benchmarks.workloads.workload import showing, wire
from sortview.values import item_size

TITLE = "Rank among 100,000. A GSI's units are calculated from the items' size, and eventually consistent"
COLUMNS = ("Work", "Time", "Round trips", "Read units", "Eventually consistent", "Counting a GSI")


def _suggested_count(workload):
    with definitions_file(workload) as path:
        said = launch([SORTVIEW, "preview", "--source", SOURCE, "-d", path, "--json"]).stderr.decode()
    require(found := re.search(r"count = \{.*?\}", " ".join(said.split())), "preview suggested no step")
    return found[0]


def board(bench):
    workload = boards.board(bench.size(100_000, 1_100), games=bench.size(20_000, 100))
    load(bench, workload)
    projected = Projected(bench, workload := replace(workload, more=_suggested_count(workload)))
    with bench.modelled(contention=True):  # With capacity too, the backfill alone would take 200 s.
        projected.build()
        Shards(projected, 4).run()
    projected.check()
    listing, rows = projected.open("board"), workload.listings["board", SEASON]
    players = [workload.after[row["id"]] for row in rows]
    sizes = [item_size(wire(player)) for player in players]

    def row(work, call, check, counted):
        contenders = [(partial(call, consistent=each), check) for each in (True, False)]
        strong, eventual = bench.race(*contenders, runs=3)
        gsi = read_units(sum(sizes[:counted]), consistent=False)
        beside = f"{gsi:,.0f} ({gsi / strong.read_units:.0f}× and {gsi / eventual.read_units:.0f}×)"
        units = (f"{each.read_units:g}" for each in (strong, eventual))
        return work, spell(strong.seconds), str(strong.round_trips), *units, beside

    def last_page(consistent):
        return listing.query(SEASON, offset=len(rows) - 25, limit=25, consistent=consistent).items

    last = f"The last player's `position`, under `{workload.more}` as `preview` suggests"
    for work, place in ((last, len(rows) - 1), ("The middle player's", len(rows) // 2)):
        yield row(work, partial(listing.position, SEASON, key=players[place]), equals(place), place)
    yield row("The last page of 25, by `offset`", last_page, showing(rows[-25:]), len(rows))


CASES = [board]
