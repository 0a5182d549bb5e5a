"""The quick run. `make simulate` is the long one; docs/simulation.md says how to read a failure."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.simulation.mutants import MUTANTS
from tests.simulation.schedule import simulator
from tests.simulation.scheduler import Broken

HAZARDS = {
    *(
        "backward read",
        "bisection",
        "conflict",
        "contention",
        "crash",
        "discard",
        "expiry",
        "failed condition",
    ),
    *("full repair", "hot listing", "key move", "keyed repair", "large fan-out", "live repair", "lost reply"),
    *("merged read", "new stream", "old stream", "partial read", "range read", "rebuild for a tally"),
    *("redefinition", "redelivery", "refresh", "rejection", "resumption", "second row", "second stripe"),
    *("split", "stale worker", "step", "sweep", "tampered ledger", "tampered row", "tampered tally"),
    *("awaited write", "fresh read"),
    *("there and back", "throttle", "timeout", "KEYS_ONLY", "NEW_IMAGE", "OLD_IMAGE"),
}
_DIGESTS = """
from zlib import crc32
from tests.simulation.schedule import simulator
with simulator() as run:
    for seed in range(150):
        run(seed, (story := []).append)
        print(crc32("".join(story).encode()))
"""


def test_every_promise_holds_through_every_hazard():
    seen = set()
    with simulator() as run:
        for seed in range(2000):
            try:
                seen |= set(+run(seed))
            except Broken as broken:
                pytest.fail(f"{broken}\nSee it with: make simulate ARGS='--seed {seed} --trace'")
    assert not HAZARDS - seen


def test_a_seed_tells_the_same_story_in_every_process():
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", _DIGESTS],
            cwd=Path(__file__).parents[2],
            env=os.environ | {"PYTHONHASHSEED": salt},
        ).split()
        for salt in "12"
    )
    assert first == second
    assert len(set(first)) == 150


def test_every_rule_has_a_mutant():
    assert {int(name.partition("-")[0]) for name in MUTANTS} == set(range(1, 21))


@pytest.mark.parametrize("name", [name for name, mutant in MUTANTS.items() if mutant.seed is not None])
def test_a_broken_rule_breaks_a_promise(name):
    """Any change to the order of calls gives a seed another story, so the search goes on from it."""
    mutant = MUTANTS[name]
    with mutant.applied(), simulator() as run, pytest.raises(Broken) as caught:
        any(run(seed) is None for seed in range(mutant.seed, mutant.seed + 10_000))
    assert caught.value.promise != "no crash"
