"""What no emulator enforces, asserted on the template that `sortview package` writes."""

from pathlib import Path

import pytest

from sortview.stored.catalog import WORKER_SECONDS
from sortview_processor.packaging.targets import RUNTIMES, Target
from sortview_processor.packaging.template import described, parse, plain
from sortview_processor.storage.scan import PARALLEL_SEGMENTS

TARGET = Target("python3.12", "arm64")
STREAM = {"Ref": "SourceStreamArn"}
KEY = {"Ref": "KmsKeyArn"}
NOTHING = {"Ref": "AWS::NoValue"}


@pytest.fixture(scope="module")
def text():
    return plain(TARGET, b"code")


@pytest.fixture(scope="module")
def template(text):
    return parse(text)


def resources(template, kind):
    found = template["Resources"].items()
    return {name: each["Properties"] for name, each in found if each["Type"] == f"AWS::{kind}"}


def statements(template, role):
    """All that a role allows when the stack has a key, its managed policies included."""
    properties, managed = resources(template, "IAM::Role")[role], resources(template, "IAM::ManagedPolicy")
    attached = [managed[each["Ref"]] for each in properties.get("ManagedPolicyArns", ())]
    for policy in attached + properties.get("Policies", []):
        for statement in policy["PolicyDocument"]["Statement"]:
            yield if_keyed(statement, NOTHING) if "Fn::If" in statement else statement


def if_keyed(choice, otherwise):
    assert choice["Fn::If"][::2] == ["Keyed", otherwise]
    return choice["Fn::If"][1]


def actions(statement):
    return [statement["Action"]] if isinstance(statement["Action"], str) else statement["Action"]


def grants(template):
    """Every (role, action, resource) that the stack allows."""
    return [
        (role, action, statement["Resource"])
        for role in resources(template, "IAM::Role")
        for statement in statements(template, role)
        for action in actions(statement)
    ]


def test_it_is_plain_cloudformation_small_enough_to_send_inline(text, template):
    assert list(template) == [
        "AWSTemplateFormatVersion",
        "Description",
        "Parameters",
        "Conditions",
        "Resources",
        "Outputs",
    ]
    assert [word for word in ("Serverless", "Sample", "Aliaslive", "!", "&id") if word in text] == []
    assert len(text.encode()) < 51_200
    assert "Default" not in template["Parameters"]["SourceStreamArn"]


def test_every_function_runs_the_code_beside_it_on_the_chosen_target(template):
    functions = resources(template, "Lambda::Function").values()
    assert [(each["Code"], each["Runtime"], each["Architectures"]) for each in functions] == [
        ("code.zip", "python3.12", ["arm64"])
    ] * 5
    assert "Runtime" not in template["Parameters"]
    assert tuple(described()["Parameters"]["Runtime"]["AllowedValues"]) == RUNTIMES


def test_other_code_or_another_choice_of_what_to_build_runs_the_deployment_again(template):
    properties = template["Resources"]["Deployment"]["Properties"]
    assert parse(plain(TARGET, b"other"))["Resources"]["Deployment"]["Properties"] != properties
    assert [
        name for name in ("SourceStreamArn", "Prune", "Accept") if {"Ref": name} not in properties.values()
    ] == []


def test_the_deployment_waits_for_every_alarm_and_function(template):
    waits_for = template["Resources"]["Deployment"]["DependsOn"]
    assert {*resources(template, "CloudWatch::Alarm"), "QueryFunction"} <= set(waits_for)


@pytest.mark.parametrize(
    ("function", "variable", "parameter"),
    [
        ("DeployFunction", "SORTVIEW_ACCEPT", "Accept"),
        ("BuildFunction", "SORTVIEW_ACCEPT", "Accept"),
        ("BuildFunction", "SORTVIEW_BUILD_UNITS", "BuildUnits"),
        ("RepairFunction", "SORTVIEW_RATE", "BuildRate"),
        ("QueryFunction", "SORTVIEW_TABLE", "ProjectionTable"),
    ],
)
def test_each_setting_reaches_its_function(template, function, variable, parameter):
    variables = resources(template, "Lambda::Function")[function]["Environment"]["Variables"]
    assert variables[variable] == {"Ref": parameter}


def test_every_parameter_is_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs/deploying.md").read_text(encoding="utf-8")
    assert [name for name in described()["Parameters"] if f"| `{name}` |" not in manual] == []


def test_the_projection_table_keeps_what_an_update_would_replace_it_for(template):
    table = resources(template, "DynamoDB::Table")["ProjectionTable"]
    assert table.keys().isdisjoint({"TableName", "LocalSecondaryIndexes", "ImportSourceSpecification"})
    assert [tuple(each.values()) for each in table["KeySchema"]] == [("pk", "HASH"), ("sk", "RANGE")]
    assert [tuple(each.values()) for each in table["AttributeDefinitions"]] == [("pk", "S"), ("sk", "S")]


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


def test_failed_batches_are_private_encrypted_and_expire_as_logs_do(template):
    (bucket,) = resources(template, "S3::Bucket").values()
    assert list(bucket["PublicAccessBlockConfiguration"].values()) == [True] * 4
    assert bucket["BucketEncryption"]["ServerSideEncryptionConfiguration"]
    assert bucket["LifecycleConfiguration"]["Rules"] == [{"Status": "Enabled", "ExpirationInDays": 30}]
    assert resources(template, "Logs::LogGroup") == {"Logs": {"RetentionInDays": 30}}
    functions = resources(template, "Lambda::Function").values()
    assert [each["LoggingConfig"]["LogGroup"] for each in functions] == [{"Ref": "Logs"}] * 5


def test_the_query_function_can_only_read_and_has_no_url(template):
    function = resources(template, "Lambda::Function")["QueryFunction"]
    assert function["Role"] == {"Fn::GetAtt": ["QueryRole", "Arn"]}
    assert {action for role, action, _ in grants(template) if role == "QueryRole"} == {
        *(f"dynamodb:{each}" for each in ("GetItem", "Query", "BatchGetItem")),
        *("kms:Decrypt", "logs:CreateLogStream", "logs:PutLogEvents"),
    }
    assert resources(template, "Lambda::Url") == {}
    permitted = [each["FunctionName"] for each in resources(template, "Lambda::Permission").values()]
    assert permitted == [{"Ref": "RepairFunction"}] * 2


def test_a_key_encrypts_both_copies_of_the_items(template):
    table = resources(template, "DynamoDB::Table")["ProjectionTable"]
    assert if_keyed(table["SSESpecification"], NOTHING)["KMSMasterKeyId"] == KEY
    (bucket,) = resources(template, "S3::Bucket").values()
    (rule,) = bucket["BucketEncryption"]["ServerSideEncryptionConfiguration"]
    keyed = if_keyed(rule, {"ServerSideEncryptionByDefault": {"SSEAlgorithm": "AES256"}})
    assert keyed["ServerSideEncryptionByDefault"] == {"SSEAlgorithm": "aws:kms", "KMSMasterKeyID": KEY}


@pytest.mark.parametrize("role", ["StreamRole", "RepairRole", "BuildRole", "DeployRole", "QueryRole"])
def test_a_role_may_use_the_key_through_just_the_services_it_calls_and_for_just_our_data(template, role):
    allowed = list(statements(template, role))
    called = {action.partition(":")[0] for each in allowed for action in actions(each)} & {"dynamodb", "s3"}
    conditions = [each["Condition"] for each in allowed if each["Resource"] == KEY]
    assert {each["StringLike"]["kms:ViaService"].partition(".")[0] for each in conditions} == called
    tables = [{"Ref": "ProjectionTable"}, {"Fn::Select": [1, {"Fn::Split": ["/", STREAM]}]}]
    for each in conditions:
        assert each["StringEquals"] in (
            {"kms:EncryptionContext:aws:dynamodb:tableName": tables},
            {"kms:EncryptionContext:aws:s3:arn": {"Fn::GetAtt": ["FailureBucket", "Arn"]}},
        )


def test_the_template_keeps_the_bounds_that_the_code_relies_on(template):
    assert max(each["Timeout"] for each in resources(template, "Lambda::Function").values()) <= WORKER_SECONDS
    (machine,) = resources(template, "StepFunctions::StateMachine").values()
    assert machine["Definition"]["States"]["Segments"]["MaxConcurrency"] == PARALLEL_SEGMENTS
