"""The command line, and a function's cold start."""

import io
import json
import platform
import sys
import sysconfig
import time
import zipfile

import orjson

from benchmarks.cells import COMPARED, comparison
from benchmarks.harness import LISTINGS, PROJECTIONS, SOURCE, equals
from benchmarks.processes import SORTVIEW, definitions_file, prints, race
from benchmarks.tables import built, load
from benchmarks.workloads.tickets import HOT, five_sorts, status_changes, tickets
from benchmarks.workloads.workload import showing
from sortview_processor.packaging import artifact
from sortview_processor.packaging.targets import Target

TITLE = "Whole processes, from start to exit"
COLUMNS = COMPARED

_CLIENT = "import boto3; client = boto3.client('dynamodb')"
_BARE_CLIENT = prints([sys.executable, "-c", f"{_CLIENT}; print(client.meta.endpoint_url)"], "127.0.0.1")
_BARE_START = f"""{_CLIENT}
from aws_lambda_powertools import Logger
Logger()
print(client.get_item(TableName="{LISTINGS}", Key={{"pk": {{"S": "a"}}, "sk": {{"S": "a"}}}}))
"""
# Even an empty batch reads the catalog and compiles its definitions.
_OUR_START = """from sortview_processor import handler, runtime
handler.handler({"Records": []}, None)
(generation,) = runtime.projection_store().last_catalog.generations
print("compiled" if "projection" in vars(generation) else "idle", "by", handler.__file__)
"""


def _only_from(folder, code):
    """As on Lambda: it writes no bytecode, and nothing else is installed."""
    return [sys.executable, "-I", "-S", "-B", "-c", f"import sys; sys.path.append({str(folder)!r})\n{code}"]


def _unpacked(definitions):
    architecture = "arm64" if platform.machine() == "aarch64" else "x86_64"
    target = Target.named(f"python{sysconfig.get_python_version()}", architecture)
    with zipfile.ZipFile(io.BytesIO(artifact.build(definitions, [target]).code)) as archive:
        archive.extractall(folder := definitions.with_name("task"))
    return folder


def cold_start(bench):
    built(bench, workload := tickets(1))
    with definitions_file(workload) as path:
        if bench.quick or sys.platform != "linux":  # The artifact needs the package index, and Linux.
            work, ours = "the installed code", prints([sys.executable, "-c", _OUR_START], "compiled by")
        else:
            folder = _unpacked(path)
            work, ours = "the artifact", prints(_only_from(folder, _OUR_START), f"compiled by {folder}")
        bare = prints(_only_from(sysconfig.get_path("purelib"), _BARE_START), "'HTTPStatusCode': 200")
        ours, bare = race(bench, ours, bare, runs=9)
    work = f"Cold start of {work}, through reading the catalog and compiling a definition"
    yield comparison(work, ours.seconds, "boto3, Powertools `Logger` and one GetItem", bare.seconds)


def _listing(workload, definitions, command, name, lines, *options):
    """A command that prints the workload's listings from a file of these lines, and its check."""
    with (path := definitions.with_name(name)).open("wb") as file:
        file.writelines(orjson.dumps(line) + b"\n" for line in lines)

    def check(out):
        rows = map(orjson.loads, out.splitlines())
        workload.check((row["projection"], *row["partition"], row["item"]) for row in rows)

    return [SORTVIEW, command, path, "-d", definitions, "--json", *options], check


def start_up(bench):
    with definitions_file(workload := status_changes(3)) as path:
        small = _listing(workload, path, "replay", "events.jsonl", workload.records())
        usage = prints([SORTVIEW, "--help"], "replay")
        helped, replayed, client = race(bench, usage, small, _BARE_CLIENT, runs=5)
    yield comparison("`sortview --help`", helped.seconds, "a boto3 client", client.seconds)
    yield comparison("`replay` of 3 records", replayed.seconds, "a boto3 client", client.seconds)


def query(bench):
    built(bench, workload := tickets(bench.size(1000, 60), lambda _: {"team": HOT}))
    command = [SORTVIEW, "query", "team", HOT, "--table", PROJECTIONS, "--limit", 50, "--json"]

    def check(out):
        showing(workload.listings["team", HOT][:50])([orjson.loads(row)["item"] for row in out.splitlines()])

    ours, client = race(bench, (command, check), _BARE_CLIENT, runs=5)
    yield comparison("`query` of 50 rows", ours.seconds, "a boto3 client", client.seconds)


def preview(bench):
    with definitions_file(workload := tickets(bench.size(10_000))) as path:
        previewing = _listing(workload, path, "preview", "items.jsonl", workload.before, "--key", "PK")
        (ours,) = race(bench, previewing, runs=3)
    yield comparison("`preview` of 10,000 items in a file", ours.seconds)


def record(bench):
    for count in (3,) if bench.quick else (3, 10_000):
        workload = status_changes(count)
        load(bench, workload, records=(records := list(workload.records(age=60))))

        def check(out, records=records):
            equals(records)(list(map(orjson.loads, out.splitlines())))

        (ours,) = race(bench, ([SORTVIEW, "record", SOURCE], check), runs=3 if count == 3 else 1)
        yield comparison(f"`record` of {count:,} records", ours.seconds)


def replay(bench):
    items = bench.size(10_000)
    short, long = five_sorts(2 * items, items), five_sorts(20 * items, items)
    with definitions_file(long) as path:
        tenth, whole = race(
            bench,
            _listing(short, path, "replay", "short.jsonl", short.records()),
            _listing(long, path, "replay", "long.jsonl", long.records()),
            runs=1,
        )
        start = time.perf_counter()
        with path.with_name("long.jsonl").open() as lines:
            for line in lines:
                json.loads(line)
        parsing = time.perf_counter() - start
    work = "`replay` of 200,000 records of 10,000 items, five sort fields"
    yield comparison(work, whole.seconds, "`json.loads` of each line", parsing)
    yield comparison("The same, against a tenth", whole.seconds, "20,000 records", tenth.seconds)
    memory = f"{whole.megabytes:.0f} MB", f"20,000 records: {tenth.megabytes:.0f} MB"
    yield "The same, peak memory", *memory, f"{whole.megabytes / tenth.megabytes:.2f}× as much"


CASES = [cold_start, start_up, query, preview, record, replay]
