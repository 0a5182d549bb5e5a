"""`python -m tests.simulation`: many schedules, or the story of one."""

import argparse
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext

from tests.simulation.mutants import MUTANTS
from tests.simulation.schedule import simulator
from tests.simulation.scheduler import Broken

BLOCK = 250
PROGRESS_EVERY = 5_000


def run_block(seeds, mutant, trace):
    seen, failures = Counter(), []
    with MUTANTS[mutant].applied() if mutant else nullcontext(), simulator() as run:
        for seed in seeds:
            try:
                seen += run(seed, print if trace else None)
            except Broken as broken:
                if trace:
                    raise
                failures.append(f"seed {seed}: {broken}")
    return len(seeds), seen, failures


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulation", description=__doc__)
    parser.add_argument("--schedules", type=int, default=10_000, help="how many to run (default 10,000)")
    parser.add_argument("--seed", type=int, default=0, help="the first seed; the rest count up from it")
    parser.add_argument("--jobs", type=int, help="processes to use (default: one for each core)")
    parser.add_argument("--trace", action="store_true", help="run only the first seed, printing each step")
    parser.add_argument("--mutant", choices=MUTANTS, help="break one rule first")
    given = parser.parse_args()
    if given.schedules < 1 or (given.jobs is not None and given.jobs < 1):
        parser.error("--schedules and --jobs must be at least 1")
    if given.trace:
        run_block([given.seed], given.mutant, True)
        return 0

    seeds = range(given.seed, given.seed + given.schedules)
    started, done, failed, seen = time.monotonic(), 0, 0, Counter()
    with ProcessPoolExecutor(given.jobs) as pool:
        starts = range(0, len(seeds), BLOCK)
        for block in [pool.submit(run_block, seeds[at : at + BLOCK], given.mutant, False) for at in starts]:
            count, events, failures = block.result()
            done, failed, seen = done + count, failed + len(failures), seen + events
            for failure in failures:
                print(failure, flush=True)
            if done % PROGRESS_EVERY == 0:
                print(
                    f"{done:,} done, {failed:,} failed, {time.monotonic() - started:.0f} s", file=sys.stderr
                )
    print(", ".join(f"{event} {count:,}" for event, count in sorted(seen.items())))
    print(f"{done:,} schedules (seeds {seeds[0]} to {seeds[-1]}), {failed:,} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
