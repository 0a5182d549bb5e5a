"""Rule 20: the time by DynamoDB's `Date` header, since the stream dates its records by that clock."""

import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from functools import lru_cache
from typing import Any

_STEP_SECONDS = 60  # A reply can be this late. One that seems later still means that a clock has jumped.


class Clock:
    """Never behind the last reply, and, as a header is rounded down, never ahead of DynamoDB."""

    def __init__(self) -> None:
        self._offset: float | None = None  # From `time.monotonic`.

    def observe(self, reply: Mapping[str, Any]) -> None:
        if header := reply.get("ResponseMetadata", {}).get("HTTPHeaders", {}).get("date"):
            offset, known = read_date(header) - time.monotonic(), self._offset
            if known is None or not known - _STEP_SECONDS < offset <= known:
                self._offset = offset

    def now(self) -> float:
        """Before any reply, or with an engine that sends no date, it is the machine's time."""
        return time.time() if self._offset is None else time.monotonic() + self._offset


@lru_cache(maxsize=4)
def read_date(header: str) -> float:
    return parsedate_to_datetime(header).timestamp()
