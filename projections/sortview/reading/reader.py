"""One projection as it is served, in wire form. The Python API, the command line and the stack share it."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from math import inf

from sortview.errors import CatalogError, CursorError, DefinitionError, StaleError, WaitTimeoutError
from sortview.reading import doubts
from sortview.reading.cursors import read_cursor
from sortview.reading.fresh import source_key, source_keys
from sortview.reading.merge import Reading
from sortview.reading.selection import Ask, select
from sortview.reading.storage import Storage
from sortview.reading.waiting import Watch
from sortview.stored.catalog import READER_CACHE_SECONDS, Catalog, Generation
from sortview.stored.stretch import Chunk, Query
from sortview.values import Item, spell_key


class Reader:
    def __init__(self, storage: Storage, name: str, stale_ok: bool = False) -> None:
        self._storage = storage
        self._name = name
        self._stale_ok = stale_ok
        self._cached = (-inf, Catalog())
        self._types: dict[int, doubts.KnownTypes] = {}  # By generation.
        self.generation()

    def generation(self, cursor: str | None = None) -> Generation:
        """The generation being served. A cursor from another means that the cache may be behind."""
        served = self._catalog().find(self._name, "ready")
        if (
            not served
            or served.stale
            or (cursor is not None and read_cursor(cursor).generation != served.number)
        ):
            served = self._catalog(reload=not (served and served.stale and self._stale_ok)).ready(self._name)
        if served.stale and not self._stale_ok:
            raise StaleError(
                f"the source's stream was switched off or replaced, so {self._name!r} gets no changes; "
                "turn it on and deploy or apply again, or open the listing with stale_ok=True"
            )
        if served.number not in self._types:
            try:
                self._types[served.number] = doubts.KnownTypes(len(served.layout.columns))
            except DefinitionError as error:
                raise CatalogError(f"a newer sortview defined {self._name!r}; upgrade this one") from error
        return served

    @contextmanager
    def reading(
        self,
        ask: Ask,
        *,
        cursor: str | None = None,
        consistent: bool = True,
        fresh: Iterable[Mapping[str, object]] = (),
        keep: Callable[[Item], bool] | None = None,
    ) -> Iterator[Reading]:
        """Read inside the block. On the way out, arguments that no row could answer raise QueryError."""
        generation = self.generation(cursor)
        selection, fetch = select(generation, ask), partial(self._fetch, generation)
        yield Reading(self._storage, fetch, selection, consistent, source_keys(generation, fresh), keep)
        doubts.settle(self._storage, fetch, selection, self._types[generation.number])

    def wait_for(self, given: Mapping[str, object], timeout: float) -> None:
        deadline, pause = time.monotonic() + timeout, 0.025
        watch = None
        while True:
            generation = self.generation()
            key = source_key(generation, given)
            if not watch or watch.generation.number != generation.number:
                watch = Watch(self._storage, generation, key)
            if watch.caught_up():
                return
            if (left := deadline - time.monotonic()) <= 0:
                raise WaitTimeoutError(
                    f"{self._name!r} did not catch up with {spell_key(key)} in {timeout:g} s; "
                    "`sortview status` shows whether the stream is being consumed"
                )
            time.sleep(min(pause, left))
            pause = min(pause * 2, 0.25)

    def _fetch(self, generation: Generation, query: Query) -> Chunk:
        chunk = self._storage.query(query)
        # Asked after each read: a long call may outlive its generation, whose rows are then swept away.
        generations, now = self._catalog().generations, self._storage.now()
        if not any(each.number == generation.number and each.maintained(now) for each in generations):
            raise CursorError(f"{self._name!r} was rebuilt during this read; start the read again")
        self._types[generation.number].learn(chunk.items)
        return chunk

    def _catalog(self, reload: bool = False) -> Catalog:
        # Wall time, since the monotonic clock stops while a machine is suspended.
        now = time.time()
        read_at, catalog = self._cached
        if reload or not 0 <= now - read_at < READER_CACHE_SECONDS:
            catalog = self._storage.catalog()
            self._cached = (now, catalog)
        return catalog
