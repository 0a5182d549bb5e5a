"""What is modelled: latency, billing, a partition's capacity, and contention between transactions."""

from math import ceil

import orjson

from sortview.values import item_size

PLAIN = (0.0075, 0.0001)  # Seconds a request, and an item.
TRANSACTION = (0.023, 0.00035)  # Seconds a request, and an action.
PARTITION_UNITS = 1_000  # Write units a second for each partition key, which may save up a second's worth.
PAGE_BYTES = 2**20
THROTTLED, CONFLICT = "ThrottlingError", "TransactionConflict"


def latency(kind, items):
    return kind[0] + kind[1] * items


def size_of(text):
    return item_size(orjson.loads(text))


def write_units(old, new):
    """Of a plain write. An item's JSON is never shorter than its billed size, so few need measuring."""
    return max([1, *(ceil(size_of(text) / 1024) for text in (old, new) if text and len(text) > 1024)])


def read_units(size, consistent):
    return max(ceil(size / 4096), 1) / (1 if consistent else 2)


class Capacity:
    def __init__(self):
        self._saved = {}

    def take(self, partition, units, now):
        """Whether the partition has the units to spare. If so, they are spent."""
        saved, then = self._saved.get(partition, (PARTITION_UNITS, now))
        saved = min(saved + max(now - then, 0) * PARTITION_UNITS, PARTITION_UNITS)
        enough = saved >= units
        self._saved[partition] = saved - units * enough, max(now, then)
        return enough


class Contention:
    """A transaction that commits holds its items from its arrival until its reply is due."""

    def __init__(self):
        self._held_until = {}

    def is_held(self, item, now):
        return self._held_until.get(item, now) > now

    def hold(self, items, until):
        self._held_until.update(dict.fromkeys(items, until))
