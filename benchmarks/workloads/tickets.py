"""A support desk."""

import random
from dataclasses import dataclass, replace

from benchmarks.workloads.workload import Workload, moment

STATUSES = ["open", "pending", "solved"]
HOT = "hot"
_STATUS = f'{{ by = "status", rank = {STATUSES} }}'
_PRIORITY = '{ by = "priority", descending = true }'
_DUE = '{ by = "due", as = "timestamp" }'


@dataclass(frozen=True)
class Tickets(Workload):
    """Each field of `partitions` is one projection, named after it. All list tickets in the same order."""

    partitions: tuple[str, ...] = ("team",)
    include: tuple[str, ...] = ("id", "subject")
    more: str = ""  # Further lines of each definition.

    sort = (_STATUS, _PRIORITY, _DUE)

    def toml(self):
        return "".join(
            f"""[{field}]
            where = {{ status = {{ not = "closed" }} }}
            partition = "{field}"
            sort = [{", ".join(self.sort)}]
            include = {list(self.include)}
            {self.more}
            """
            for field in self.partitions
        )

    def order(self, row):
        return STATUSES.index(row["status"]), -row["priority"], row["due"]

    def rows(self, item):
        row = {name: item[name] for name in ("status", "priority", "due", *self.include)}
        return ((field, partition, row) for field in self.partitions for partition in members(item[field]))

    def counted(self):
        return replace(self, more='count = "status"')

    def sharded(self, shards):
        return replace(self, more=f"shards = {shards}")


class FiveSorts(Tickets):
    """Sorted by a rank, a boolean, a number, caseless text and a timestamp."""

    sort = (_STATUS, '"escalated"', _PRIORITY, '{ by = "product", as = "caseless" }', _DUE)

    def order(self, row):
        status, priority, due = super().order(row)
        return status, row["escalated"], priority, row["product"].lower(), due


def members(value):
    return [value] if isinstance(value, str) else value


def ticket(number):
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
        "due": moment(number),
        "subject": f"Printer {number} jams on the second page",
    }


def advanced(item):
    return item | {"status": STATUSES[(STATUSES.index(item["status"]) + 1) % 3]}


def tickets(count, more=lambda number: {}):
    """No changes. `more` gives each ticket's further attributes."""
    return Tickets([ticket(number) | more(number) for number in range(count)], [])


def _changing(workload, numbers):
    now, changes = list(workload.before), []
    for number in numbers:
        changes.append((now[number], advanced(now[number])))
        now[number] = changes[-1][1]
    return replace(workload, changes=changes)


def status_changes(count, items=None, more=lambda number: {}):
    """Each of the first changes is to another item; once all have changed, the rest fall at random."""
    items, chance = items or count, random.Random(8)
    numbers = [number if number < items else chance.randrange(items) for number in range(count)]
    return _changing(tickets(items, more), numbers)


def crowded(items, rounds, fifths):
    """So many fifths of the tickets are in the listing HOT. Each round moves every ticket once."""
    workload = tickets(items, lambda number: {"team": HOT} if number % 5 < fifths else {})
    return _changing(workload, [*range(items)] * rounds)


def key_moves(count):
    def keyed(item):
        return item | {"PK": item["team"], "SK": f"STATUS#{item['status']}#TICKET#{item['id']}"}

    before = [keyed(ticket(number)) for number in range(count)]
    changes = [half for item in before for half in ((item, None), (None, keyed(advanced(item))))]
    moving = 'parse = { SK = "STATUS#{state}#TICKET#{ticket}" }\nidentity = ["ticket"]'
    return Tickets(before, changes, key_names=("PK", "SK"), more=moving)


def fan_out(count, rows):
    watchers = {f"user{number}" for number in range(rows)}
    return replace(status_changes(count, more=lambda _: {"watchers": watchers}), partitions=("watchers",))


def large_items(count, copied, **more):
    workload = status_changes(count, more=lambda _: {"body": "x" * 10_000, **more})
    return replace(workload, include=(*workload.include, "body")) if copied else workload


def five_projections(count):
    return replace(status_changes(count), partitions=("team", "agent", "customer", "product", "region"))


def five_sorts(count, items):
    def more(number):
        return {"escalated": number % 7 == 0, "product": f"{'pP'[number % 11 % 2]}roduct{number % 30}"}

    workload = status_changes(count, items, more)
    return FiveSorts(workload.before, workload.changes, include=(*workload.include, "escalated", "product"))
