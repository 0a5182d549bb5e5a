"""What `status` reads outside DynamoDB: Lambda's mappings, CloudWatch's figures and the failure bucket."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, NamedTuple

from botocore.parsers import ResponseParserError

from sortview.dynamo import aws
from sortview.errors import AwsError
from sortview_processor.recordings.event_files import FAILURE_PREFIX

STREAM_SECONDS = 24 * 3600
PERIOD_SECONDS = 60

Series = dict[float, float]
"""A metric's value in each minute that has one, by the minute's start."""


class Unseen(Exception):
    """Why something cannot be looked at. It makes a check unknown, never fine."""


class Consumer(NamedTuple):
    """An event source mapping on the stream."""

    function: str
    state: str
    last_result: str
    record_seconds: int  # How old a record can grow before the stream or the mapping discards it.
    reports_failures: bool
    filtered: bool
    destination: str
    doubt: str | None  # Why it is not certain that the function feeds this table.

    @property
    def running(self) -> bool:
        return self.state in ("Enabled", "Updating")


class Activity(NamedTuple):
    writes: Series  # Write units that the source consumed.
    invocations: Series
    throttles: Series  # Invocations that Lambda refused.
    ages: Series  # Seconds between a record's writing and its delivery, on the slowest shard.


def consumers(stream: str, table: str) -> list[Consumer]:
    """The stream's mappings, less those whose function is seen not to feed this table."""
    client, found = aws.connect("lambda"), []
    request = {"EventSourceArn": stream}
    while True:
        page = _ask(client.list_event_source_mappings, "lambda:ListEventSourceMappings", **request)
        for mapping in page.get("EventSourceMappings", ()):
            try:
                if _table_fed(client, mapping["FunctionArn"]) == table:
                    found.append(_consumer(mapping, None))
            except Unseen as why:
                found.append(_consumer(mapping, str(why)))
        if not page.get("NextMarker"):
            return found
        request["Marker"] = page["NextMarker"]


def _table_fed(client: Any, function: str) -> str:
    action = "lambda:GetFunctionConfiguration"
    environment = _ask(client.get_function_configuration, action, FunctionName=function).get("Environment")
    if "Error" in (environment := environment or {}):
        raise Unseen("needs kms:Decrypt on the function's environment")
    return str(environment.get("Variables", {}).get("SORTVIEW_TABLE", ""))


def _consumer(mapping: dict[str, Any], doubt: str | None) -> Consumer:
    age = mapping.get("MaximumRecordAgeInSeconds", -1)
    return Consumer(
        function=mapping["FunctionArn"].rpartition(":function:")[2].partition(":")[0],
        state=mapping["State"],
        last_result=mapping.get("LastProcessingResult", ""),
        record_seconds=min(age, STREAM_SECONDS) if age > 0 else STREAM_SECONDS,
        reports_failures="ReportBatchItemFailures" in mapping.get("FunctionResponseTypes", ()),
        filtered=bool(mapping.get("FilterCriteria", {}).get("Filters")),
        destination=mapping.get("DestinationConfig", {}).get("OnFailure", {}).get("Destination", ""),
        doubt=doubt,
    )


def activity(source: str, function: str, now: float) -> Activity:
    """As far back as the stream goes: a consumer that died hours ago must not pass for an idle one."""
    metrics = {
        "writes": ("AWS/DynamoDB", "ConsumedWriteCapacityUnits", "TableName", source, "Sum"),
        "invocations": ("AWS/Lambda", "Invocations", "FunctionName", function, "Sum"),
        "throttles": ("AWS/Lambda", "Throttles", "FunctionName", function, "Sum"),
        "ages": ("AWS/Lambda", "IteratorAge", "FunctionName", function, "Maximum"),
    }
    queries = [
        {
            "Id": label,
            "MetricStat": {
                "Metric": {"Namespace": space, "MetricName": name, "Dimensions": [{"Name": by, "Value": of}]},
                "Period": PERIOD_SECONDS,
                "Stat": statistic,
            },
        }
        for label, (space, name, by, of, statistic) in metrics.items()
    ]
    reply = _ask(
        aws.connect("cloudwatch").get_metric_data,
        "cloudwatch:GetMetricData",
        MetricDataQueries=queries,
        StartTime=datetime.fromtimestamp(now - STREAM_SECONDS, UTC),
        EndTime=datetime.fromtimestamp(now + PERIOD_SECONDS, UTC),
    )
    series: dict[str, Series] = {label: {} for label in metrics}
    for result in reply.get("MetricDataResults", ()):
        if result.get("StatusCode", "Complete") != "Complete":
            raise Unseen(f"CloudWatch answered {result['StatusCode']}")
        for moment, value in zip(result.get("Timestamps", ()), result.get("Values", ()), strict=True):
            series[result["Id"]][moment.timestamp()] = value
    ages = {minute: milliseconds / 1000 for minute, milliseconds in series["ages"].items()}
    return Activity(series["writes"], series["invocations"], series["throttles"], ages)


def failed_batches(destination: str) -> tuple[str, int, bool]:
    """Where the unmended batches are, how many, and whether there are more. Self-repair deletes the rest."""
    if not destination:
        raise Unseen("the mapping has no on-failure destination, so a discarded batch leaves no trace")
    if not (bucket := destination.partition(":s3:::")[2]):
        raise Unseen(f"they go to {destination}; look there, and run `sortview verify --repair` if any did")
    page = _ask(aws.connect("s3").list_objects_v2, "s3:ListBucket", Bucket=bucket, Prefix=FAILURE_PREFIX)
    return f"s3://{bucket}/{FAILURE_PREFIX}", len(page.get("Contents", ())), page.get("IsTruncated", False)


def unseen(error: AwsError, action: str) -> Unseen:
    return Unseen(f"needs {action}" if error.code in aws.DENIED else str(error))


def _ask(call: Callable[..., dict[str, Any]], action: str, /, **request: object) -> dict[str, Any]:
    service = action.partition(":")[0]
    try:
        with aws.translated(service):
            return call(**request)
    except AwsError as error:
        raise unseen(error, action) from error
    except ResponseParserError as error:
        raise Unseen(f"this endpoint does not serve {service}") from error
