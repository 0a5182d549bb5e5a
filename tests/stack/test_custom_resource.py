"""CloudFormation always gets its answer."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest import mock

import pytest

from sortview_processor.stack import custom_resource, deployment
from tests.support import desk
from tests.support.site import lambda_context


@pytest.fixture
def machine():
    """Stands in for Step Functions, with an earlier execution still running."""
    running = {"executions": [{"name": "earlier", "executionArn": "arn:earlier"}]}
    client = mock.Mock(**{"list_executions.return_value": running})
    with mock.patch.object(deployment, "_machines", return_value=client):
        yield client


def operations(machine):
    return [name for name, _, _ in machine.method_calls]


@pytest.fixture
def ask(bundle, machine):
    """Sends a request, and gives the answer that was uploaded once `refusals` uploads had failed."""
    uploads, statuses = [], []

    class Upload(BaseHTTPRequestHandler):
        def do_PUT(self):
            uploads.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(statuses.pop() if statuses else 200)
            self.end_headers()

    def send(kind, seconds=120, refusals=0, physical=None, **properties):
        statuses.extend([503] * refusals)
        ids = {"RequestId": "request", "StackId": "stack", "LogicalResourceId": "Deployment"}
        ids |= {"PhysicalResourceId": physical} if physical else {}
        event = {"RequestType": kind, "ResourceProperties": {"StateMachine": "arn:machine", **properties}}
        event["ResponseURL"] = f"http://127.0.0.1:{server.server_port}"
        with mock.patch.object(custom_resource, "PAUSES", (0, 0, 0)):
            custom_resource.handler(event | ids, lambda_context(seconds))
        assert len(uploads) == refusals + 1
        assert len(uploads[-1]) <= 4096
        answer = json.loads(uploads.pop())
        assert answer.items() >= ({"PhysicalResourceId": "sortview"} | ids).items()
        return answer["Status"], answer["Reason"]

    with HTTPServer(("127.0.0.1", 0), Upload) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield send
        server.shutdown()


def test_a_good_release_takes_over_from_the_running_build(ask, machine):
    assert ask("Create", refusals=2) == ("SUCCESS", "")
    assert operations(machine) == ["list_executions", "stop_execution", "start_execution"]


@pytest.mark.parametrize(
    ("definitions", "prune", "reason"),
    [
        (desk.TICKETS.replace("sort", "srot"), "", "did you mean 'sort'?"),
        (desk.MOVED, "", "is not a key attribute"),
        (desk.TICKETS + f'"{"😀" * 3000}" = 1', "", "[tickets]"),
        (desk.TICKETS, "true", "Prune lists projections to remove"),
    ],
    ids=["mistyped", "unfit", "long message", "prune"],
)
def test_a_bad_release_fails_the_deploy_and_touches_nothing(
    ask, site, bundle, machine, definitions, prune, reason
):
    bundle(definitions)
    status, said = ask("Create", Prune=prune)
    assert status == "FAILED"
    assert reason in said
    assert operations(machine) == site.stored() == []


@pytest.mark.parametrize(("rolling_back", "status"), [(False, "FAILED"), (True, "SUCCESS")])
def test_a_bad_update_fails_unless_it_is_the_rollback(ask, bundle, rolling_back, status):
    bundle("")
    with mock.patch.object(deployment, "is_rolling_back", return_value=rolling_back):
        assert ask("Update")[0] == status


@pytest.mark.parametrize("kind", ["Update", "Delete"])
def test_the_answer_keeps_the_physical_id_that_the_request_has(ask, kind):
    assert ask(kind, physical="stack-Deployment-1A2B3C") == ("SUCCESS", "")


def test_a_delete_succeeds_whatever_goes_wrong(ask, machine):
    machine.list_executions.side_effect = RuntimeError
    assert ask("Delete") == ("SUCCESS", "")


def test_a_call_that_hangs_is_answered_before_the_timeout(ask):
    release = threading.Event()
    with mock.patch.object(deployment, "deploy", side_effect=lambda event: release.wait()):
        answer = ask("Create", seconds=custom_resource.ANSWER_SECONDS + 0.1)
        release.set()
    assert answer == ("FAILED", "AWS did not answer in time; deploy again")
