"""`sam build && sam deploy` into MiniStack, with IAM enforced. Nothing else is run to fill a listing."""

import json

from sortview.dynamo import aws
from sortview_processor.storage.dynamo import DynamoStore
from tests.deploy.desk import shows, ticket
from tests.deploy.project import eventually
from tests.support import desk
from tests.support.command import sortview
from tests.support.events import record, wire


def generations(stack):
    return [each.state for each in DynamoStore(stack.outputs["ProjectionTable"]).catalog().generations]


def test_the_sample_stack_follows_changes_and_mends_a_failed_batch(project, client):
    project.build()
    # MiniStack neither encrypts nor warms a table, so this shows only that the stack deploys with them.
    key = aws.connect("kms").create_key()["KeyMetadata"]["Arn"]
    stack = project.deploy("sample", f"KmsKeyArn={key}", "WarmWriteUnits=8000")
    source, table = stack.outputs["SourceTable"], stack.outputs["ProjectionTable"]
    assert shows(stack)
    indexed = {"GSI1PK": "TEAM#7", "GSI1SK": "STATUS#open#TICKET#8842"}
    for item in (ticket(8842, priority=3) | indexed, ticket(1)):
        client.put_item(TableName=source, Item=wire(item))
    assert shows(stack, 8842, 1)
    assert client.scan(TableName=source, IndexName="GSI1")["Count"] == 1
    client.put_item(TableName=source, Item=wire(ticket(8842, "pending", 3)))
    assert shows(stack, 1, 8842)
    assert stack.builds() == ["SUCCEEDED"]
    status = sortview("status", "--table", table, "--json")
    assert status.code == 0, status.out
    assert {"ready", "current", "enabled"} <= {line["state"] for line in status.lines}

    # MiniStack never gives up on a batch, so take a ticket out and leave the document that Lambda would.
    for item in client.scan(TableName=table)["Items"]:
        if (item["pk"]["S"] + " " + item["sk"]["S"]).removesuffix(" ledger").endswith(":TICKET#1"):
            client.delete_item(TableName=table, Key={"pk": item["pk"], "sk": item["sk"]})
    assert shows(stack, 8842)
    stream = client.describe_table(TableName=source)["Table"]["LatestStreamArn"]
    payload = json.dumps({"Records": [record(1, None, ticket(1, "solved"), stream=stream)]})
    s3, bucket = aws.connect("s3"), stack.outputs["FailureBucket"]
    s3.put_object(Bucket=bucket, Key="aws/lambda/mapping/shard/1", Body=json.dumps({"payload": payload}))
    assert shows(stack, 1, 8842)
    assert eventually(lambda: not s3.list_objects_v2(Bucket=bucket).get("Contents"))


def test_an_existing_table_is_listed_then_redefined_and_a_definition_that_does_not_fit_rolls_back(
    project, site
):
    site.create_source().put(*(ticket(number, priority=number) for number in range(30)))
    attached = f"SourceStreamArn={site.stream}"
    project.build()
    stack = project.deploy("attached", attached)
    assert stack.outputs["SourceTable"] == site.source
    assert shows(stack, *range(29, -1, -1))
    site.put(ticket(29, "pending", 29))
    assert shows(stack, *range(28, -1, -1), 29)

    project.build(project.original.replace("descending = true", "descending = false"))
    project.deploy("attached", attached)
    assert shows(stack, *range(30))
    assert generations(stack) == ["retired", "ready"]

    project.build(desk.MOVED)
    stack = project.deploy("attached", attached, succeeds=False)
    assert stack.status == "UPDATE_ROLLBACK_COMPLETE"
    assert "is not a key attribute" in stack.reasons
    site.put(ticket(0, "closed"))
    assert shows(stack, *range(1, 30))
    assert generations(stack) == ["retired", "ready"]


def test_a_bad_definitions_file_fails_the_build(project):
    said = project.build(project.original.replace("partition", "partiton"), succeeds=False)
    assert "did you mean 'partition'?" in said
