"""`python -m benchmarks [CASE...]` prints Markdown tables. It exits 1 if any contender's result is wrong."""

import argparse
import os
import platform
import sys

import boto3

from benchmarks import commands, consuming, operating
from benchmarks.harness import WrongResult, started

TABLES = [
    (consuming.COLUMNS, consuming.CASES),
    (("Work", "sortview", "Baseline", "Ratio", "Target"), operating.CASES + commands.CASES),
]


def _name(case):
    return case.__name__.replace("_", "-")


def _print_row(cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def main(arguments=None):
    names = [_name(case) for _, cases in TABLES for case in cases]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of: {', '.join(names)}")
    parser.add_argument("--quick", action="store_true", help="check tiny runs only; the times mean nothing")
    options = parser.parse_args(arguments)
    if unknown := set(options.cases) - set(names):
        parser.error(f"no case is named {min(unknown)!r}; choose from {', '.join(names)}")

    machine = f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}"
    print(f"{machine}, Python {platform.python_version()}, boto3 {boto3.__version__}. Latency is modelled.")
    with started(options.quick) as bench:
        for columns, cases in TABLES:
            if not (chosen := [case for case in cases if _name(case) in (options.cases or names)]):
                continue
            print()
            _print_row(columns)
            _print_row(["---"] * len(columns))
            for case in chosen:
                try:
                    for row in case(bench):
                        _print_row(row.get(column, "") for column in columns)
                except WrongResult as error:
                    print(f"error: wrong result in {_name(case)}: {error}", file=sys.stderr)
                    return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
