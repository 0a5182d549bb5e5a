"""Support-desk data (made by us), its stream records, and an oracle that shares no code with the product."""

import random
import time
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from benchmarks.harness import require
from benchmarks.standin import STREAM
from sortview.definitions.model import parse_definitions

STATUSES = ["open", "pending", "solved"]
_START = datetime(2027, 1, 1, tzinfo=UTC)


class Workload(NamedTuple):
    """Each field of `partitions` is one projection, named after it. All list tickets in the same order."""

    before: list[dict]
    changes: list[tuple[dict | None, dict | None]]
    partitions: tuple[str, ...] = ("team",)
    include: tuple[str, ...] = ("id", "subject")
    key_names: tuple[str, ...] = ("PK",)

    def toml(self):
        moving = 'parse = { SK = "STATUS#{state}#TICKET#{ticket}" }\nidentity = ["ticket"]'
        return "".join(
            f"""[{field}]
            {moving if "SK" in self.key_names else ""}
            where = {{ status = {{ not = "closed" }} }}
            partition = "{field}"
            sort = [
              {{ by = "status", rank = {STATUSES} }},
              {{ by = "priority", descending = true }},
              {{ by = "due", as = "timestamp" }},
            ]
            include = {list(self.include)}
            """
            for field in self.partitions
        )

    def definitions(self):
        return parse_definitions(self.toml())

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

    def after(self):
        items = {item["id"]: item for item in self.before}
        for old, new in self.changes:
            if old:
                del items[old["id"]]
            if new:
                items[new["id"]] = new
        return list(items.values())

    def check(self, rows):
        """`rows` are (projection, partition, item), in listing order within each partition."""
        shown = ("status", "priority", "due", *self.include)
        found, wanted = defaultdict(list), defaultdict(list)
        for projection, partition, item in rows:
            found[projection, partition].append([item.get(name) for name in shown])
        ordered = sorted(
            self.after(), key=lambda item: (STATUSES.index(item["status"]), -item["priority"], item["due"])
        )
        for item in ordered:
            for field in self.partitions:
                for partition in members(item[field]):
                    wanted[field, partition].append([item[name] for name in shown])
        wrong = [listing for listing in found | wanted if found[listing] != wanted[listing]]
        require(not wrong, f"{len(wrong)} listings are wrong, among them {wrong[:1]}")


def members(value):
    return [value] if isinstance(value, str) else value


def wire(item):
    kinds = {str: lambda text: {"S": text}, int: lambda n: {"N": str(n)}, set: lambda s: {"SS": sorted(s)}}
    return {name: kinds[type(value)](value) for name, value in item.items()}


def unwire(item):
    return {name: int(value["N"]) if "N" in value else value.get("S") for name, value in item.items()}


def ticket(number, **more):
    return {
        "PK": f"TICKET#{number}",
        "id": number,
        "team": f"team{number % 50}",
        "agent": f"agent{number % 200}",
        "customer": f"customer{number % 700}",
        "product": f"product{number % 30}",
        "region": f"region{number % 20}",
        "status": STATUSES[number % 3],
        "priority": number * 7 % 5,
        "due": f"{_START + timedelta(minutes=number):%Y-%m-%dT%H:%M:%SZ}",
        "subject": f"Printer {number} jams on the second page",
        **more,
    }


def advanced(item):
    return item | {"status": STATUSES[(STATUSES.index(item["status"]) + 1) % 3]}


def status_changes(count, items=None, **more):
    """Each of the first changes is to another item; once all have changed, the rest fall at random."""
    before = [ticket(number, **more) for number in range(items or count)]
    now, changes, chance = list(before), [], random.Random(8)
    for number in range(count):
        index = number if number < len(now) else chance.randrange(len(now))
        changes.append((now[index], advanced(now[index])))
        now[index] = changes[-1][1]
    return Workload(before, changes)


def key_moves(count):
    def keyed(item):
        return item | {"PK": item["team"], "SK": f"STATUS#{item['status']}#TICKET#{item['id']}"}

    before = [keyed(ticket(number)) for number in range(count)]
    changes = [half for item in before for half in ((item, None), (None, keyed(advanced(item))))]
    return Workload(before, changes, key_names=("PK", "SK"))


def fan_out(count, rows):
    watchers = {f"user{number}" for number in range(rows)}
    return status_changes(count, watchers=watchers)._replace(partitions=("watchers",))


def large_items(count, copied):
    workload = status_changes(count, body="x" * 10_000)
    return workload._replace(include=(*workload.include, "body")) if copied else workload


def five_projections(count):
    return status_changes(count)._replace(partitions=("team", "agent", "customer", "product", "region"))
