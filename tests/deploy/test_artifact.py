"""What `sam build` makes. The emulator's own packages could hide a missing one, so it runs bare here."""

import json
import os
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import Queue

import pytest

from sortview_processor.packaging.dependencies import PINS
from sortview_processor.packaging.trimming import SERVICES
from tests.deploy.project import ROOT, tool
from tests.support import desk
from tests.support.desk import ticket


@pytest.fixture(autouse=True)
def _built(project):
    project.build()


def test_sam_finds_nothing_to_object_to(project):
    assert "is a valid SAM Template" in project.run("sam", "validate", "--lint")


def test_it_holds_the_pinned_dependencies_and_no_tests_docs_or_emulator(project):
    pins = {line for line in PINS.read_text().splitlines() if "==" in line}
    folders = (path.stem.replace("-", "==") for path in project.artifact.glob("*.dist-info"))
    assert {folder.replace("_", "-") for folder in folders} == pins
    assert pins <= {line.split(" ;")[0] for line in (ROOT / "requirements-dev.txt").read_text().splitlines()}
    unwanted = ["tests", "docs", "examples", "benchmarks", "ministack", "sortview_processor/emulator.py"]
    assert [name for name in unwanted if (project.artifact / name).exists()] == []
    assert (project.artifact / "projections/definitions.toml").exists()


@pytest.mark.parametrize("version", ["311", "312", "313", "314"])
def test_it_has_compiled_modules_for_every_runtime(project, version):
    found = project.artifact.glob(f"*/*.cpython-{version}-x86_64-linux-gnu.so")
    assert {path.parent.name for path in found} == {"orjson", "pydantic_core"}


def test_every_shipped_module_imports_with_nothing_else_installed(project):
    paths = [path.relative_to(project.artifact) for path in project.artifact.glob("sortview*/**/*.py")]
    modules = [".".join(path.with_suffix("").parts).removesuffix(".__init__") for path in paths]
    assert "sortview_processor.stack.build" in modules
    # The async reader is for applications, which install what it needs.
    wanted = [name for name in modules if not name.startswith("sortview.aio")]
    command = [tool("lambda", "python"), "-B", "-c", f"import {', '.join(wanted)}"]
    done = subprocess.run(command, cwd=project.artifact, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_trimmed_sdk_finds_the_endpoints_that_a_whole_one_does(project):
    """Clients are made, and never called."""
    program = f"""
import boto3
for region in ("us-east-1", "eu-central-2", "cn-north-1", "us-gov-west-1"):
    for service in {sorted(SERVICES)}:
        meta = boto3.client(service, region).meta
        print(meta.endpoint_url, meta.partition, meta.region_name, meta.config.signature_version)
"""
    settings = {name: value for name, value in os.environ.items() if name != "AWS_ENDPOINT_URL"}
    trimmed, whole = (
        subprocess.check_output([python, "-B", "-c", program], cwd=folder, env=settings)
        for python, folder in ((tool("lambda", "python"), project.artifact), (sys.executable, ROOT))
    )
    assert trimmed == whole
    assert len(set(whole.splitlines())) == 4 * len(SERVICES)


@pytest.fixture
def invoke(project, site):
    """Lambda's runtime API, with AWS's own client behind it. Gives "response" or "error", and the body."""
    events, replies = Queue(), Queue()

    class Runtime(BaseHTTPRequestHandler):
        def do_GET(self):
            if (event := events.get()) is None:
                return
            self.send_response(200)
            self.send_header("Lambda-Runtime-Aws-Request-Id", "1")
            self.send_header("Lambda-Runtime-Deadline-Ms", str(int(time.time() * 1000) + 60_000))
            self.send_header("Lambda-Runtime-Invoked-Function-Arn", "arn:aws:lambda:us-east-1:0:function:f")
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body := json.dumps(event).encode())))
            self.end_headers()
            self.wfile.write(body)

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            replies.put((self.path.rpartition("/")[2], json.loads(body)))
            self.send_response(202)
            self.send_header("Content-Length", "0")
            self.end_headers()

    def call(event):
        events.put(event)
        return replies.get(timeout=60)

    with ThreadingHTTPServer(("127.0.0.1", 0), Runtime) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        settings = {name: value for name, value in os.environ.items() if name.startswith("AWS_")}
        settings |= {
            "AWS_LAMBDA_RUNTIME_API": f"127.0.0.1:{server.server_port}",
            "SORTVIEW_TABLE": site.table,
        }
        command = [tool("lambda", "python"), "-B", "-m", "awslambdaric", "sortview_processor.handler.handler"]
        with subprocess.Popen(command, cwd=project.artifact, env=settings) as runtime:
            yield call
            runtime.kill()
        events.put(None)
        server.shutdown()


def test_it_answers_under_the_lambda_runtime_with_nothing_else_installed(site, invoke):
    site.create_source().start(desk.TICKETS).put(ticket(1))
    assert invoke({"Records": site.records()}) == ("response", {"batchItemFailures": []})
    assert site.listing("tickets", "A") == desk.expected_tickets([ticket(1)], "A")
    kind, error = invoke({"hello": "world"})
    assert (kind, error["errorType"]) == ("error", "RecordError")
