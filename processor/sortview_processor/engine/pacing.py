"""Rule 19: pacing each throttled listing by write units, as a cancelled transaction is still billed."""

import threading
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

FIRST_RATE = 500  # Write units a second: half of what a partition takes.
LEAST_RATE = 25
GAIN = 50  # Added to the rate each second.
FORGOTTEN_RATE = 4_000  # A listing that has got this far without a throttle is left alone again.
TRANSACTION_UNITS = 40  # Of one paced listing, so that a throttle wastes little.
PAUSE_SECONDS = 0.1
CREDIT_SECONDS = 0.25  # Idle time that may be made up for. A partition allows a second's burst.


@dataclass
class _Lane:
    base: float
    slowed_at: float
    free_at: float
    gain: float

    def rate(self, now: float) -> float:
        return self.base + self.gain * (now - self.slowed_at)


class Pacer:
    """One for each process, kept between invocations. Nothing is paced until it is throttled.

    `ceiling` holds all writes together to so many units a second.
    """

    def __init__(self, ceiling: float | None = None) -> None:
        self.landed = 0
        """Grows with each transaction that commits: a sign of progress."""
        self._lanes: dict[str, _Lane] = {}
        self._all = _Lane(ceiling, 0, time.monotonic(), gain=0) if ceiling else None
        self._lock = threading.Lock()

    def paced(self) -> set[str]:
        """The listings that are being paced, by the `pk` of their rows."""
        if not self._lanes:
            return set()
        with self._lock:
            now = time.monotonic()
            self._lanes = {pk: lane for pk, lane in self._lanes.items() if lane.rate(now) < FORGOTTEN_RATE}
            return set(self._lanes)

    def admit(self, load: Mapping[str, int], units: int, deadline: float) -> bool:
        """Wait for a transaction's turn. False if that comes too late."""
        while True:
            with self._lock:
                now = time.monotonic()
                lanes = [(self._lanes[pk], own) for pk, own in load.items() if pk in self._lanes]
                lanes += [(self._all, units)] if self._all else []
                if (turn := max([now, *(lane.free_at for lane, _ in lanes)])) >= deadline:
                    return False
                for lane, own in lanes:
                    lane.free_at = max(lane.free_at, turn - CREDIT_SECONDS) + own / lane.rate(now)
            if turn > now:
                time.sleep(turn - now)
            if all(
                lane.slowed_at <= now for lane, _ in lanes
            ):  # Otherwise its turn was given at the old rate.
                return True

    def throttled(self, listings: Iterable[str], sent_at: float) -> None:
        """Transactions that were in flight together halve the rate once."""
        with self._lock:
            now = time.monotonic()
            for pk in listings:
                if not (lane := self._lanes.get(pk)):
                    self._lanes[pk] = _Lane(FIRST_RATE, now, now + PAUSE_SECONDS, GAIN)
                elif sent_at > lane.slowed_at:
                    lane.base = max(lane.rate(now) / 2, LEAST_RATE)
                    lane.slowed_at, lane.free_at = now, now + PAUSE_SECONDS
