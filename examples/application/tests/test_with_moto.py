"""Integration tests: the handler, reading what sortview made of the table's stream."""

import os

import app
import boto3
import pytest
from moto import mock_aws

from sortview_processor.testing import attach


@pytest.fixture
def table(monkeypatch):
    # moto does not intercept a client that is aimed at an endpoint of your own.
    for name in [name for name in os.environ if name.startswith(("AWS_ENDPOINT_URL", "AWS_PROFILE"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    monkeypatch.setenv("SORTVIEW_TABLE", "Listings")
    app.tasks.cache_clear()
    with mock_aws():
        yield boto3.resource("dynamodb").create_table(
            TableName="Tasks",
            BillingMode="PAY_PER_REQUEST",
            AttributeDefinitions=[{"AttributeName": "PK", "AttributeType": "S"}],
            KeySchema=[{"AttributeName": "PK", "KeyType": "HASH"}],
            StreamSpecification={"StreamEnabled": True, "StreamViewType": "NEW_AND_OLD_IMAGES"},
        )


def put(table, title, state, priority):
    table.put_item(Item={"PK": title, "title": title, "owner": "ana", "state": state, "priority": priority})


def test_the_handler_lists_existing_tasks_and_follows_changes(table, definitions):
    put(table, "call", "todo", 9)
    put(table, "write", "todo", 1)
    attached = attach("Tasks", "Listings", definitions)
    assert app.handler({"owner": "ana"}, None)["titles"] == ["call", "write"]

    put(table, "write", "doing", 1)
    attached.catch_up()
    assert app.handler({"owner": "ana"}, None)["titles"] == ["write", "call"]
