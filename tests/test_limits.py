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


def capped(*arguments, megabytes=MEGABYTES):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
        resource.setrlimit(resource.RLIMIT_STACK, (1 << 20,) * 2)  # Each thread's stack counts in full.

    return subprocess.run(arguments, preexec_fn=cap, capture_output=True, text=True, check=False)


def one(**attributes):
    return json.dumps(record(1, None, ticket(1, **attributes)))


WIDE = '[wide]\npartition = ["a", "b", "c"]\nsort = "PK"'
EACH = '[each]\neach.n = "a"\npartition = "n"\nsort = "PK"\nwhere = "n in a"'


def twenty(count=20):
    return "".join(
        f'[p{n}]\npartition = "a"\nsort = {list("bcdefg")}\ncount = "g"\nshards = 64\n' for n in range(count)
    )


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
    "30,000 elements": (EACH, lambda: one(a=list(range(30_000))), 0, "the limit is 2,000"),
    "201 rows of elements": (EACH, lambda: one(a=list(range(201))), 0, "the limit is 200"),
    "21 projections": (twenty(21), one, 2, "write 1 to 20"),
    "a 10 MB definition": (WIDE + "#" * 10**7, one, 2, "over 1,000,000 characters"),
    "a 100 KB expression": (WIDE + f'\nwhere = "{"a or " * 20_000}a"', one, 2, "over 2,000 characters"),
    "900 brackets": (WIDE + f'\nwhere = "{"[" * 900}{"]" * 900}"', one, 2, "column"),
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


AT_THE_LIMITS = {
    "20 projections of 6 long fields and 1,000 rows": (
        twenty(),
        {"a": THOUSAND} | dict.fromkeys("bcdefg", "é" * 300),
        20_000,
    ),
    "200 rows of 2,000 elements": (
        EACH.replace("n in a", "n in a and n < 200"),
        {"a": list(range(2000))},
        200,
    ),
    "a 400 KB row": (desk.TICKETS, {"subject": "x" * 409_000}, 1),
}


@pytest.mark.parametrize("case", AT_THE_LIMITS)
def test_input_at_a_limit_is_listed_within_the_caps(tmp_path, case):
    toml, attributes, rows = AT_THE_LIMITS[case]
    (tmp_path / "d.toml").write_text(toml)
    (tmp_path / "e.json").write_text(one(**attributes))
    run = capped(COMMAND, "replay", tmp_path / "e.json", "-d", tmp_path / "d.toml", "--json")
    assert (run.returncode, run.stdout.count("\n")) == (0, rows)


def test_running_out_of_memory_is_an_error_with_a_remedy(tmp_path):
    (tmp_path / "d.toml").write_text(desk.TICKETS)
    with (tmp_path / "items.jsonl").open("w") as file:
        file.writelines(json.dumps(ticket(number, subject="x" * 300_000)) + "\n" for number in range(500))
    run = capped(COMMAND, "preview", file.name, "--key", "PK", "-d", tmp_path / "d.toml", megabytes=120)
    assert (run.returncode, run.stdout) == (2, "")
    assert run.stderr.startswith("error: out of memory; ")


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
