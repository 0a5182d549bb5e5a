"""A batch that Lambda gave up on is mended from the source, and forgotten only then."""

import json
import os
import time
from unittest import mock

import pytest

from sortview.dynamo import aws
from sortview.errors import SortviewError, StaleError
from sortview_processor.stack.self_repair import handler
from sortview_processor.storage import scan
from tests.support import desk
from tests.support.desk import ticket
from tests.support.events import record
from tests.support.interference import before_each_call, denying, once_before
from tests.support.site import lambda_context


class Failures:
    def __init__(self, name):
        self.name, self.s3 = name, aws.connect("s3")
        self.s3.create_bucket(Bucket=name)

    def add(self, name, records):
        """Gives the event that announces the document."""
        document = {"DDBStreamBatchInfo": {}, "payload": records and json.dumps({"Records": records})}
        self.s3.put_object(Bucket=self.name, Key=f"aws/lambda/{name}", Body=json.dumps(document))
        return {"detail": {"object": {"key": f"aws/lambda/{name}"}}}

    def left(self):
        found = self.s3.list_objects_v2(Bucket=self.name).get("Contents", ())
        return [each["Key"].removeprefix("aws/lambda/") for each in found]


@pytest.fixture
def failures(site, bundle):
    site.start(desk.TICKETS)
    os.environ |= {"SORTVIEW_FAILURES": site.source, "SORTVIEW_MAPPING": "uuid"}
    return Failures(site.source)


def scheduled(site, state="Enabled", result="OK"):
    def mapping(operation, request):
        return (
            {"State": state, "LastProcessingResult": result} if operation == "GetEventSourceMapping" else None
        )

    with before_each_call(site, mapping):
        handler({"detail": {}}, lambda_context())


def metric(capsys, name):
    lines = map(json.loads, capsys.readouterr().out.splitlines())
    return [line[name][0] for line in lines if name in line]


def test_its_keys_are_refreshed_and_its_images_never_applied(site, failures, capsys):
    site.put(ticket(1), ticket(2))
    event = failures.add("a", site.records())
    site.put(ticket(1, "pending"))
    site.delete(ticket(2))
    for _ in range(2):  # EventBridge may announce it twice.
        handler(event, lambda_context())
    assert site.listing("tickets", "A") == desk.expected_tickets([ticket(1, "pending")], "A")
    assert failures.left() == []
    assert metric(capsys, "FailedBatches") == [1]


def test_a_stale_worker_with_part_of_the_batch_cannot_undo_the_repair(site, failures):
    site.put(ticket(1))
    site.delete(ticket(1))
    handler(failures.add("a", batch := site.records()), lambda_context())
    assert site.invoke(batch[:1]) == {"batchItemFailures": []}
    assert site.listing("tickets", "A") == []


def test_one_that_fails_is_kept_for_the_schedule(site, failures):
    site.put(ticket(1))
    event = failures.add("a", site.records())
    with denying(site, "TransactWriteItems"), pytest.raises(SortviewError, match="permission denied"):
        handler(event, lambda_context())
    assert failures.left() == ["a"]
    scheduled(site)
    assert (failures.left(), len(site.listing("tickets", "A"))) == ([], 1)


def test_one_that_cannot_be_read_holds_up_no_other(site, failures):
    site.put(ticket(1))
    failures.add("a", None)
    failures.add("b", site.records())
    with pytest.raises(SortviewError, match="1 of the batches"):
        scheduled(site)
    assert (failures.left(), len(site.listing("tickets", "A"))) == (["a"], 1)


def test_records_that_the_scan_covers_are_dropped_with_no_read_and_no_alarm(site, failures, capsys):
    old = record(1, None, ticket(1), stream=site.stream, created=time.time() - 80_000)
    with denying(site, "BatchGetItem"):
        handler(failures.add("a", [old]), lambda_context())
    assert (metric(capsys, "FailedBatches"), failures.left()) == ([], [])


def test_one_invocation_mends_at_a_time_and_takes_up_what_the_others_leave(site, failures):
    site.put(ticket(1))
    first = failures.add("b", site.records())

    def another_arrives():
        site.put(ticket(2))
        handler(failures.add("a", site.records()), lambda_context())
        assert failures.left() == ["a", "b"]

    with once_before(site, "TransactWriteItems", another_arrives):
        handler(first, lambda_context())
    assert (failures.left(), len(site.listing("tickets", "A"))) == ([], 2)


def test_the_source_is_read_at_the_stacks_rate(site, failures):
    os.environ["SORTVIEW_RATE"] = "20"
    site.put(*map(ticket, range(20)))
    with mock.patch.object(scan, "time", mock.Mock(monotonic=lambda: 0)) as clock:
        handler(failures.add("a", site.records()), lambda_context())
    assert [call.args[0] for call in clock.sleep.call_args_list] == [0, 0.25, 0.5, 0.75]


def test_a_mapping_or_stream_that_is_off_raises_the_alarm(site, failures, capsys):
    scheduled(site)
    scheduled(site, "Disabled")
    site.client.update_table(TableName=site.source, StreamSpecification={"StreamEnabled": False})
    scheduled(site)
    assert metric(capsys, "Detached") == [0, 1, 1]
    with pytest.raises(StaleError):
        site.listing("tickets", "A")


def test_a_mapping_with_a_problem_raises_its_own_alarm(site, failures, capsys):
    scheduled(site)
    scheduled(site, result="PROBLEM: Function call failed")
    assert metric(capsys, "MappingProblem") == [0, 1]
