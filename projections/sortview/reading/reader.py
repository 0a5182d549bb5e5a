"""Reading a listing from an application."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice
from math import inf
from typing import Any

from boto3.dynamodb.types import Binary

from sortview.dynamo import aws
from sortview.dynamo.table import Table
from sortview.errors import CatalogError, CursorError, QueryError, RejectedError, WaitTimeoutError
from sortview.reading.selection import Selection, read_cursor, select
from sortview.stored.catalog import READER_CACHE_SECONDS, Catalog, Generation
from sortview.stored.keys import key_id
from sortview.stored.rows import shown
from sortview.values import SET_MEMBER, Item, Value, from_python


@dataclass(frozen=True)
class Page:
    items: list[dict[str, Any]]
    """As boto3's resource gives them: numbers are Decimal, binary is Binary, sets are sets."""
    cursor: str | None
    """Pass it to the same query for the next page. None at the end of the listing."""


def open(table: str, projection: str, *, client: aws.Client | None = None) -> "Listing":
    """Open a projection by name. `client` is a low-level one: `boto3.client("dynamodb")`.

    Raises UnknownProjectionError, or NotReadyError while its first build is running.
    """
    return Listing(Table(table, client), projection)


class Listing:
    """One projection. Keep it for the life of the process: it is thread-safe and follows rebuilds."""

    def __init__(self, table: Table, name: str) -> None:
        self._table = table
        self._name = name
        self._cache = (-inf, Catalog())
        self.generation()

    def query(
        self,
        *partition: object,
        match: Mapping[str, object] | None = None,
        start: object = None,
        end: object = None,
        reverse: bool = False,
        limit: int | None = None,
        cursor: str | None = None,
        consistent: bool = True,
    ) -> Page:
        """One page, full unless the listing ends; with no `limit`, all of it.

        `match` fixes leading sort fields (None selects items that lack one). `start` and `end` bound the
        next field, inclusive, in the definition's order, and leave out items that lack it.
        """
        selection = select(self.generation(cursor), partition, match, start, end, reverse)
        items, following = self.page(selection, limit, cursor, consistent)
        return Page([_to_python(item) for item in items], following)

    def iterate(
        self,
        *partition: object,
        match: Mapping[str, object] | None = None,
        start: object = None,
        end: object = None,
        reverse: bool = False,
        consistent: bool = True,
    ) -> Iterator[dict[str, Any]]:
        """Every item that `query` would give, fetched as it is needed."""
        selection = select(self.generation(), partition, match, start, end, reverse)
        return (_to_python(item) for _, item in self.rows(selection, consistent=consistent))

    def count(
        self,
        *partition: object,
        match: Mapping[str, object] | None = None,
        start: object = None,
        end: object = None,
        consistent: bool = True,
    ) -> int:
        """How many items `query` would give. DynamoDB charges as much as for reading them."""
        return self.size(select(self.generation(), partition, match, start, end), consistent)

    def wait_for(self, key: Mapping[str, object], timeout: float = 5) -> None:
        """Return once the listing matches the source item under `key`, listed or not.

        Needs read access to the source. Raises WaitTimeoutError, or RejectedError if it cannot be listed.
        """
        deadline = time.monotonic() + timeout
        pause = 0.025
        while not self._matches(key):
            if (left := deadline - time.monotonic()) <= 0:
                raise WaitTimeoutError(
                    f"{self._name!r} did not catch up with {dict(key)} in {timeout:g} s; "
                    "`sortview status` shows whether the stream is being consumed"
                )
            time.sleep(min(pause, left))
            pause = min(pause * 2, 0.25)

    # What follows keeps attribute values in wire form. The command line shares it; applications need not.

    def generation(self, cursor: str | None = None) -> Generation:
        """The generation being served. A cursor from a newer one shows that the cached catalog is behind."""
        behind = cursor is not None and read_cursor(cursor)[0] != self._catalog().ready(self._name).number
        known = self._catalog(reload=behind)
        return (known if known.find(self._name, "ready") else self._catalog(reload=True)).ready(self._name)

    def page(
        self, selection: Selection, limit: int | None, cursor: str | None, consistent: bool = True
    ) -> tuple[list[Item], str | None]:
        if limit is not None and not (isinstance(limit, int) and 0 < limit < 2**31 - 1):
            raise QueryError(
                f"the limit is {limit!r}; give a whole number from 1, or none to read everything"
            )
        wanted = limit and limit + 1  # One more shows whether the listing goes on.
        rows = list(islice(self.rows(selection, cursor, wanted, consistent), wanted))
        more = len(rows) == wanted
        return [item for _, item in rows[:limit]], selection.cursor(rows[-2][0]) if more else None

    def size(self, selection: Selection, consistent: bool = True) -> int:
        # Keys rather than Select=COUNT, which would count twice a row that moves between pages.
        request = selection.request(consistent=consistent) | {"ProjectionExpression": "sk"}
        return sum(1 for _ in self._distinct(selection, request))

    def rows(
        self,
        selection: Selection,
        cursor: str | None = None,
        size: int | None = None,
        consistent: bool = True,
    ) -> Iterator[tuple[str, Item]]:
        after = "" if cursor is None else selection.resume(cursor)
        request = selection.request(after=after, consistent=consistent) | ({"Limit": size} if size else {})
        for row in self._distinct(selection, request):
            if "M" not in row.get("item", ()):
                raise CatalogError(
                    f"{self._name!r} holds a row that sortview did not write; run `sortview verify --repair`"
                )
            yield row["sk"]["S"], row["item"]["M"]

    def _distinct(self, selection: Selection, request: dict[str, Any]) -> Iterator[Item]:
        """A Query is read-committed, so it can meet a moving row twice."""
        entity_of_row = selection.generation.projection.entity_of_row
        seen = set()
        for page in self._table.pages("query", **request):
            self._check_maintained(selection.generation)
            for row in page["Items"]:
                if (entity := entity_of_row(row["sk"]["S"])) not in seen:
                    seen.add(entity)
                    yield row

    def _check_maintained(self, generation: Generation) -> None:
        """Asked after each read: a long call may outlive its generation, whose rows are then swept away."""
        now = time.time()
        if not any(
            each.number == generation.number and each.maintained(now) for each in self._catalog().generations
        ):
            raise CursorError(f"{self._name!r} was rebuilt during this read; start the read again")

    def _catalog(self, reload: bool = False) -> Catalog:
        # Wall time, since the monotonic clock stops while a machine is suspended.
        now = time.time()
        read_at, catalog = self._cache
        if reload or not 0 <= now - read_at < READER_CACHE_SECONDS:
            catalog = self._table.catalog()
            self._cache = (now, catalog)
        return catalog

    def _matches(self, given: Mapping[str, object]) -> bool:
        generation = self.generation()
        key = _source_key(generation, given)
        entity = generation.projection.entity(key, key_id(key))
        if entity is None:
            return True
        (entry,) = self._table.read([(generation, entity)])
        candidates = [key, *(slot.key for slot in entry.live.values())]
        images = self._table.fetch(generation, candidates)
        wanted = shown(
            (each, generation.projection.place(entity, each, images.get(key_id(each)))) for each in candidates
        )
        if wanted.rejected:
            raise RejectedError(f"{dict(given)} will not be listed in {self._name!r}: {wanted.reason}")
        return entry.rows == dict.fromkeys(wanted.partitions, wanted.stamp)


def _source_key(generation: Generation, given: Mapping[str, object]) -> Item:
    """The key of a source item, from its key attributes or from the whole item."""
    if not generation.source:
        raise QueryError("this is a scratch table with no source behind it; use one that `apply` manages")
    try:
        return {name: from_python(given[name]) for name in generation.key_names}
    except (KeyError, ValueError):
        names = " and ".join(generation.key_names)
        raise QueryError(
            f"that is not a key of table {generation.source}; give a value for {names}"
        ) from None


def _to_python(item: Item) -> dict[str, Any]:
    return {name: value["S"] if "S" in value else _python_value(value) for name, value in item.items()}


def _python_value(value: Value) -> Any:
    # boto3's own deserializer raises on legal numbers, such as 10^40 written out.
    ((kind, body),) = value.items()
    if kind == "N":
        return Decimal(body)
    if kind == "M":
        return _to_python(body)
    if kind == "L":
        return [_python_value(element) for element in body]
    if kind in SET_MEMBER:
        return {_python_value({SET_MEMBER[kind]: member}) for member in body}
    if kind == "B":
        return Binary(body)
    return None if kind == "NULL" else body
