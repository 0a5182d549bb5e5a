"""The template's alarms, evaluated as CloudWatch would, on series like those that faults leave."""

import json
import os
from pathlib import Path

import pytest

from sortview.dynamo import aws
from sortview_processor.packaging.template import described
from sortview_processor.stack import self_repair
from tests.support import desk
from tests.support.desk import ticket
from tests.support.interference import before_each_call
from tests.support.site import lambda_context

RESOURCES = described()["Resources"]
ALARMS = {
    name.removesuffix("Alarm"): each["Properties"]
    for name, each in RESOURCES.items()
    if each["Type"] == "AWS::CloudWatch::Alarm"
}
TIMEOUT_MINUTES = RESOURCES["StreamFunction"]["Properties"]["Timeout"] // 60
MINUTES = 180
BAD = {"IteratorAge": 600_000}
HEALTHY = {"IteratorAge": 200}


def ringing(name, points):
    """The minutes at which it is in ALARM. `points` are (minute, value); the window slides by the minute."""
    alarm = ALARMS[name]
    assert (alarm["ComparisonOperator"], alarm["TreatMissingData"]) == (
        "GreaterThanThreshold",
        "notBreaching",
    )
    statistic, length = {"Sum": sum, "Maximum": max}[alarm["Statistic"]], alarm["Period"] // 60
    looked_at = alarm["EvaluationPeriods"]

    def breaches(end):
        values = [value for minute, value in points if end - length < minute <= end]
        return bool(values) and statistic(values) > alarm["Threshold"]

    return [
        now
        for now in range(MINUTES)
        if sum(breaches(now - back * length) for back in range(looked_at))
        >= alarm.get("DatapointsToAlarm", looked_at)
    ]


def among_healthy_shards(name, bad_minutes):
    healthy = [(minute, HEALTHY.get(name, 0)) for minute in range(MINUTES) for _ in range(3)]
    return healthy + [(minute, BAD.get(name, 1)) for minute in bad_minutes]


@pytest.mark.parametrize("name", ALARMS)
def test_a_healthy_or_idle_stack_rings_nothing(name):
    assert ringing(name, among_healthy_shards(name, [])) == ringing(name, []) == []


@pytest.mark.parametrize("every", [1, TIMEOUT_MINUTES, TIMEOUT_MINUTES + 1])
@pytest.mark.parametrize(("name", "within"), [("Failures", 6), ("IteratorAge", 6), ("Throttles", 12)])
def test_one_stuck_shard_rings_and_keeps_ringing_though_it_reports_only_as_it_times_out(name, within, every):
    minutes = ringing(name, among_healthy_shards(name, range(0, MINUTES, every)))
    assert minutes[0] <= within
    assert minutes == list(range(minutes[0], MINUTES))


@pytest.mark.parametrize("name", ["Failures", "IteratorAge", "Throttles", "Unreadable", "Doubled"])
def test_two_bad_minutes_an_hour_ring_no_alarm_for_a_lasting_fault(name):
    assert ringing(name, among_healthy_shards(name, [4, 5, 74, 75, 144, 145])) == []


@pytest.mark.parametrize("every", [1, 5, 15])
@pytest.mark.parametrize("name", ["Unreadable", "Doubled"])
def test_misfits_that_keep_coming_ring_within_half_an_hour(name, every):
    minutes = ringing(name, among_healthy_shards(name, range(0, MINUTES, every)))
    assert minutes[0] <= 30
    assert minutes == list(range(minutes[0], MINUTES))


@pytest.mark.parametrize(
    "name", sorted(ALARMS.keys() - {"Failures", "IteratorAge", "Throttles", "Unreadable", "Doubled"})
)
def test_every_other_fault_rings_at_once_and_clears_when_it_is_over(name):
    minutes = ringing(name, among_healthy_shards(name, [7]))
    assert minutes[0] == 7
    assert minutes[-1] < 7 + 30


@pytest.mark.parametrize("name", ["Detached", "MappingProblem"])
def test_a_scheduled_check_that_comes_late_does_not_clear_its_alarm(name):
    checks = [15 * number + number % 2 for number in range(MINUTES // 15)]
    assert ringing(name, [(minute, 1) for minute in checks]) == list(range(MINUTES))


@pytest.mark.parametrize("name", ALARMS)
def test_every_alarm_reaches_the_topic_and_is_in_the_manual(name):
    assert ALARMS[name]["AlarmActions"] == [{"Ref": "AlarmTopic"}]
    assert f"| `{name}` |" in (Path(__file__).parents[2] / "docs/deploying.md").read_text(encoding="utf-8")


@pytest.fixture
def emitted(site, bundle, capsys):
    """(namespace, metric, dimensions) of each metric that a batch and a scheduled repair write to the log."""
    site.start(desk.TICKETS).put(ticket(1))
    records, s3 = site.records(), aws.connect("s3")
    s3.create_bucket(Bucket=site.source)
    document = {"DDBStreamBatchInfo": {}, "payload": json.dumps({"Records": records})}
    s3.put_object(Bucket=site.source, Key="aws/lambda/batch", Body=json.dumps(document))
    os.environ |= {"SORTVIEW_FAILURES": site.source, "SORTVIEW_MAPPING": "uuid"}
    mapping = {"State": "Enabled", "LastProcessingResult": "OK"}
    site.invoke(records)
    with before_each_call(
        site, lambda operation, _: mapping if operation == "GetEventSourceMapping" else None
    ):
        self_repair.handler({"detail": {}}, lambda_context())
    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines() if '"_aws"' in line]
    return [
        (group["Namespace"], metric["Name"], {name: line[name] for name in names})
        for line in lines
        for group in line["_aws"]["CloudWatchMetrics"]
        for names in group["Dimensions"]
        for metric in group["Metrics"]
        if metric["Name"] in line
    ]


def test_the_functions_emit_every_metric_of_ours_that_an_alarm_watches(site, emitted):
    ours = [alarm for alarm in ALARMS.values() if not alarm["Namespace"].startswith("AWS/")]
    assert {json.dumps(alarm["Dimensions"]) for alarm in ours} == {
        json.dumps([{"Name": "Table", "Value": {"Ref": "ProjectionTable"}}])
    }
    watched = [(alarm["Namespace"], alarm["MetricName"], {"Table": site.table}) for alarm in ours]
    assert [each[1] for each in watched if each not in emitted] == []
