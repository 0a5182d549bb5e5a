"""The custom resource's work: refuse a release that cannot be built, and start the machine that builds it."""

import time
from collections.abc import Mapping
from typing import Any

from sortview.dynamo import aws
from sortview.errors import AwsError, UnknownProjectionError, suggest
from sortview_processor.builds import lifecycle
from sortview_processor.handler import projection_store
from sortview_processor.stack.release import pruned_names, read_release

Event = Mapping[str, Any]


def deploy(event: Event) -> None:
    """Nothing is written or stopped until the release is known to fit."""
    store = projection_store()
    release, catalog = read_release(store), store.catalog()
    lifecycle.register(catalog, release.definitions, release.source, time.time(), prune=True)
    held = sorted({generation.name for generation in catalog.generations})
    before, now = (
        pruned_names(event.get(properties, {}).get("Prune", ""))
        for properties in ("OldResourceProperties", "ResourceProperties")
    )
    if unknown := sorted(now.difference(before, held)):
        advice = suggest(unknown[0], held) if held else "leave it empty"
        raise UnknownProjectionError(
            f"Prune lists projections to remove, and none is {unknown[0]!r}; {advice}"
        )
    stop_builds(event)
    try:
        _call("start_execution", stateMachineArn=_machine(event), name=event["RequestId"])
    except AwsError as error:
        if error.code != "ExecutionAlreadyExists":  # The request was delivered twice.
            raise


def stop_builds(event: Event) -> None:
    """Two executions would double the rate. Progress is in the table, so the next takes up their work."""
    for execution in _call("list_executions", stateMachineArn=_machine(event), statusFilter="RUNNING")[
        "executions"
    ]:
        if execution["name"] != event["RequestId"]:
            _call("stop_execution", executionArn=execution["executionArn"], cause="The stack changed.")


def is_rolling_back(event: Event) -> bool:
    """A rollback arrives as an ordinary Update; only the stack's status tells them apart."""
    found = aws.call(
        aws.connect("cloudformation"), "describe_stacks", "the stack", StackName=event["StackId"]
    )
    return "ROLLBACK" in found["Stacks"][0]["StackStatus"]


def _machine(event: Event) -> str:
    return str(event["ResourceProperties"]["StateMachine"])


def _call(operation: str, **request: str) -> dict[str, Any]:
    return aws.call(aws.connect("stepfunctions"), operation, "the build's state machine", **request)
