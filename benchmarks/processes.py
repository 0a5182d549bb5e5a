"""Whole processes, timed from start to exit."""

import subprocess
import sys
import sysconfig
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.harness import require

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


class Run(NamedTuple):
    seconds: float
    megabytes: float


def launch(command):
    done = subprocess.run([sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)], capture_output=True)
    require(done.returncode == 0, f"{command} failed: {done.stderr.decode()}")
    return done


def race(bench, *contenders, runs):
    """The median run of each (command, check of its stdout) pair. They take turns."""
    results = [[] for _ in contenders]
    with bench.modelled():
        for _ in range(1 if bench.quick else runs):
            for (command, check), own in zip(contenders, results, strict=True):
                check((done := launch(command)).stdout)
                own.append(Run(*map(float, done.stderr.split()[-2:])))
    return [Run(*map(median, zip(*own, strict=True))) for own in results]


def prints(command, text):
    return command, lambda out: require(text.encode() in out, f"{command} did not print {text!r}")


@contextmanager
def definitions_file(workload):
    """In a temporary folder, which other files may share."""
    with TemporaryDirectory() as folder:
        (path := Path(folder, "definitions.toml")).write_text(workload.toml())
        yield path
