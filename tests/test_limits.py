"""The largest inputs, in a process whose memory and CPU time are capped."""

import json
import resource
import subprocess
import sys

import pytest

from tests.support import desk
from tests.support.command import COMMAND
from tests.support.desk import ticket
from tests.support.events import record

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory")

MEGABYTES = 512  # Less than the function has.


def capped(*arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEGABYTES << 20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
        resource.setrlimit(resource.RLIMIT_STACK, (1 << 20,) * 2)  # Each thread's stack counts in full.

    return subprocess.run(arguments, preexec_fn=cap, capture_output=True, text=True, check=False)


def one(**attributes):
    return json.dumps(record(1, None, ticket(1, **attributes)))


WIDE = '[wide]\npartition = ["a", "b", "c"]\nsort = "PK"'
THOUSAND = list(range(1000))
CASES = {
    "a billion rows": (WIDE, lambda: one(a=THOUSAND, b=THOUSAND, c=THOUSAND), 0, "the limit is 1,000"),
    "a 10 MB row": (desk.TICKETS, lambda: one(subject="x" * 10_000_000), 0, "the limit is 409,600"),
    "a 40 MB record": (desk.TICKETS, lambda: one(subject="x" * 40_000_000), 2, "over 16,000,000 characters"),
    "deep nesting": (
        desk.TICKETS,
        lambda: one(subject="?").replace('{"S": "?"}', '{"L": [' * 200 + "]}" * 200),
        2,
        "more than 64 levels",
    ),
    "a huge exponent": (
        desk.TICKETS,
        lambda: one().replace('"N": "1"', '"N": 1e999999999'),
        2,
        "N must hold",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_input_far_past_a_limit_is_turned_away_within_the_caps(tmp_path, case):
    toml, events, code, message = CASES[case]
    (tmp_path / "d.toml").write_text(toml)
    (tmp_path / "e.json").write_text(events())
    run = capped(COMMAND, "replay", tmp_path / "e.json", "-d", tmp_path / "d.toml")
    assert (run.returncode, run.stdout) == (code, "")
    assert message in run.stderr


def test_the_largest_batch_that_lambda_sends_fits_the_functions_memory(site, monkeypatch):
    site.create_source().start(desk.TICKETS)
    items = (ticket(number, team=str(number % 50), subject="x" * 215) for number in range(10_000))
    event = json.dumps({"Records": [record(10**21, None, item, stream=site.stream) for item in items]})
    assert len(event) > 6_000_000
    (path := site.folder / "event.json").write_text(event)
    monkeypatch.setenv("SORTVIEW_TABLE", site.table)
    imports = "import json, sys; from sortview_processor.handler import handler"
    run = capped(sys.executable, "-c", f"{imports}; print(handler(json.load(open(sys.argv[1])), None))", path)
    assert run.stdout.endswith("{'batchItemFailures': []}\n"), run.stderr
    assert len(site.listing("tickets", "49")) == 200
