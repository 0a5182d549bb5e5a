"""The edge to boto3: clients with explicit settings, and the one place where its errors become ours."""

from typing import Any

import boto3
from botocore import exceptions
from botocore.config import Config

from sortview.dynamo import hooks
from sortview.errors import AwsError

Client = Any
"""A low-level boto3 client."""

CONNECTIONS = 64

_CONFIG = Config(
    retries={"mode": "standard", "total_max_attempts": 5},
    connect_timeout=3,
    read_timeout=20,
    max_pool_connections=CONNECTIONS,
    parameter_validation=False,  # It costs as much as serialising, and the service checks again.
    tcp_keepalive=True,
)
_TRANSIENT = {
    "LimitExceededException",
    "ProvisionedThroughputExceededException",
    "RequestLimitExceeded",
    "ThrottlingException",
    "TransactionConflictException",
    "TransactionInProgressException",
}
_BAD_CREDENTIALS = {"ExpiredTokenException", "InvalidSignatureException", "UnrecognizedClientException"}
DENIED = {"AccessDenied", "AccessDeniedException"}


def connect(service: str = "dynamodb") -> Client:
    """A client on boto3's usual credentials, region and endpoint."""
    try:
        client = boto3.client(service, config=_CONFIG)
    except exceptions.NoRegionError as error:
        raise AwsError("no AWS region is set; set AWS_DEFAULT_REGION, or choose an AWS_PROFILE") from error
    except (exceptions.BotoCoreError, ValueError) as error:
        raise AwsError(f"{error}; check your AWS settings") from error
    hooks.shorten(client)
    return client


def call(client: Client, operation: str, subject: str, /, **request: object) -> dict[str, Any]:
    """Make one call. `subject` names what it acts on, for messages: "table Tickets"."""
    try:
        response: dict[str, Any] = getattr(client, operation)(**request)
    except exceptions.ClientError as error:
        raise _translate(error, subject) from error
    except (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.ChecksumError) as error:
        message = f"cannot reach {subject}: {error}; check the network and AWS_ENDPOINT_URL"
        raise AwsError(message, transient=True) from error
    except exceptions.BotoCoreError as error:
        raise AwsError(f"{error}; check your AWS credentials, or choose an AWS_PROFILE") from error
    return response


def _translate(error: Any, subject: str) -> AwsError:
    details = error.response.get("Error", {})
    code, said, operation = details.get("Code", ""), details.get("Message", ""), error.operation_name
    if code == "ResourceNotFoundException":
        return AwsError(f"{subject} does not exist; check the name, region and account", code)
    if code in DENIED:
        # IAM has no action for a transaction: it checks the writes inside.
        action = "PutItem and DeleteItem" if operation == "TransactWriteItems" else operation
        return AwsError(f"permission denied on {subject}; allow {action} on it for this role ({said})", code)
    if code in _BAD_CREDENTIALS:
        return AwsError(f"AWS refused the credentials ({said}); renew them, or choose an AWS_PROFILE", code)
    if code in _TRANSIENT or error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0) >= 500:
        message = f"{operation} on {subject} kept failing with {code}; try again, or lower the rate"
        return AwsError(message, code, transient=True)
    return AwsError(f"{operation} on {subject} failed with {code}: {said}", code)
