"""What reading needs of storage. A DynamoDB table has it, and so has the fake."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol, TypeVar

from sortview.stored.catalog import Catalog, Source
from sortview.stored.stretch import Chunk, Query
from sortview.values import Item

T = TypeVar("T")

Fetch = Callable[[Query], Chunk]


class Storage(Protocol):
    def catalog(self) -> Catalog: ...

    def now(self) -> float: ...

    def query(self, query: Query) -> Chunk: ...

    def items(self, keys: Iterable[Item]) -> list[Item]:
        """The items under these distinct keys, in no order."""

    def source_items(self, source: Source, keys: Iterable[Item]) -> dict[str, Item]:
        """The source items that exist under these keys, by `key_id`."""

    def together(self, calls: Sequence[Callable[[], T]]) -> list[T]:
        """The result of each call. They may be made side by side."""


def read_all(fetch: Fetch, query: Query) -> Iterator[Item]:
    while True:
        chunk = fetch(query)
        yield from chunk.items
        if chunk.resume_after is None:
            return
        query = query._replace(after=chunk.resume_after)
