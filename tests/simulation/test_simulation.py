"""The quick run. `make simulate` is the long one; docs/simulation.md says how to read a failure."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.simulation.mutants import MUTANTS
from tests.simulation.schedule import simulator
from tests.simulation.scheduler import Broken

HAZARDS = {
    *("bisection", "conflict", "crash", "discard", "expiry", "failed condition", "full repair", "key move"),
    *("keyed repair", "large fan-out", "live repair", "lost reply", "new stream", "partial read"),
    *("redefinition", "redelivery", "refresh", "rejection", "resumption", "split", "stale worker", "sweep"),
    *("tampering", "there and back", "throttle", "timeout"),
}
# Schedules seldom show these, so each names the directed test that fails without its rule.
RARE = {
    "9-dated-before-it-is-stored": ("builds/test_backfill.py", "from_a_slow_registration"),
    "9-refresh-forgotten": ("stack/test_self_repair.py", "cannot_undo_the_repair"),
    "11-slots-not-compared": ("drift/test_verify.py", "every_kind_of_drift"),
}


def test_every_promise_holds_through_every_hazard():
    seen = set()
    with simulator() as run:
        for seed in range(1500):
            try:
                seen |= set(+run(seed))
            except Broken as broken:
                pytest.fail(f"{broken}\nSee it with: make simulate ARGS='--seed {seed} --trace'")
    assert not HAZARDS - seen


def test_a_seed_tells_the_same_story_every_time():
    stories = [], [], []
    with simulator() as run:
        for seed, story in zip((7, 7, 8), stories, strict=True):
            run(seed, story.append)
    assert stories[0] == stories[1] != stories[2]


@pytest.mark.parametrize("name", [name for name in MUTANTS if name not in RARE])
def test_a_broken_rule_breaks_a_promise(name):
    with MUTANTS[name].applied(), simulator() as run, pytest.raises(Broken) as caught:
        any(run(seed) is None for seed in range(10_000))
    assert caught.value.promise != "no crash"


@pytest.mark.parametrize("name", RARE)
def test_a_rule_that_seldom_matters_has_a_test_that_needs_it(name):
    file, test = RARE[name]
    command = [sys.executable, "-m", "pytest", Path(__file__).parents[1] / file, "-k", test, "--mutant", name]
    done = subprocess.run([*command, "-p", "no:cacheprovider"], capture_output=True, text=True)
    assert "AssertionError" in done.stdout, done.stdout + done.stderr
    assert " 1 failed" in done.stdout.splitlines()[-1]
