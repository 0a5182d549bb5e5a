"""The Lambda function behind the stream. `SORTVIEW_TABLE` names the projection table."""

import time
from collections import Counter
from math import inf
from typing import Any

from sortview.errors import RecordError
from sortview.stored.rows import Listed, rejection
from sortview_processor import runtime
from sortview_processor.engine.collector import collector_paused
from sortview_processor.stream.consumer import Consumed, consume

REPORTING_SECONDS = 2  # Kept back from the timeout, or a quarter of the time left if that is less.


@collector_paused()
def handler(event: Any, context: Any) -> dict[str, list[dict[str, str]]]:
    """Needs ReportBatchItemFailures on its event source mapping, or Lambda ignores the reply."""
    batch = event.get("Records") if isinstance(event, dict) else event  # Pipes sends a bare array.
    if not isinstance(batch, list):
        raise RecordError("the event has no Records; trigger this function from a DynamoDB stream")
    store = runtime.projection_store()
    left = context.get_remaining_time_in_millis() / 1000 if context else inf
    result = consume(store, batch, time.monotonic() + left - min(REPORTING_SECONDS, left / 4))
    _log(result)
    lag = None if result.oldest is None else max(store.now() - result.oldest, 0)
    runtime.publish(store.name, {"Records": len(batch)} | _counts(result), lag)
    if result.unfinished is None:
        return {"batchItemFailures": []}
    position, error = result.unfinished
    # Lambda checkpoints at the reported record, and knows it only by the very text that it sent.
    match batch[position]:
        case {"dynamodb": {"SequenceNumber": str(sequence)}} if sequence and not isinstance(
            error, RecordError
        ):
            runtime.logger.error("Batch not finished", extra={"resume_at": sequence, "cause": str(error)})
            return {"batchItemFailures": [{"itemIdentifier": sequence}]}
    raise error


def _log(result: Consumed) -> None:
    logger = runtime.logger
    for plan in result.outcome.committed:
        if plan.effect == "rejected":
            fields = {"projection": plan.job.generation.name, "entity": plan.job.entity}
            logger.warning("Entity rejected", extra=fields | {"reason": rejection(plan.placement)})
    for job in result.skipped:
        fields = {"projection": job.generation.name, "entity": job.entity}
        logger.error("Entity skipped; run `sortview verify --repair`", extra=fields)
    for generation in result.unreadable:
        logger.error(
            "Generation retired; its definition is newer than this code",
            extra={"projection": generation.name},
        )
    if result.foreign:
        logger.error("Records of an unknown stream; run `sortview apply`", extra={"records": result.foreign})
    if result.outcome.hot:
        logger.warning("Listing throttled", extra={"listings": sorted(result.outcome.hot)[:20]})


def _counts(result: Consumed) -> dict[str, int]:
    plans = result.outcome.committed
    effects = Counter(plan.effect for plan in plans)
    return {
        "Moves": effects["moved"],
        "Stale": sum(plan.stale for plan in plans),
        "Rejected": effects["rejected"],
        "Unreadable": sum(
            isinstance(plan.placement, Listed) and bool(plan.placement.unreadable) for plan in plans
        ),
        "Doubled": sum(plan.doubled for plan in plans),
        "Damaged": len(result.skipped),
        "Conflicts": result.outcome.conflicts,
        "Throttles": result.outcome.throttles,
        "UnknownStream": result.foreign,
        "Failures": len(result.outcome.failed) + len(result.unreadable),
    }
