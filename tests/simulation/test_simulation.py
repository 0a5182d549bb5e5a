"""The quick run. `make simulate` is the long one; docs/simulation.md says how to read a failure."""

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
# These take thousands of schedules to show, so each names the directed test that fails without its rule.
RARE = {}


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


@pytest.mark.parametrize("name", MUTANTS)
def test_a_broken_rule_breaks_a_promise(name):
    with MUTANTS[name].applied(), simulator() as run, pytest.raises(Broken) as caught:
        any(run(seed) is None for seed in range(10_000))
    assert caught.value.promise != "no crash"
