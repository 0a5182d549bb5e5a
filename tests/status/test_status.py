"""`status` on a live table. What no emulator records is answered as Lambda, CloudWatch and S3 would."""

import time
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from tests.support import desk
from tests.support.desk import ticket
from tests.support.interference import before_each_call, clock_ahead, denying, interrupted_apply

HOUR = 3600


@pytest.fixture
def tickets(site):
    with clock_ahead(-20 * HOUR):
        site.create_source().start(desk.TICKETS)
    return site


def status(
    site, *, writes=(30,), invocations=(30,), ages=((30, 200),), throttles=(), failed=0, feeds=None, **mapping
):
    """The exit code and each check. Activity is given as seconds ago, and iterator ages in milliseconds."""
    series = {
        "writes": dict.fromkeys(writes, 1),
        "invocations": dict.fromkeys(invocations, 1),
        "throttles": dict.fromkeys(throttles, 1),
        "ages": dict(ages),
    }
    healthy = {
        "FunctionArn": "arn:aws:lambda:us-east-1:123456789012:function:consumer",
        "State": "Enabled",
        "FunctionResponseTypes": ["ReportBatchItemFailures"],
        "MaximumRecordAgeInSeconds": 6 * HOUR,
        "DestinationConfig": {"OnFailure": {"Destination": "arn:aws:s3:::failures"}},
    }
    results = [
        {
            "Id": name,
            "Timestamps": [datetime.fromtimestamp(time.time() - ago, UTC) for ago in points],
            "Values": list(points.values()),
        }
        for name, points in series.items()
    ]
    replies = {
        "ListEventSourceMappings": {"EventSourceMappings": [healthy | mapping]},
        "GetFunctionConfiguration": {"Environment": {"Variables": {"SORTVIEW_TABLE": feeds or site.table}}},
        "GetMetricData": {"MetricDataResults": results},
        "ListObjectsV2": {"Contents": [{}] * failed},
    }
    with before_each_call(site, lambda operation, request: replies.get(operation)):
        result = site.run("status", "--json")
    return result.code, {line["check"]: line for line in result.lines}


def states(checks):
    return {name: check["state"] for name, check in checks.items()}


def test_a_healthy_table_says_how_far_behind_it_is_and_when_records_expire(tickets):
    code, checks = status(tickets)
    assert code == 0
    assert states(checks) == {
        "projection": "ready",
        "fit": "built",
        "stream": "current",
        "consumer": "enabled",
        "lag": "keeping up",
        "failed batches": "none",
        "rejections": "none",
    }
    assert (checks["lag"]["behind_seconds"], checks["lag"]["expires_in_seconds"]) == (
        Decimal("0.2"),
        6 * HOUR,
    )


def test_idle_looks_different_from_dead(tickets):
    long_ago = {"invocations": [5 * HOUR], "ages": [(5 * HOUR, 200)]}
    code, checks = status(tickets, writes=[5 * HOUR], **long_ago)
    assert (code, checks["lag"]["state"]) == (0, "idle")
    code, checks = status(tickets, writes=[5 * HOUR, 2 * HOUR], **long_ago)  # A write that changed nothing.
    assert (code, checks["lag"]["state"]) == (0, "idle")
    code, checks = status(tickets, writes=[5 * HOUR, 2 * HOUR], throttles=[HOUR], **long_ago)
    assert (code, checks["lag"]["state"]) == (1, "stalled")
    assert "records expire in 4.0 h" in checks["lag"]["detail"]


@pytest.mark.parametrize(
    ("given", "check", "state"),
    [
        ({"ages": [(30, 600_000)]}, "lag", "behind"),
        ({"failed": 2}, "failed batches", "unmended"),
        ({"feeds": "another table"}, "consumer", "absent"),
        ({"State": "Disabled"}, "consumer", "stopped"),
        ({"LastProcessingResult": "PROBLEM: Function call failed"}, "consumer", "failing"),
        ({"FunctionResponseTypes": []}, "consumer", "lossy"),
        ({"FilterCriteria": {"Filters": [{"Pattern": "{}"}]}}, "consumer", "lossy"),
    ],
)
def test_each_fault_of_delivery_is_the_one_problem_shown(tickets, given, check, state):
    code, checks = status(tickets, **given)
    assert code == 1
    assert {name: each["state"] for name, each in checks.items() if each["verdict"] == "problem"} == {
        check: state
    }


def test_a_rejection_shows_with_its_key_until_the_item_is_good_again(tickets):
    tickets.put(ticket(1, team={"a": "map"}))
    tickets.drain()
    code, checks = status(tickets)
    assert (code, checks["rejections"]["count"], checks["rejections"]["key"]) == (1, 1, {"PK": "T#1"})
    tickets.put(ticket(1))
    tickets.drain()
    assert status(tickets)[0] == 0


def test_a_first_build_shows_its_progress_and_that_queries_fail(site):
    site.create_source().put(*map(ticket, range(8)))
    interrupted_apply(site, desk.TICKETS)
    code, checks = status(site)
    assert (code, checks["projection"]["state"]) == (1, "building")
    assert "of 4 segments" in checks["build"]["detail"]


def test_a_stream_turned_off_or_replaced_is_a_problem(tickets):
    for stream, state in (
        ({"StreamEnabled": False}, "off"),
        ({"StreamEnabled": True, "StreamViewType": "NEW_IMAGE"}, "replaced"),
    ):
        tickets.client.update_table(TableName=tickets.source, StreamSpecification=stream)
        code, checks = status(tickets)
        assert (code, checks["stream"]["state"]) == (1, state)


def test_what_it_may_not_see_is_unknown_and_names_the_permission(tickets):
    with denying(tickets, "DescribeTable", "ListEventSourceMappings", "Query"):
        result = tickets.run("status")
    assert result.code == 0
    assert [line.split()[0] for line in result.out.splitlines()[2:]] == ["ok"] * 2 + ["unknown"] * 5
    assert "needs lambda:ListEventSourceMappings" in result.out
    assert "5 checks could not be made" in result.err
