"""Whole processes, timed from start to exit: cold start, `--help`, `record` and `replay`."""

import json
import subprocess
import sys
import sysconfig
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import orjson

from benchmarks.harness import SOURCE, comparison, require
from benchmarks.tables import Tables
from benchmarks.workloads import status_changes

SORTVIEW = str(Path(sysconfig.get_path("scripts"), "sortview"))

# A child's peak memory starts at its parent's, so a small process stands in between.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(time.perf_counter() - start, megabytes, file=sys.stderr)
sys.exit(status != 0)
"""
_CLIENT = "import boto3; client = boto3.client('dynamodb')"
_BARE_HANDLER = f"{_CLIENT}; from aws_lambda_powertools import Logger; Logger()"
_OUR_HANDLER = "from sortview_processor import handler; client = handler.projection_store().client"


class Run(NamedTuple):
    seconds: float
    megabytes: float


def _race(bench, *contenders, runs):
    """The median run of each (command, check of its stdout) pair. They take turns."""
    results = [[] for _ in contenders]
    for _ in range(1 if bench.quick else runs):
        for (command, check), own in zip(contenders, results, strict=True):
            done = subprocess.run([sys.executable, "-S", "-c", _LAUNCHER, *command], capture_output=True)
            require(done.returncode == 0, f"{command} failed: {done.stderr.decode()}")
            check(done.stdout)
            own.append(Run(*map(float, done.stderr.split()[-2:])))
    return [Run(*map(median, zip(*own, strict=True))) for own in results]


def _prints(command, text):
    return command, lambda out: require(text.encode() in out, f"{command} did not print {text!r}")


def _makes_client(code):
    return _prints([sys.executable, "-c", f"{code}; print(client.meta.endpoint_url)"], "127.0.0.1")


def _replays(folder, workload):
    """The command that replays a workload, its check, and the recording."""
    stem = Path(folder, f"{len(workload.changes)}-{len(workload.before)}")
    events, definitions = stem.with_suffix(".jsonl"), stem.with_suffix(".toml")
    definitions.write_text(workload.toml())
    with events.open("wb") as file:
        file.writelines(orjson.dumps(record) + b"\n" for record in workload.records())

    def check(out):
        rows = map(orjson.loads, out.splitlines())
        workload.check((row["projection"], *row["partition"], row["item"]) for row in rows)

    return ([SORTVIEW, "replay", str(events), "-d", str(definitions), "--json"], check), events


def cold_start(bench):
    ours, bare = _race(bench, _makes_client(_OUR_HANDLER), _makes_client(_BARE_HANDLER), runs=7)
    work = "Cold start: imports and first client"
    yield comparison(work, ours.seconds, "boto3 and Powertools `Logger`", bare.seconds, within=1.5)


def start_up(bench):
    with TemporaryDirectory() as folder:
        small, _ = _replays(folder, status_changes(3))
        usage = _prints([SORTVIEW, "--help"], "replay")
        helped, replayed, client = _race(bench, usage, small, _makes_client(_CLIENT), runs=7)
    yield comparison("`sortview --help`", helped.seconds, "a boto3 client", client.seconds, within=1)
    yield comparison("`replay` of 3 records", replayed.seconds, "a boto3 client", client.seconds, within=2)


def record(bench):
    for count in (3, 10_000):
        workload = status_changes(bench.size(count))
        records = list(workload.records(age=60))
        Tables(bench, workload, built=False, records=records)
        bench.ask("Restore", Waiting=not bench.quick)

        def check(out, records=records):
            require(list(map(orjson.loads, out.splitlines())) == records, "the recording is not the stream")

        (ours,) = _race(bench, ([SORTVIEW, "record", SOURCE], check), runs=3 if count == 3 else 1)
        yield comparison(f"`record` of {count:,} records", ours.seconds)


def replay(bench):
    items = bench.size(10_000)
    with TemporaryDirectory() as folder:
        short, _ = _replays(folder, status_changes(2 * items, items))
        long, events = _replays(folder, status_changes(20 * items, items))
        tenth, whole = _race(bench, short, long, runs=1)
        start = time.perf_counter()
        with events.open() as lines:
            for line in lines:
                json.loads(line)
        parsing = time.perf_counter() - start
    work = "`replay` of 200,000 records of 10,000 items"
    yield comparison(work, whole.seconds, "`json.loads` of each line", parsing, within=10)
    yield comparison("The same, against a tenth", whole.seconds, "20,000 records", tenth.seconds, within=12)
    growth = whole.megabytes / tenth.megabytes
    yield {
        "Work": "The same, peak memory",
        "sortview": f"{whole.megabytes:.0f} MB",
        "Baseline": f"20,000 records: {tenth.megabytes:.0f} MB",
        "Ratio": f"{growth:.2f}× as much",
    }


CASES = [cold_start, start_up, record, replay]
