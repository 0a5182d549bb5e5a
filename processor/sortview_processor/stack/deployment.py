"""The custom resource's work: refuse a release that cannot be built, and start the machine that builds it."""

from collections.abc import Mapping
from typing import Any

from sortview.dynamo import aws
from sortview.errors import AwsError, UnknownProjectionError, suggest
from sortview_processor import runtime
from sortview_processor.builds import apply
from sortview_processor.stack.release import read_release

Event = Mapping[str, Any]

_MACHINE = "the build's state machine"


def deploy(event: Event) -> None:
    """Nothing is registered or stopped until the release is known to fit."""
    store = runtime.projection_store()
    apply.mark_stale(store)
    catalog = store.catalog()
    apply.rehearse(store, catalog, read_release(store)).check()
    held = sorted({generation.name for generation in catalog.generations})
    before, now = (
        runtime.names_in(event.get(properties, {}).get("Prune", ""))
        for properties in ("OldResourceProperties", "ResourceProperties")
    )
    if unknown := sorted(now.difference(before, held)):
        advice = suggest(unknown[0], held) if held else "leave it empty"
        raise UnknownProjectionError(
            f"Prune lists projections to remove, and none is {unknown[0]!r}; {advice}"
        )
    stop_builds(event)
    try:
        with aws.translated(_MACHINE):
            _machines().start_execution(stateMachineArn=_machine(event), name=event["RequestId"])
    except AwsError as error:
        if error.code != "ExecutionAlreadyExists":  # The request was delivered twice.
            raise


def stop_builds(event: Event) -> None:
    """Two executions would double the rate. Progress is in the table, so the next takes up their work."""
    machines = _machines()
    with aws.translated(_MACHINE):
        running = machines.list_executions(stateMachineArn=_machine(event), statusFilter="RUNNING")
        for execution in running["executions"]:
            if execution["name"] != event["RequestId"]:
                machines.stop_execution(executionArn=execution["executionArn"], cause="The stack changed.")


def is_rolling_back(event: Event) -> bool:
    """A rollback arrives as an ordinary Update; only the stack's status tells them apart."""
    with aws.translated("the stack"):
        found = aws.connect("cloudformation").describe_stacks(StackName=event["StackId"])
    return "ROLLBACK" in found["Stacks"][0]["StackStatus"]


def _machine(event: Event) -> str:
    return str(event["ResourceProperties"]["StateMachine"])


def _machines() -> Any:
    return aws.connect("stepfunctions")
