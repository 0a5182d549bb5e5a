"""The stand-in seen from outside, and timing that always ends in a check of the result."""

import gc
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from http.client import HTTPConnection
from statistics import median
from typing import NamedTuple
from unittest import mock

import orjson

from benchmarks import standin
from sortview_processor.emulator import local_environment

SOURCE, PROJECTIONS, LISTINGS = "Tickets", "Projections", "Listings"


class WrongResult(Exception):
    """A contender finished with the wrong answer, so its time means nothing."""


def require(holds, complaint):
    if not holds:
        raise WrongResult(complaint)


class Timing(NamedTuple):
    seconds: float
    cpu: float
    requests: int
    round_trips: int
    write_units: int


class Bench:
    """`quick` shrinks every case to a check that it runs; its times then mean nothing."""

    def __init__(self, port, quick):
        self._connection = HTTPConnection("127.0.0.1", port)
        self.quick = quick

    def size(self, full):
        return min(full, 10) if self.quick else full

    def ask(self, operation, **request):
        self._connection.request("POST", "/", orjson.dumps(request), {"X-Amz-Target": operation})
        reply = self._connection.getresponse()
        body = reply.read()
        if reply.status != 200:
            raise RuntimeError(f"the stand-in refused {operation}: {body.decode()}")
        return orjson.loads(body)

    def load(self, key_names, items, listings=(), records=()):
        """Start again with a source, the baselines' table and an empty projection table, and no latency."""
        tables = {
            SOURCE: {"Keys": key_names, "Items": items},
            LISTINGS: {"Keys": ["pk", "sk"], "Items": listings},
            PROJECTIONS: {"Keys": ["pk", "sk"], "Items": []},
        }
        self.ask("Load", Tables=tables, Records=records)

    def dump(self, table):
        return self.ask("Dump", TableName=table)["Items"]

    def race(self, *contenders, runs=5, warm=True):
        """The median timing of each (run, check) pair. They take turns, each from the tables as they are."""
        self.ask("Save")
        timings = [[] for _ in contenders]
        for run, _ in contenders if warm else ():  # Opens connections and fills caches.
            self.ask("Restore", Waiting=not self.quick)
            run()
        for _ in range(1 if self.quick else runs):
            for (run, check), own in zip(contenders, timings, strict=True):
                own.append(self._time(run, check))
        self.ask("Restore", Waiting=False)
        return [Timing(*map(median, zip(*own, strict=True))) for own in timings]

    def _time(self, run, check):
        self.ask("Restore", Waiting=not self.quick)
        gc.collect()
        wall, cpu = time.perf_counter(), time.process_time()
        result = run()
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        meter = self.ask("Meter")
        check(result)
        return Timing(wall, cpu, len(meter["Calls"]), round_trips(meter["Calls"]), meter["WriteUnits"])


def round_trips(calls):
    """The longest chain of (start, end) calls in which each starts after the one before has ended."""
    count, free = 0, 0.0
    for start, end in sorted(calls, key=lambda call: call[1]):
        if start >= free:
            count, free = count + 1, end
    return count


@contextmanager
def started(quick=False):
    """A stand-in in its own process, with this one's AWS settings aimed at it."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, standin.__file__], **pipes) as process:
        port = int(process.stdout.readline())
        settings = local_environment(f"http://127.0.0.1:{port}") | {"SORTVIEW_TABLE": PROJECTIONS}
        with mock.patch.dict(os.environ, settings, clear=True):
            yield Bench(port, quick)


def spell(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.{int(seconds < 0.1)}f} ms"


def verdict(target, met):
    return f"{target}: {'met' if met else '**missed**'}"


def comparison(work, ours, baseline="", theirs=None, *, faster=None, within=None):
    """Two times side by side. The target is to be `faster` times as fast, or `within` times as long."""
    row = {"Work": work, "sortview": spell(ours)}
    if theirs is not None:
        ratio = f"{theirs / ours:.1f}× as fast" if faster else f"{ours / theirs:.2f}× as long"
        row |= {"Baseline": f"{baseline}: {spell(theirs)}", "Ratio": ratio}
    if faster:
        row["Target"] = verdict(f"{faster}×", theirs / ours >= faster)
    if within:
        row["Target"] = verdict(f"at most {within}×", ours / theirs <= within)
    return row
