"""Creating a projection table, and refusing one that is somebody's data."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from sortview.dynamo.table import Table
from sortview.errors import AwsError, CatalogError
from sortview_processor.storage.scan import scan_pages

if TYPE_CHECKING:
    from types_boto3_dynamodb.type_defs import KeySchemaElementTypeDef, TableDescriptionTypeDef

CREATION_SECONDS = 300

_KEY_SCHEMA: list[KeySchemaElementTypeDef] = [
    {"AttributeName": "pk", "KeyType": "HASH"},
    {"AttributeName": "sk", "KeyType": "RANGE"},
]


def description(table: Table) -> TableDescriptionTypeDef:
    return table.send(lambda client: client.describe_table(TableName=table.name))["Table"]


def described(table: Table) -> TableDescriptionTypeDef | None:
    """None if DynamoDB does not know the table."""
    try:
        return description(table)
    except AwsError as error:
        if error.code != "ResourceNotFoundException":
            raise
        return None


def await_created(table: Table) -> TableDescriptionTypeDef:
    """Just after CreateTable, DescribeTable may not know the table yet."""
    deadline = time.monotonic() + CREATION_SECONDS
    while not (found := described(table)) or found["TableStatus"] == "CREATING":
        if time.monotonic() > deadline:
            raise AwsError(f"table {table.name} is not active after {CREATION_SECONDS} s; try again")
        time.sleep(1)
    return found


def create(table: Table) -> None:
    """Create the table if need be. An interrupted creation is finished by the next."""
    if not described(table):
        _create(table)
    # An existing table may be anyone's: TTL is turned on only while there is nothing for it to delete.
    if await_created(table)["KeySchema"] == _KEY_SCHEMA and _is_empty(table):
        ttl = table.send(lambda client: client.describe_time_to_live(TableName=table.name))
        if ttl["TimeToLiveDescription"]["TimeToLiveStatus"] == "DISABLED":
            table.send(
                lambda client: client.update_time_to_live(
                    TableName=table.name,
                    TimeToLiveSpecification={"Enabled": True, "AttributeName": "expires"},
                )
            )


def _create(table: Table) -> None:
    try:
        table.send(
            lambda client: client.create_table(
                TableName=table.name,
                KeySchema=_KEY_SCHEMA,
                AttributeDefinitions=[{"AttributeName": name, "AttributeType": "S"} for name in ("pk", "sk")],
                BillingMode="PAY_PER_REQUEST",
            )
        )
    except AwsError as error:
        if error.code != "ResourceInUseException":  # Another `apply` got there first.
            raise


def _is_empty(table: Table) -> bool:
    return not next(scan_pages(table, limit=1)).items


def check_ours(table: Table) -> None:
    """Refuse a table that holds items but no catalog."""
    # The catalog is asked for again, as the item found may be another `apply`'s new one.
    if not (table.catalog().revision or _is_empty(table) or table.catalog().revision):
        raise CatalogError(
            f"table {table.name} holds items that sortview did not write; name a new or empty table"
        )
