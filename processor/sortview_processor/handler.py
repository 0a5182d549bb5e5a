"""The Lambda function behind the stream. `SORTVIEW_TABLE` names the projection table."""

import os
import time
from collections import Counter
from functools import cache
from math import inf
from typing import Any

from aws_lambda_powertools import Logger, Metrics
from aws_lambda_powertools.metrics import MetricUnit

from sortview.errors import RecordError, SortviewError
from sortview_processor.storage.dynamo import DynamoStore
from sortview_processor.stream.consumer import UNREADABLE, Report, consume

REPORTING_SECONDS = 2  # Kept back from the timeout, or a quarter of the time left if that is less.

logger = Logger(service=os.environ.get("POWERTOOLS_SERVICE_NAME", "sortview"))
metrics = Metrics(namespace="sortview")


@cache
def _store(table: str) -> DynamoStore:
    return DynamoStore(table)


def projection_store() -> DynamoStore:
    if not (table := os.environ.get("SORTVIEW_TABLE")):
        raise SortviewError("SORTVIEW_TABLE is not set; set it to the name of the projection table")
    return _store(table)


def handler(event: Any, context: Any) -> dict[str, list[dict[str, str]]]:
    """Needs ReportBatchItemFailures on its event source mapping, or Lambda ignores the reply."""
    batch = event.get("Records") if isinstance(event, dict) else event  # Pipes sends a bare array.
    if not isinstance(batch, list):
        raise RecordError("the event has no Records; trigger this function from a DynamoDB stream")
    store = projection_store()
    left = context.get_remaining_time_in_millis() / 1000 if context else inf
    report = consume(store, batch, time.monotonic() + left - min(REPORTING_SECONDS, left / 4))
    _publish(report, store.name, len(batch))
    if report.failure is None:
        return {"batchItemFailures": []}
    position, error = report.failure
    # Lambda checkpoints at the reported record, and knows it only by the very text that it sent.
    match batch[position]:
        case {"dynamodb": {"SequenceNumber": str(sequence)}} if sequence and not isinstance(
            error, RecordError
        ):
            logger.error("Batch not finished", extra={"resume_at": sequence, "cause": str(error)})
            return {"batchItemFailures": [{"itemIdentifier": sequence}]}
    raise error


def _publish(report: Report, table: str, records: int) -> None:
    plans = report.outcome.committed
    for each in plans:
        if each.effect == "rejected":
            fields = {"projection": each.job.generation.name, "entity": each.job.entity}
            logger.warning("Entity rejected", extra=fields | {"reason": each.placement.reason})
    for generation in report.unreadable:
        logger.error("Generation retired", extra={"projection": generation.name, "cause": UNREADABLE})
    if report.foreign:
        logger.error("Records of an unknown stream; run `sortview apply`", extra={"records": report.foreign})
    effects = Counter(each.effect for each in plans)
    counts = {
        "Records": records,
        "Moves": effects["moved"],
        "Stale": sum(each.stale for each in plans),
        "Rejected": effects["rejected"],
        "Conflicts": report.outcome.conflicts,
        "UnknownStream": report.foreign,
        "Failures": len(report.outcome.failed) + len(report.unreadable),
    }
    metrics.add_dimension("Table", table)
    for name, count in counts.items():
        metrics.add_metric(name, MetricUnit.Count, count)
    if report.oldest is not None:
        metrics.add_metric("Lag", MetricUnit.Seconds, max(time.time() - report.oldest, 0))
    metrics.flush_metrics()
