"""The hooks change how long a call takes, and nothing else."""

import json

import boto3
import pytest
from botocore.awsrequest import AWSResponse
from botocore.exceptions import ClientError

from sortview.dynamo import aws, hooks
from sortview_processor.storage.creation import create

PLAIN = {"n": {"N": "1.5"}, "é": {"L": [{"NULL": True}, {"M": {"s": {"SS": ['"B":']}}}, {"BOOL": False}]}}
BINARY = {"deep": {"M": {"b": {"B": b"\0\xff"}}}, "set": {"BS": [b"AAE="]}}


def converse(client, table, attributes):
    """The bodies that a client sends, and what it makes of the replies."""
    sent, heard = [], []
    client.meta.events.register("before-send", lambda request, **_: sent.append(json.loads(request.body)))
    key = {"pk": {"S": "p"}, "sk": {"S": "s"}}
    put = {"TableName": table, "Item": key | attributes}
    calls = [
        lambda: client.transact_write_items(TransactItems=[{"Put": put}]),
        lambda: client.transact_write_items(
            TransactItems=[{"Put": put | {"ConditionExpression": "attribute_not_exists(pk)"}}]
        ),
        lambda: client.batch_get_item(RequestItems={table: {"Keys": [key]}}),
        lambda: client.batch_get_item(RequestItems={table: {"Keys": [key, key]}}),
        lambda: client.query(
            TableName=table,
            KeyConditionExpression="pk = :p",
            ExpressionAttributeValues={":p": key["pk"]},
            Limit=1,
        ),
        lambda: client.scan(TableName=table),
        lambda: client.scan(TableName="absent"),
    ]
    for call in calls:
        try:
            reply = call()
        except ClientError as error:
            reply = error.response
        heard.append({name: value for name, value in reply.items() if name != "ResponseMetadata"})
    assert all(len(body.pop("ClientRequestToken")) == 36 for body in sent[:2])
    return sent, heard


@pytest.mark.parametrize("attributes", [PLAIN, BINARY], ids=["plain", "binary"])
def test_a_hooked_and_a_plain_client_send_and_return_the_same(site, attributes):
    create(site.store)
    sent, heard = converse(aws.connect(), site.table, attributes)
    assert (sent, heard) == converse(boto3.client("dynamodb", config=aws.CONFIG), site.table, attributes)
    assert ["Error" in reply for reply in heard] == [False, True, False, True, False, False, True]
    assert heard[5]["Items"][0].items() > attributes.items()


def test_botocores_own_retry_of_a_transaction_is_checked_first():
    class Body:
        def stream(self):
            yield b"{}"

    client, sent = aws.connect(), []

    def fail(request, **_):
        sent.append(request)
        return AWSResponse(request.url, 500, {}, Body())

    def check():
        if sent:
            raise TimeoutError

    client.meta.events.register("before-send", fail)
    with hooks.checking(check), pytest.raises(TimeoutError):
        client.transact_write_items(TransactItems=[{"Put": {"TableName": "t", "Item": {}}}])
    assert len(sent) == 1
