"""`python -m benchmarks [CASE...]` prints Markdown tables. It exits 1 if any contender's result is wrong."""

import argparse
import os
import platform
import sys

import boto3

from benchmarks.cases import commands, consuming, crowding, features, operating, ranking, reading
from benchmarks.harness import WrongResult, started

TABLES = [consuming, features, crowding, reading, ranking, operating, commands]


def _name(case):
    return case.__name__.replace("_", "-")


def _print_row(cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def main(arguments=None):
    names = [_name(case) for table in TABLES for case in table.CASES]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of: {', '.join(names)}")
    parser.add_argument("--quick", action="store_true", help="check tiny runs only; the figures mean nothing")
    options = parser.parse_args(arguments)
    if unknown := set(options.cases) - set(names):
        parser.error(f"no case is named {min(unknown)!r}; choose from {', '.join(names)}")

    machine = f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}"
    print(f"{machine}, Python {platform.python_version()}, boto3 {boto3.__version__}. Latency is modelled.")
    with started(options.quick) as bench:
        for table in TABLES:
            if not (chosen := [case for case in table.CASES if _name(case) in (options.cases or names)]):
                continue
            print(f"\n**{table.TITLE}**\n")
            _print_row(columns := table.COLUMNS)
            _print_row(["---"] * len(columns))
            for case in chosen:
                try:
                    for row in case(bench):
                        _print_row([*row, *[""] * (len(columns) - len(row))])
                except WrongResult as error:
                    print(f"error: wrong result in {_name(case)}: {error}", file=sys.stderr)
                    return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
