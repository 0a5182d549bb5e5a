"""Rule 14: which stripe of a tally to write, as overlapping transactions on one item cancel each other."""

import random
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from sortview.stored.tally import STRIPES

WIDTH = 4
"""How many of a worker's transactions may be on one tally at once. Readers pay for every stripe in use."""

_WAIT_SECONDS = 0.003

Tally = tuple[str, str]
"""A `pk` and a band."""


class Stripes:
    def __init__(self) -> None:
        self._home = 0
        self._choice = 2  # It doubles with each conflict, so that few workers use few stripes.
        self._busy: set[tuple[Tally, int]] = set()
        self._lock = threading.Lock()

    @contextmanager
    def taken(self, tallies: Collection[Tally], check: Callable[[], None]) -> Iterator[dict[Tally, int]]:
        """A stripe of each that no other transaction of this worker has. `check` may end the wait."""
        while (stripes := self._take(tallies)) is None:
            check()
            time.sleep(_WAIT_SECONDS)
        try:
            yield stripes
        finally:
            with self._lock:
                self._busy -= stripes.items()

    def _take(self, tallies: Collection[Tally]) -> dict[Tally, int] | None:
        with self._lock:
            ours = [(self._home + step) % STRIPES for step in range(WIDTH)]
            stripes = {}
            for tally in tallies:
                if (free := next((each for each in ours if (tally, each) not in self._busy), None)) is None:
                    return None
                stripes[tally] = free
            self._busy.update(stripes.items())
            return stripes

    def conflicted(self) -> None:
        with self._lock:
            self._choice = min(2 * self._choice, STRIPES)
            self._home = (self._home + int(random.uniform(1, self._choice))) % self._choice
