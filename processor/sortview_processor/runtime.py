"""What every function of the stack has: its settings, its log, its metrics and the projection table."""

import json
import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Annotated

from aws_lambda_powertools import Logger, Metrics
from aws_lambda_powertools.metrics import MetricUnit
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from sortview.errors import SortviewError
from sortview_processor.storage.dynamo import DynamoStore


def names_in(parameter: str) -> set[str]:
    return {name.strip() for name in parameter.split(",")} - {""}


Names = Annotated[frozenset[str], BeforeValidator(names_in)]


class Settings(BaseModel):
    """From the environment, as the template sets it. Only `table` is every function's."""

    model_config = ConfigDict(
        frozen=True, defer_build=True, alias_generator=lambda name: f"SORTVIEW_{name.upper()}"
    )

    table: str = Field(min_length=1)
    stream: str | None = None
    failures: str | None = None  # The bucket.
    mapping: str | None = None
    # These list names because a stack remembers its parameters: a flag would stay on for every deploy.
    prune: Names = frozenset()
    accept: Names = frozenset()
    rate: float = Field(500, ge=0)
    build_units: float = Field(3_000, ge=0)
    code: Path = Field(Path(), alias="LAMBDA_TASK_ROOT")


def settings() -> Settings:
    try:
        return Settings.model_validate(dict(os.environ))
    except ValidationError as error:
        problem = error.errors()[0]
        (name,) = problem["loc"]
        if name == "SORTVIEW_TABLE":
            raise SortviewError(f"{name} is not set; set it to the name of the projection table") from None
        raise SortviewError(f"{name} cannot be used ({problem['msg']}); correct it") from None


def required(value: str | None, name: str) -> str:
    if not value:
        raise SortviewError(f"{name} is not set; deploy this function with sortview's template")
    return value


def _serialise(line: object) -> str:
    return json.dumps(
        line, default=str, separators=(",", ":")
    )  # In ASCII, so no key can hide or reorder text.


logger = Logger(service=os.environ.get("POWERTOOLS_SERVICE_NAME", "sortview"), json_serializer=_serialise)
metrics = Metrics(namespace="sortview")


def publish(table: str, counts: Mapping[str, float], lag: float | None = None) -> None:
    metrics.add_dimension("Table", table)
    for name, count in counts.items():
        metrics.add_metric(name, MetricUnit.Count, count)
    if lag is not None:
        metrics.add_metric("Lag", MetricUnit.Seconds, lag)
    metrics.flush_metrics()


def projection_store() -> DynamoStore:
    """One for the life of the process, so that its connections and its pacing outlast an invocation."""
    return _store(settings().table)


@cache
def _store(table: str) -> DynamoStore:
    return DynamoStore(table)
