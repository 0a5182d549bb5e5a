"""What every workload has."""

import time
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property

from benchmarks.harness import require
from benchmarks.standin import STREAM

_START = datetime(2027, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Workload:
    """Items, each with a number `id`, and changes to them as (old, new) pairs.

    A kind of workload gives `toml()`, and for the oracle `order(row)` and `rows(item)`, which yields
    (projection, partition, row).
    """

    before: list[dict]
    changes: list[tuple[dict | None, dict | None]]
    key_names: tuple[str, ...] = ("PK",)

    def records(self, age=-600):
        """As Lambda delivers them, and by default dated after any build that the benchmark makes."""
        created = float(int(time.time()) - age)
        for number, (old, new) in enumerate(self.changes):
            images = {name: wire(item) for name, item in (("NewImage", new), ("OldImage", old)) if item}
            yield {
                "eventID": f"{number:032x}",
                "eventName": "MODIFY" if old and new else "INSERT" if new else "REMOVE",
                "eventVersion": "1.1",
                "eventSource": "aws:dynamodb",
                "awsRegion": "us-east-1",
                "dynamodb": {
                    "ApproximateCreationDateTime": created,
                    "Keys": wire({name: (new or old)[name] for name in self.key_names}),
                    **images,
                    "SequenceNumber": str(10**24 + number * 100),
                    "SizeBytes": 400,
                    "StreamViewType": "NEW_AND_OLD_IMAGES",
                },
                "eventSourceARN": STREAM,
            }

    @cached_property
    def after(self):
        """The items once every change is made, by `id`."""
        items = {item["id"]: item for item in self.before}
        for old, new in self.changes:
            if old:
                del items[old["id"]]
            if new:
                items[new["id"]] = new
        return items

    @cached_property
    def listings(self):
        """The oracle: the rows of each (projection, partition) once every change is made, in order."""
        listings = defaultdict(list)
        for item in self.after.values():
            for projection, partition, row in self.rows(item):
                listings[projection, partition].append(row)
        return {name: sorted(rows, key=self.order) for name, rows in listings.items()}

    def check(self, rows):
        """`rows` are (projection, partition, item), in listing order within each partition."""
        found, wanted = defaultdict(list), self.listings
        for projection, partition, item in rows:
            found[projection, partition].append(item)
        wrong = [name for name in found | wanted if not _shows(found[name], wanted.get(name, []))]
        require(not wrong, f"{len(wrong)} listings are wrong, among them {wrong[:1]}")


def _shows(items, rows):
    return len(items) == len(rows) and all(
        row.items() <= item.items() for item, row in zip(items, rows, strict=True)
    )


def showing(rows):
    """A check that some items are these rows, in this order."""
    return lambda items: require(rows and _shows(items, rows), "the page is not the listing's")


def moment(minutes):
    return f"{_START + timedelta(minutes=minutes):%Y-%m-%dT%H:%M:%SZ}"


def wire(item):
    return {name: _WIRED[type(value)](value) for name, value in item.items()}


_WIRED = {
    str: lambda text: {"S": text},
    int: lambda number: {"N": str(number)},
    bool: lambda truth: {"BOOL": truth},
    set: lambda texts: {"SS": sorted(texts)},
    list: lambda maps: {"L": [{"M": wire(each)} for each in maps]},
}


def unwire(item):
    return {name: int(value["N"]) if "N" in value else untagged(value) for name, value in item.items()}


def untagged(value):
    (body,) = value.values()
    return body
