"""The edge to boto3: clients with explicit settings, and the one place where its errors become ours."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, overload

import boto3
from botocore import exceptions
from botocore.config import Config

from sortview.dynamo import hooks
from sortview.dynamo.client import Client
from sortview.errors import AwsError

CONNECTIONS = 64

CONFIG = Config(
    retries={"mode": "standard", "total_max_attempts": 5},
    connect_timeout=3,
    read_timeout=20,
    max_pool_connections=CONNECTIONS,
    parameter_validation=False,  # It costs as much as serialising, and the service checks again.
    tcp_keepalive=True,
)
THROTTLED = {"ProvisionedThroughputExceededException", "RequestLimitExceeded", "ThrottlingException"}
_TRANSIENT = {
    *THROTTLED,
    "LimitExceededException",
    "TransactionConflictException",
    "TransactionInProgressException",
}
_BAD_CREDENTIALS = {"ExpiredTokenException", "InvalidSignatureException", "UnrecognizedClientException"}
DENIED = {"AccessDenied", "AccessDeniedException"}


@overload
def connect(service: Literal["dynamodb"] = "dynamodb") -> Client: ...
@overload
def connect(service: str) -> Any: ...
def connect(service: str = "dynamodb") -> Any:
    """A client on boto3's usual credentials, region and endpoint."""
    try:
        client = boto3.client(service, config=CONFIG)
    except exceptions.NoRegionError as error:
        raise AwsError("no AWS region is set; set AWS_DEFAULT_REGION, or choose an AWS_PROFILE") from error
    except (exceptions.BotoCoreError, ValueError) as error:
        raise AwsError(f"{error}; check your AWS settings") from error
    hooks.install(client)
    return client


def check_client(client: Any) -> None:
    """Refuse the look-alikes of a low-level client, which would fail far from the cause."""
    if hasattr(type(client), "__aenter__"):
        problem = "an asynchronous one; sortview.aio takes a plain client too"
    elif not (hasattr(client, "get_item") and hasattr(client, "batch_get_item")):
        problem = f"a {type(client).__name__}, not a DynamoDB client"
    elif hooks.converts_values(client):
        problem = "a resource's meta.client, which converts every value"
    else:
        return
    raise AwsError(f'the client given is {problem}; pass boto3.client("dynamodb"), or leave it out')


@contextmanager
def translated(subject: str) -> Iterator[None]:
    """Around a call. `subject` names what it acts on, for messages: "table Tickets"."""
    try:
        yield
    except exceptions.ClientError as error:
        raise _translate(error, subject) from error
    except (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.ChecksumError) as error:
        message = f"cannot reach {subject}: {error}; check the network and AWS_ENDPOINT_URL"
        raise AwsError(message, transient=True) from error
    except exceptions.BotoCoreError as error:
        raise AwsError(f"{error}; check your AWS credentials, or choose an AWS_PROFILE") from error


def _translate(error: Any, subject: str) -> AwsError:
    details = error.response.get("Error", {})
    code, said, operation = details.get("Code", ""), details.get("Message", ""), error.operation_name
    if code == "ResourceNotFoundException":
        return AwsError(f"{subject} does not exist; check the name, region and account", code)
    if code in DENIED:
        # IAM has no action for a transaction: it checks the writes inside.
        action = "PutItem, UpdateItem and DeleteItem" if operation == "TransactWriteItems" else operation
        return AwsError(f"permission denied on {subject}; allow {action} on it for this role ({said})", code)
    if code in _BAD_CREDENTIALS:
        return AwsError(f"AWS refused the credentials ({said}); renew them, or choose an AWS_PROFILE", code)
    if code in _TRANSIENT or error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0) >= 500:
        message = f"{operation} on {subject} kept failing with {code}; try again, or lower the rate"
        return AwsError(message, code, transient=True)
    return AwsError(f"{operation} on {subject} failed with {code}: {said}", code)
