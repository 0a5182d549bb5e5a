"""What MiniStack ignores, asserted on the template as SAM transforms it."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from sortview.stored.catalog import WORKER_SECONDS
from sortview_processor.storage.scan import PARALLEL_SEGMENTS
from tests.deploy.project import ROOT, tool

TRANSFORM = """
import json, sys
from samtranslator.translator.transform import transform
from samtranslator.yaml_helper import yaml_parse

template = yaml_parse(sys.stdin.read())
template["Globals"]["Function"]["CodeUri"] = "s3://bucket/key"
json.dump(transform(template, {}, None), sys.stdout)
"""
STREAM = {"Fn::If": ["Sample", {"Fn::GetAtt": ["SampleTable", "StreamArn"]}, {"Ref": "SourceStreamArn"}]}


@pytest.fixture
def template():
    command = [tool("engine", "python"), "-c", TRANSFORM]
    return json.loads(subprocess.check_output(command, input=(ROOT / "template.yaml").read_bytes()))


def resources(template, kind):
    found = template["Resources"].items()
    return {name: each["Properties"] for name, each in found if each["Type"] == f"AWS::{kind}"}


def grants(template):
    """Every (holder, action, resource) that the stack allows."""
    policies = list(resources(template, "IAM::ManagedPolicy").items())
    for name, role in resources(template, "IAM::Role").items():
        assert all("Ref" in arn for arn in role.get("ManagedPolicyArns", ())), "none of AWS's broad policies"
        policies += [(name, policy) for policy in role["Policies"]]
    return [
        (name, action, statement["Resource"])
        for name, policy in policies
        for statement in policy["PolicyDocument"]["Statement"]
        for action in ([statement["Action"]] if isinstance(statement["Action"], str) else statement["Action"])
    ]


def test_sam_finds_nothing_to_object_to(project):
    assert "is a valid SAM Template" in project.sam("validate", "--lint")


def test_the_mapping_loses_no_record_and_retries_by_age(template):
    (mapping,) = resources(template, "Lambda::EventSourceMapping").values()
    assert mapping["EventSourceArn"] == STREAM
    assert mapping["StartingPosition"] == "TRIM_HORIZON"
    assert mapping["FunctionResponseTypes"] == ["ReportBatchItemFailures"]
    assert "FilterCriteria" not in mapping
    assert mapping["MaximumRetryAttempts"] == -1
    age = template["Parameters"][mapping["MaximumRecordAgeInSeconds"]["Ref"]]
    assert 0 < age["MinValue"] <= age["Default"] <= age["MaxValue"] < 24 * 3600
    assert mapping["DestinationConfig"]["OnFailure"]["Destination"] == {
        "Fn::GetAtt": ["FailureBucket", "Arn"]
    }


def test_the_stream_role_can_read_the_stream_and_save_a_failed_batch(template):
    own = {action: resource for name, action, resource in grants(template) if name == "StreamRole"}
    assert [own[f"dynamodb:{each}"] for each in ("DescribeStream", "GetRecords", "GetShardIterator")] == [
        STREAM
    ] * 3
    assert own["s3:ListBucket"] == {"Fn::GetAtt": ["FailureBucket", "Arn"]}
    assert own["s3:PutObject"] == {"Fn::Sub": "${FailureBucket.Arn}/*"}


def test_nothing_may_write_the_source_and_only_listing_streams_needs_a_wildcard(template):
    allowed = grants(template)
    assert [action for _, action, resource in allowed if resource == "*" or "*" in action] == [
        "dynamodb:ListStreams"
    ]
    on_source = {action for _, action, resource in allowed if "SourceStreamArn" in str(resource)}
    reads = ("BatchGetItem", "Scan", "DescribeTable", "DescribeStream", "GetRecords", "GetShardIterator")
    assert on_source == {f"dynamodb:{each}" for each in reads}
    for_readers = {action for name, action, _ in allowed if name == "ReaderPolicy"}
    assert for_readers == {"dynamodb:GetItem", "dynamodb:Query", "dynamodb:BatchGetItem"}


def test_failed_batches_are_private_encrypted_and_expire_as_logs_do(template):
    (bucket,) = resources(template, "S3::Bucket").values()
    assert list(bucket["PublicAccessBlockConfiguration"].values()) == [True] * 4
    assert bucket["BucketEncryption"]["ServerSideEncryptionConfiguration"]
    assert bucket["LifecycleConfiguration"]["Rules"] == [{"Status": "Enabled", "ExpirationInDays": 30}]
    assert resources(template, "Logs::LogGroup") == {"Logs": {"RetentionInDays": 30}}
    functions = resources(template, "Lambda::Function").values()
    assert [each["LoggingConfig"]["LogGroup"] for each in functions] == [{"Ref": "Logs"}] * 4


def test_every_alarm_reaches_the_topic_watches_a_real_metric_and_is_in_the_manual(template):
    alarms = resources(template, "CloudWatch::Alarm")
    watched = {alarm["MetricName"] for alarm in alarms.values()}
    assert {
        "IteratorAge",
        "Errors",
        "Rejected",
        "UnknownStream",
        "FailedBatches",
        "ExecutionsFailed",
    } <= watched
    source = "".join(map(Path.read_text, (ROOT / "processor").rglob("*.py")))
    manual = (ROOT / "docs/deploying.md").read_text()
    for name, alarm in alarms.items():
        assert alarm["AlarmActions"] == [{"Ref": "AlarmTopic"}]
        assert alarm["Namespace"] != "sortview" or f'"{alarm["MetricName"]}"' in source
        assert f"`{name.removesuffix('Alarm')}`" in manual


def test_the_template_keeps_the_bounds_that_the_code_relies_on(template):
    assert max(each["Timeout"] for each in resources(template, "Lambda::Function").values()) <= WORKER_SECONDS
    (machine,) = resources(template, "StepFunctions::StateMachine").values()
    assert re.findall(r'"MaxConcurrency\\": (\d+)', json.dumps(machine)) == [str(PARALLEL_SEGMENTS)]
