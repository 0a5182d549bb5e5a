"""Where a comparison runs: the clients, and the tables that it creates and deletes."""

from __future__ import annotations

import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from sortview.dynamo import aws
from sortview.dynamo.table import Table
from sortview.errors import AwsError, SortviewError
from sortview_processor import emulator
from sortview_processor.compare.meter import INDEX_KEY, Meter
from sortview_processor.storage import creation

if TYPE_CHECKING:
    from types_boto3_dynamodb import DynamoDBClient
    from types_boto3_dynamodb.type_defs import CreateTableInputTypeDef, KeySchemaElementTypeDef

INDEX = "GSI1"


class Shape(NamedTuple):
    key_names: tuple[str, ...]
    indexed: bool = False
    streamed: bool = False


class Place:
    """An endpoint, and a prefix that no other run has."""

    def __init__(self, connect: Callable[[str], Any]) -> None:
        self.client: DynamoDBClient = connect("dynamodb")
        self.streams = connect("dynamodbstreams")
        self.meter = Meter(self.client)
        self.prefix = f"sortview-compare-{secrets.token_hex(4)}-"
        self.created: list[str] = []

    def create(self, shapes: Mapping[str, Shape]) -> None:
        # Bad credentials or a wrong endpoint show here, while there is nothing to clean up.
        creation.described(Table(self.prefix + next(iter(shapes)), self.client))
        for name, shape in shapes.items():
            self.created.append(table := self.prefix + name)  # First: an interrupted call may still land.
            try:
                with aws.translated(f"table {table}"):
                    self.client.create_table(**_request(table, shape))
            except AwsError as error:
                if not error.transient and error.code != "ResourceInUseException":
                    self.created.pop()
                raise
        for table in self.created:
            creation.await_created(Table(table, self.client))

    def delete(self) -> None:
        """Delete all that can be, taking each from the list, so that an interrupted call can be repeated."""
        deadline = time.monotonic() + creation.CREATION_SECONDS
        causes = []
        for name in self.created.copy():
            try:
                self._delete(name, deadline)
                self.created.remove(name)
            except AwsError as error:
                causes.append(error)
        if causes:
            raise SortviewError(
                f"these tables are left: {', '.join(self.created)}; "
                f"remove each with `aws dynamodb delete-table`. The cause: {causes[0]}"
            )

    def _delete(self, name: str, deadline: float) -> None:
        while True:
            try:
                with aws.translated(f"table {name}"):
                    self.client.delete_table(TableName=name)
                return
            except AwsError as error:
                if error.code == "ResourceNotFoundException":
                    return
                # A table cannot be deleted while it is being created.
                if error.code != "ResourceInUseException" or time.monotonic() > deadline:
                    raise
            time.sleep(1)


@contextmanager
def local() -> Iterator[Place]:
    """A MiniStack of its own, whose tables go with it."""
    with emulator.ministack() as endpoint:
        yield Place(partial(emulator.connect, endpoint))


@contextmanager
def on_aws(names: Iterable[str], tell: Callable[[str], None]) -> Iterator[Place]:
    """The user's account. The tables are named before they are created, and deleted on any way out."""
    place = Place(aws.connect)
    tell(f"Creating these on-demand tables at {place.client.meta.endpoint_url}, to delete afterwards:")
    for name in names:
        tell(f"  {place.prefix}{name}")
    try:
        yield place
    finally:
        if place.created:
            try:
                place.delete()
            except SystemExit:  # The signal came during the clean-up itself. No second one will.
                place.delete()
                raise
            tell("Deleted the tables.")


def _request(table: str, shape: Shape) -> CreateTableInputTypeDef:
    names = shape.key_names + (INDEX_KEY if shape.indexed else ())
    request: CreateTableInputTypeDef = {
        "TableName": table,
        "KeySchema": _key_schema(*shape.key_names),
        "AttributeDefinitions": [{"AttributeName": name, "AttributeType": "S"} for name in names],
        "BillingMode": "PAY_PER_REQUEST",
    }
    if shape.indexed:
        request["GlobalSecondaryIndexes"] = [
            {
                "IndexName": INDEX,
                "KeySchema": _key_schema(*INDEX_KEY),
                "Projection": {"ProjectionType": "ALL"},
            }
        ]
    if shape.streamed:
        request["StreamSpecification"] = {"StreamEnabled": True, "StreamViewType": "NEW_AND_OLD_IMAGES"}
    return request


def _key_schema(*names: str) -> list[KeySchemaElementTypeDef]:
    return [{"AttributeName": name, "KeyType": "RANGE" if at else "HASH"} for at, name in enumerate(names)]
