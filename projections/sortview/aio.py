"""The reader for asyncio: the same methods, awaited. Each call runs in one of the event loop's threads.

tickets = await sortview.aio.open("Projections", "tickets_by_status")
page = await tickets.query("TEAM#7", limit=50)
"""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from functools import wraps
from itertools import islice
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar, overload

from sortview.dynamo.client import Client
from sortview.reading import listing
from sortview.reading.listing import Model

if TYPE_CHECKING:
    from pydantic import BaseModel

P = ParamSpec("P")
T = TypeVar("T")

_ITEMS_A_TURN = 32


class Listing(Generic[T]):
    """Around any listing: `sortview.aio.Listing(fake.open(name))` serves a test."""

    def __init__(self, blocking: listing.Listing[T]) -> None:
        self.query = _awaited(blocking.query)
        self.around = _awaited(blocking.around)
        self.position = _awaited(blocking.position)
        self.count = _awaited(blocking.count)
        self.counts = _awaited(blocking.counts)
        self.sum = _awaited(blocking.sum)
        self.wait_for = _awaited(blocking.wait_for)
        self.iterate = _iterated(blocking.iterate)


@overload
async def open(
    table: str, projection: str, *, client: Client | None = None, stale_ok: bool = False
) -> Listing[dict[str, Any]]: ...
@overload
async def open(
    table: str, projection: str, *, model: type[Model], client: Client | None = None, stale_ok: bool = False
) -> Listing[Model]: ...
async def open(
    table: str,
    projection: str,
    *,
    model: type[BaseModel] | None = None,
    client: Client | None = None,
    stale_ok: bool = False,
) -> Listing[Any]:
    """As `sortview.open`. `client` is a plain boto3 one here too."""
    opening: Callable[..., listing.Listing[Any]] = listing.open
    return Listing(
        await asyncio.to_thread(opening, table, projection, model=model, client=client, stale_ok=stale_ok)
    )


def _awaited(call: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    @wraps(call)
    async def run(*given: P.args, **named: P.kwargs) -> T:
        return await asyncio.to_thread(call, *given, **named)

    return run


def _iterated(call: Callable[P, Iterator[T]]) -> Callable[P, AsyncIterator[T]]:
    @wraps(call)
    async def run(*given: P.args, **named: P.kwargs) -> AsyncIterator[T]:
        items = await asyncio.to_thread(call, *given, **named)
        while some := await asyncio.to_thread(lambda: list(islice(items, _ITEMS_A_TURN))):
            for item in some:
                yield item

    return run
