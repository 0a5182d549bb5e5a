"""The calls that sortview makes to DynamoDB. boto3's low-level client has them all."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol, Unpack

if TYPE_CHECKING:
    from types_boto3_dynamodb import type_defs as t


class Client(Protocol):
    def get_item(self, **request: Unpack[t.GetItemInputTypeDef]) -> t.GetItemOutputTypeDef: ...

    def batch_get_item(
        self, **request: Unpack[t.BatchGetItemInputTypeDef]
    ) -> t.BatchGetItemOutputTypeDef: ...

    def query(self, **request: Unpack[t.QueryInputTypeDef]) -> t.QueryOutputTypeDef: ...

    def scan(self, **request: Unpack[t.ScanInputTypeDef]) -> t.ScanOutputTypeDef: ...

    def put_item(self, **request: Unpack[t.PutItemInputTypeDef]) -> t.PutItemOutputTypeDef: ...

    def batch_write_item(
        self, **request: Unpack[t.BatchWriteItemInputTypeDef]
    ) -> t.BatchWriteItemOutputTypeDef: ...

    def transact_write_items(
        self, **request: Unpack[t.TransactWriteItemsInputTypeDef]
    ) -> t.TransactWriteItemsOutputTypeDef: ...

    def describe_table(self, *, TableName: str) -> t.DescribeTableOutputTypeDef: ...

    def create_table(self, **request: Unpack[t.CreateTableInputTypeDef]) -> t.CreateTableOutputTypeDef: ...

    def describe_time_to_live(self, *, TableName: str) -> t.DescribeTimeToLiveOutputTypeDef: ...

    def update_time_to_live(
        self, **request: Unpack[t.UpdateTimeToLiveInputTypeDef]
    ) -> t.UpdateTimeToLiveOutputTypeDef: ...
