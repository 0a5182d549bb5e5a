"""A stretch of keys under one partition key, and the Query that reads it."""

from typing import NamedTuple

from sortview.stored import keys
from sortview.values import Item

END = keys.MISSING + keys.AFTER
"""Above every sort key."""


class Stretch(NamedTuple):
    """Both ends are inclusive."""

    pk: str
    low: str = ""
    high: str = END

    @property
    def empty(self) -> bool:
        return self.low > self.high

    def holds(self, sk: str) -> bool:
        return self.low <= sk <= self.high

    def within(self, low: str = "", high: str = END) -> "Stretch":
        return Stretch(self.pk, max(self.low, low), min(self.high, high))


def under(pk: str, prefix: str) -> Stretch:
    """The keys whose leading parts are `prefix`, each followed by the separator."""
    return Stretch(pk, prefix, prefix[:-1] + keys.AFTER) if prefix else Stretch(pk)


class Query(NamedTuple):
    stretch: Stretch
    reverse: bool = False
    after: str | None = None
    limit: int | None = None
    consistent: bool = True
    keys_only: bool = False


class Chunk(NamedTuple):
    """One reply. It can be empty without being the last."""

    items: list[Item]
    resume_after: str | None
