"""Where a comparison runs: the clients, and the tables that it creates and deletes."""

import os
import secrets
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from sortview.dynamo import aws
from sortview.dynamo.table import Table
from sortview.errors import AwsError, SortviewError
from sortview_processor import emulator
from sortview_processor.compare.meter import INDEX_KEY, Meter
from sortview_processor.storage.dynamo import DynamoStore

INDEX = "GSI1"
WAIT_SECONDS = 180


class Shape(NamedTuple):
    key_names: tuple[str, ...]
    indexed: bool = False
    streamed: bool = False


class Place:
    """An endpoint, and a prefix that no other run has."""

    def __init__(self) -> None:
        self.client = aws.connect()
        self.streams = aws.connect("dynamodbstreams")
        self.prefix = f"sortview-compare-{secrets.token_hex(4)}-"

    def create(self, shapes: Mapping[str, Shape], created: list[str]) -> dict[str, Table]:
        """Metered tables, by their names without the prefix. `created` gains each full name."""
        # Bad credentials or a wrong endpoint show here, while there is nothing to clean up.
        DynamoStore(self.prefix + next(iter(shapes)), self.client).exists()
        tables = {}
        for name, shape in shapes.items():
            tables[name] = table = Table(self.prefix + name, Meter(self.client, shape.key_names))
            created.append(table.name)  # First: a call that is interrupted may still land.
            try:
                table.call("create_table", **_settings(shape))
            except AwsError as error:
                if not error.transient and error.code != "ResourceInUseException":
                    created.pop()
                raise
        deadline = time.monotonic() + WAIT_SECONDS
        for table in tables.values():
            while table.call("describe_table")["Table"]["TableStatus"] != "ACTIVE":
                if time.monotonic() > deadline:
                    raise AwsError(f"table {table.name} is not active after {WAIT_SECONDS} s; try again")
                time.sleep(1)
        return tables

    def delete(self, names: list[str]) -> None:
        """Delete all that can be, taking each from the list, so that an interrupted call can be repeated."""
        deadline = time.monotonic() + WAIT_SECONDS
        causes = []
        for name in names.copy():
            try:
                self._delete(name, deadline)
                names.remove(name)
            except AwsError as error:
                causes.append(error)
        if causes:
            raise SortviewError(
                f"these tables are left: {', '.join(names)}; "
                f"remove each with `aws dynamodb delete-table`. The cause: {causes[0]}"
            )

    def _delete(self, name: str, deadline: float) -> None:
        while True:
            try:
                Table(name, self.client).call("delete_table")
                return
            except AwsError as error:
                if error.code == "ResourceNotFoundException":
                    return
                # A table cannot be deleted while it is being created.
                if error.code != "ResourceInUseException" or time.monotonic() > deadline:
                    raise
            time.sleep(1)


@contextmanager
def local_place() -> Iterator[Place]:
    """A MiniStack of its own. The clients are made with none of the user's AWS settings in sight."""
    with emulator.ministack() as endpoint:
        users = dict(os.environ)
        try:
            _replace_environment(emulator.local_environment(endpoint))
            yield Place()
        finally:
            _replace_environment(users)


def _replace_environment(settings: dict[str, str]) -> None:
    os.environ.clear()
    os.environ.update(settings)


def _settings(shape: Shape) -> dict[str, object]:
    names = shape.key_names + (INDEX_KEY if shape.indexed else ())
    settings: dict[str, object] = {
        "KeySchema": _key_schema(shape.key_names),
        "AttributeDefinitions": [{"AttributeName": name, "AttributeType": "S"} for name in names],
        "BillingMode": "PAY_PER_REQUEST",
    }
    if shape.indexed:
        settings["GlobalSecondaryIndexes"] = [
            {"IndexName": INDEX, "KeySchema": _key_schema(INDEX_KEY), "Projection": {"ProjectionType": "ALL"}}
        ]
    if shape.streamed:
        settings["StreamSpecification"] = {"StreamEnabled": True, "StreamViewType": "NEW_AND_OLD_IMAGES"}
    return settings


def _key_schema(names: tuple[str, ...]) -> list[dict[str, str]]:
    kinds = zip(names, ("HASH", "RANGE"), strict=False)
    return [{"AttributeName": name, "KeyType": kind} for name, kind in kinds]
