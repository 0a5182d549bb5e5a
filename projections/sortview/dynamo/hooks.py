"""Event hooks on botocore: a short cut for the calls that carry items, and a last check before a write.

botocore walks every attribute value against the service model, which costs more than all that sortview
does with it. Values in wire form are JSON already, so these hooks hand them to orjson. Signing,
retries and errors stay botocore's, and a client without the hooks gives the same results, only slower.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import orjson

from sortview.values import to_json

_HELD = "sortview_held_parameters"
_BINARY = re.compile(rb'"BS?"\s*:')
_before_sending: ContextVar[Callable[[], None]] = ContextVar("before_sending", default=lambda: None)


def install(client: Any) -> None:
    """Hook a DynamoDB client. Other hooks on it still see whole parameters, and the whole body."""
    events = client.meta.events
    events.register_last("before-parameter-build.dynamodb", _hold_parameters)  # After the more specific.
    for operation in ("BatchGetItem", "TransactWriteItems"):
        events.register_first(f"before-call.dynamodb.{operation}", _write_body)
    for operation in ("BatchGetItem", "Query", "Scan"):
        events.register(f"before-parse.dynamodb.{operation}", _read_body)
    events.register_first("before-send.dynamodb.TransactWriteItems", _check)


@contextmanager
def checking(check: Callable[[], None]) -> Iterator[None]:
    """Run `check`, which may raise, before each attempt at a transaction: botocore's own retries too."""
    token = _before_sending.set(check)
    try:
        yield
    finally:
        _before_sending.reset(token)


def converts_values(client: Any) -> bool:
    """Whether boto3's resource has put its own hooks on a client. botocore has no public way to ask."""
    events = getattr(getattr(client, "meta", None), "events", None)
    return "dynamodb-attr-value-input" in getattr(
        getattr(events, "_emitter", None), "_unique_id_handlers", ()
    )


def _check(**_: object) -> None:
    _before_sending.get()()


def _hold_parameters(params: dict[str, Any], model: Any, context: dict[str, Any], **_: object) -> None:
    """Leave botocore only the table names that it chooses the endpoint by."""
    if model.name == "TransactWriteItems":
        context[_HELD] = params.copy()
        params["TransactItems"] = [
            {kind: {"TableName": action["TableName"]} for kind, action in first.items()}
            for first in params["TransactItems"][:1]
        ]
    elif model.name == "BatchGetItem":
        context[_HELD] = params.copy()
        params["RequestItems"] = {table: {} for table in params["RequestItems"]}


def _write_body(params: dict[str, Any], context: dict[str, Any], **_: object) -> None:
    # botocore's own body has the idempotency token that it made up.
    params["body"] = to_json(orjson.loads(params["body"]) | context.pop(_HELD))


def _read_body(response_dict: dict[str, Any], customized_response_dict: dict[str, Any], **_: object) -> None:
    # Errors, damaged replies and anything that may hold binary are left to botocore.
    if response_dict["status_code"] != 200 or _BINARY.search(response_dict["body"]):
        return
    try:
        reply = orjson.loads(response_dict["body"])
    except orjson.JSONDecodeError:
        return
    customized_response_dict.update({name: value for name, value in reply.items() if value is not None})
    response_dict["body"] = b"{}"
