"""The stand-in seen from outside, and timing that always ends in a check of the result."""

import gc
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from statistics import median_low
from typing import NamedTuple
from unittest import mock

import orjson

from sortview_processor.emulator import local_environment

SOURCE, PROJECTIONS, LISTINGS = "Tickets", "Projections", "Listings"


class WrongResult(Exception):
    """A contender finished with the wrong answer, so its time means nothing."""


def require(holds, complaint):
    if not holds:
        raise WrongResult(complaint)


def equals(wanted):
    """A check of a result."""
    return lambda found: require(found == wanted, f"got {found!r:.200} instead of {wanted!r:.200}")


class Timing(NamedTuple):
    seconds: float
    cpu: float
    requests: int
    round_trips: int
    write_units: int
    wasted_units: int  # Those of the write units that cancelled transactions took.
    read_units: float
    items_read: int
    puts: int


class Bench:
    """`quick` shrinks every case to a check that it runs; its figures then mean nothing."""

    def __init__(self, port, quick):
        self._connection = HTTPConnection("127.0.0.1", port)
        self.quick = quick

    def size(self, full, quick=10):
        return min(full, quick) if self.quick else full

    def ask(self, operation, **request):
        self._connection.request("POST", "/", orjson.dumps(request), {"X-Amz-Target": operation})
        reply = self._connection.getresponse()
        body = reply.read()
        if reply.status != 200:
            raise RuntimeError(f"the stand-in refused {operation}: {body.decode()}")
        return orjson.loads(body)

    def dump(self, table, prefix=""):
        """The items whose partition key begins so, in the order of their sort keys."""
        return self.ask("Dump", TableName=table, Prefix=prefix)["Items"]

    @contextmanager
    def modelled(self, capacity=False, contention=False):
        """Outside this block the stand-in answers at once, and cancels nothing for want of room."""
        self.ask("Model", Latency=not self.quick, Capacity=capacity, Contention=contention)
        try:
            yield
        finally:
            self.ask("Model")

    def measure(self, run, puts_under="", **limits):
        """One run's timing and result. What it writes stays."""
        gc.collect()
        with self.modelled(**limits):
            wall, cpu = time.perf_counter(), time.process_time()
            result = run()
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            meter = self.ask("Meter", Prefix=puts_under)
        metered = (meter[name] for name in ("WriteUnits", "WastedUnits", "ReadUnits", "ItemsRead", "Puts"))
        return Timing(wall, cpu, len(meter["Calls"]), round_trips(meter["Calls"]), *metered), result

    def race(self, *contenders, runs=5, warm=True, **limits):
        """The median timing of each (run, check) pair. They take turns, each from the tables as they are."""
        self.ask("Save")
        for run, _ in contenders if warm and not self.quick else ():  # Opens connections and fills caches.
            with self.modelled():
                run()
            self.ask("Restore")
        timings = [[] for _ in contenders]
        for _ in range(1 if self.quick else runs):
            for (run, check), own in zip(contenders, timings, strict=True):
                timing, result = self.measure(run, **limits)
                check(result)
                own.append(timing)
                self.ask("Restore")
        return [Timing(*map(median_low, zip(*own, strict=True))) for own in timings]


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
    command = [sys.executable, "-m", "benchmarks.standin"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=Path(__file__).parents[1], **pipes) as process:
        port = int(process.stdout.readline())
        settings = local_environment(f"http://127.0.0.1:{port}") | {"SORTVIEW_TABLE": PROJECTIONS}
        with mock.patch.dict(os.environ, settings, clear=True):
            yield Bench(port, quick)
