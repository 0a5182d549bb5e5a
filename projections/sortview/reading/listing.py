"""Reading a listing from an application. docs/reading.md describes the arguments."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, Generic, TypeVar, overload

from boto3.dynamodb.types import Binary

from sortview.dynamo import aws
from sortview.dynamo.client import Client
from sortview.dynamo.table import Table
from sortview.reading import counting, paging
from sortview.reading.fresh import source_key
from sortview.reading.merge import Reading
from sortview.reading.reader import Reader
from sortview.reading.selection import Ask, any_of
from sortview.reading.storage import Storage
from sortview.values import SET_MEMBER, Item, Value

if TYPE_CHECKING:
    from pydantic import BaseModel

__all__ = ["Listing", "Page", "any_of", "open"]

T = TypeVar("T")
Model = TypeVar("Model", bound="BaseModel")
Key = Mapping[str, object]
Match = Mapping[str, object] | None

_FIRST_ITERATED = 32


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    """As boto3's resource gives them (numbers are Decimal, binary is Binary, sets are sets), or as models."""
    cursor: str | None
    """Pass it to the same query for the next page. None at the end of the listing."""
    previous: str | None = None
    """Pass it as the cursor for the page before. None on the first page."""


@overload
def open(
    table: str, projection: str, *, client: Client | None = None, stale_ok: bool = False
) -> Listing[dict[str, Any]]: ...
@overload
def open(
    table: str, projection: str, *, model: type[Model], client: Client | None = None, stale_ok: bool = False
) -> Listing[Model]: ...
def open(
    table: str,
    projection: str,
    *,
    model: type[BaseModel] | None = None,
    client: Client | None = None,
    stale_ok: bool = False,
) -> Listing[Any]:
    """Open a projection by name. `client` is a low-level one: `boto3.client("dynamodb")`.

    Raises UnknownProjectionError, or NotReadyError while its first build is running.
    """
    if client is not None:
        aws.check_client(client)
    return Listing(Table(table, client), projection, model, stale_ok)


class Listing(Generic[T]):
    """One projection. Keep it for the life of the process: it is thread-safe and follows rebuilds.

    Every method takes one value, or `any_of` several, for each partition field. `match` fixes leading sort
    fields. `start`, `end` and `prefix` bound the next one, inclusive, in the definition's order.
    """

    def __init__(self, storage: Storage, name: str, model: Any = None, stale_ok: bool = False) -> None:
        self._reader = Reader(storage, name, stale_ok)
        self._convert: Callable[[Item], Any] = (
            (lambda item: model.model_validate(_to_python(item, bytes))) if model else _to_python
        )

    def query(
        self,
        *partition: object,
        match: Match = None,
        start: object = None,
        end: object = None,
        prefix: str | None = None,
        reverse: bool = False,
        limit: int | None = None,
        cursor: str | None = None,
        offset: int = 0,
        keep: Callable[[T], object] | None = None,
        fresh: Iterable[Key] = (),
        consistent: bool = True,
    ) -> Page[T]:
        """One page, full unless the listing ends; with no `limit`, all of it."""
        ask, test = Ask(partition, match, start, end, prefix, reverse), self._test(keep)
        with self._reader.reading(
            ask, cursor=cursor, consistent=consistent, fresh=fresh, keep=test
        ) as reading:
            return self._page(reading, paging.page(reading, limit, cursor, offset))

    def iterate(
        self,
        *partition: object,
        match: Match = None,
        start: object = None,
        end: object = None,
        prefix: str | None = None,
        reverse: bool = False,
        keep: Callable[[T], object] | None = None,
        fresh: Iterable[Key] = (),
        consistent: bool = True,
    ) -> Iterator[T]:
        """Every item that `query` would give. A few are fetched at once, and the rest as they are needed."""
        ask, test = Ask(partition, match, start, end, prefix, reverse), self._test(keep)
        with self._reader.reading(ask, consistent=consistent, fresh=fresh, keep=test) as reading:
            rows = reading.rows(wanted=_FIRST_ITERATED)
            first = list(islice(rows, 1))
        return (self._convert(row.item) for row in chain(first, rows))

    def around(
        self,
        *partition: object,
        key: Key,
        count: int = 5,
        match: Match = None,
        start: object = None,
        end: object = None,
        prefix: str | None = None,
        reverse: bool = False,
        keep: Callable[[T], object] | None = None,
        consistent: bool = True,
    ) -> Page[T]:
        """The item under a source key, with `count` rows either side. Empty if it is not listed there."""
        ask = Ask(partition, match, start, end, prefix, reverse)
        with self._reader.reading(ask, consistent=consistent, keep=self._test(keep)) as reading:
            return self._page(
                reading, paging.around(reading, source_key(reading.selection.generation, key), count)
            )

    def position(
        self,
        *partition: object,
        key: Key,
        match: Match = None,
        start: object = None,
        end: object = None,
        prefix: str | None = None,
        reverse: bool = False,
        consistent: bool = True,
    ) -> int | None:
        """How many rows come before the item under a source key. None if it is not listed there."""
        ask = Ask(partition, match, start, end, prefix, reverse)
        with self._reader.reading(ask, consistent=consistent) as reading:
            return paging.position(reading, source_key(reading.selection.generation, key))

    def count(
        self,
        *partition: object,
        match: Match = None,
        start: object = None,
        end: object = None,
        prefix: str | None = None,
        consistent: bool = True,
    ) -> int:
        """How many items `query` would give. Without `count` in the definition, it reads them all."""
        with self._reader.reading(
            Ask(partition, match, start, end, prefix), consistent=consistent
        ) as reading:
            return counting.count(reading)

    def counts(
        self,
        *partition: object,
        match: Match = None,
        start: object = None,
        end: object = None,
        prefix: str | None = None,
        consistent: bool = True,
    ) -> dict[Any, int]:
        """The number of items for each value of the next sort field, in order. None stands for missing."""
        with self._reader.reading(
            Ask(partition, match, start, end, prefix), consistent=consistent
        ) as reading:
            counted: dict[Any, int] = {}
            for value, rows in counting.counts(reading):
                key = value and _python_value(value, Binary)
                counted[key] = counted.get(key, 0) + rows  # To Python, true and 1 are one key.
            return counted

    def sum(
        self,
        *partition: object,
        field: str,
        match: Match = None,
        start: object = None,
        end: object = None,
        prefix: str | None = None,
        consistent: bool = True,
    ) -> Decimal:
        """The sum of a field of the rows. True counts 1, and anything unreadable 0."""
        with self._reader.reading(
            Ask(partition, match, start, end, prefix), consistent=consistent
        ) as reading:
            return counting.total(reading, field)

    def wait_for(self, key: Key, timeout: float = 5) -> None:
        """Return once the rows show the source item under `key` as it is now or later, listed or not.

        Needs read access to the source. Raises WaitTimeoutError, or RejectedError if it cannot be listed.
        """
        self._reader.wait_for(key, timeout)

    def _test(self, keep: Callable[[T], object] | None) -> Callable[[Item], bool] | None:
        return (lambda item: bool(keep(self._convert(item)))) if keep else None

    def _page(self, reading: Reading, rows: paging.Rows) -> Page[T]:
        return Page([self._convert(row.item) for row in rows.found], *rows.cursors(reading))


def _to_python(item: Item, binary: Callable[[bytes], object] = Binary) -> dict[str, Any]:
    return {
        name: value["S"] if "S" in value else _python_value(value, binary) for name, value in item.items()
    }


def _python_value(value: Value, binary: Callable[[bytes], object]) -> Any:
    # boto3's own deserializer raises on legal numbers, such as 10^40 written out.
    ((kind, body),) = value.items()
    if kind == "N":
        return Decimal(body)
    if kind == "M":
        return _to_python(body, binary)
    if kind == "L":
        return [_python_value(element, binary) for element in body]
    if kind in SET_MEMBER:
        return {_python_value({SET_MEMBER[kind]: member}, binary) for member in body}
    if kind == "B":
        return binary(body)
    return None if kind == "NULL" else body
