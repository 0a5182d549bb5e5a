"""Pacing for the retries that botocore leaves to its caller: cancelled transactions and partial batches."""

import random
import time
from collections.abc import Iterator
from math import inf


def attempts(deadline: float = inf, limit: int = 16) -> Iterator[int]:
    """Yields at once, then after jittered, doubling pauses. `deadline` is on `time.monotonic`."""
    for attempt in range(limit):
        pause = random.uniform(0, min(0.01 * 2**attempt, 2)) if attempt else 0
        if time.monotonic() + pause >= deadline:
            return
        if pause:
            time.sleep(pause)
        yield attempt
