"""The application's table, those who write it, and the shards of its stream."""

from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

from tests.simulation.dynamo import SOURCE
from tests.simulation.oracle import DUE, FAR_OFF, LONG_AGO, STATUSES, TITLES, key_of, ticket_of
from tests.simulation.scheduler import EPOCH

TEAMS = ("red", "blue")
PRIORITIES = (900, 2800, 1, None)
ATTRIBUTES = ("team", "status", "priority", "members", "tasks", "subject", "due", "title", "ttl")


def wire(item):
    def typed(value):
        if isinstance(value, dict):
            return {"M": wire(value)}
        if isinstance(value, list):
            return {"SS": value}
        if isinstance(value, tuple):
            return {"L": list(map(typed, value))}
        return {"N": str(value)} if isinstance(value, int) else {"S": value}

    return {name: typed(value) for name, value in item.items()}


@dataclass
class Version:
    """One state of one key, and the record that tells of it."""

    key: tuple[str, str]
    index: int
    item: dict | None
    written: float = -inf
    record: dict | None = None
    acknowledged: float = inf
    _rows: dict = field(default_factory=dict)

    def rows(self, view):
        if view not in self._rows:
            self._rows[view] = view.rows(self.item)
        return self._rows[view]


class Style(NamedTuple):
    tickets: int
    moving: float  # The share of tickets that change by Delete+Put.
    stages: int
    members: int
    tasks: int
    busy: str  # The attribute that changes most, after `status`.
    images: str  # The StreamViewType.


@dataclass
class Shard:
    sequence: int
    parent: "Shard | None" = None
    children: list = field(default_factory=list)
    routes: dict = field(default_factory=dict)
    waiting: list = field(default_factory=list)  # Versions that Lambda is not finished with.
    polled: bool = False

    @property
    def drained(self):
        return not self.waiting and (not self.parent or self.parent.drained)


class Source:
    def __init__(self, scheduler, dynamo, style):
        self.scheduler = scheduler
        self.random = scheduler.random
        self.dynamo = dynamo
        self.seen = dynamo.seen
        self.table = dynamo.tables[SOURCE]
        self.style = style
        self.items = {}
        self.history = {}
        self.moving = [scheduler.chance(style.moving) for _ in range(style.tickets)]
        self.members = [f"m{number}" for number in range(style.members)]
        self.on_record = None  # Told of the shard.
        self.streams = 0
        self.stream = self._root = None

    def switch_stream(self, on):
        self.stream = None
        if on:
            self.streams += 1
            self.stream = f"arn:aws:dynamodb:us-east-1:123456789012:table/{SOURCE}/stream/{self.streams}"
            # Shards count independently, and some are about to gain a digit.
            starts = [10 ** self.random.randint(21, 39) - self.random.randrange(2000) for _ in range(3)]
            self._root = Shard(0, children=[Shard(start) for start in starts[: self.random.randint(1, 3)]])
        self.dynamo.stream = self.stream
        self.scheduler.note("stream", self.stream)

    def _shard(self, key):
        shard = self._root
        while shard.children:
            shard = shard.routes.setdefault(key, self.random.choice(shard.children))
        return shard

    def put(self, key, item):
        old = self.items.get(key)
        if old == item:  # DynamoDB makes no record of these.
            return
        self.items[key] = item
        if item is None:
            del self.items[key]
        before, image = self.table.get(key), item and wire(item)
        self.table.set(key, image)
        history = self.history.setdefault(key, [Version(key, 0, None)])
        history.append(version := Version(key, len(history), item, self.scheduler.now))
        self.scheduler.note("write", *key, f"v{version.index}", item)
        if not self.stream:
            return
        shard = self._shard(key)
        shard.sequence += self.random.randint(1, 500)
        body = {
            "Keys": wire({"PK": key[0], "SK": key[1]}),
            "SequenceNumber": str(shard.sequence),
            "ApproximateCreationDateTime": float(int(EPOCH + self.scheduler.now)),
            "StreamViewType": self.style.images,
        }
        if image and "NEW" in self.style.images:
            body["NewImage"] = image
        if before and "OLD" in self.style.images:
            body["OldImage"] = before
        name = "MODIFY" if old and item else "INSERT" if item else "REMOVE"
        version.record = {"eventName": name, "eventSourceARN": self.stream, "dynamodb": body}
        shard.waiting.append(version)
        self.on_record(shard)
        if self.scheduler.chance(0.08):
            self.seen["split"] += 1
            jumps = self.random.sample([0, 1000, 10**21], self.random.randint(1, 2))
            shard.children = [Shard(shard.sequence + jump, shard) for jump in jumps]

    def _value(self, attribute):
        if attribute == "tasks":  # Few owners and hours, so that rows share a partition, and some are alike.
            pick, count = self.random.choice, self.random.randint(0, self.style.tasks)
            return tuple({"owner": pick(self.members[:2]), "hours": pick([1, 2, 3])} for _ in range(count))
        if attribute != "members":
            choices = {"team": TEAMS, "status": STATUSES, "priority": PRIORITIES}
            choices |= {"due": list(DUE), "title": list(TITLES), "ttl": (None, LONG_AGO, FAR_OFF)}
            return self.random.choice(choices.get(attribute, "abc"))
        if self.scheduler.chance(0.06):
            return self.random.choice([None, {"a": "map"}])  # Not listed, and rejected.
        return [member for member in self.members if self.scheduler.chance(0.7)] or None

    def _changed(self, item, *attributes):
        item = item | {attribute: self._value(attribute) for attribute in attributes}
        return {name: value for name, value in item.items() if value is not None}

    def _key(self, ticket):
        moves = self.moving[ticket]
        desk = 1 - ticket % 2 if moves and self.scheduler.chance(0.25) else ticket % 2
        stage = self.random.randrange(self.style.stages) if moves else 0
        return {"PK": f"DESK#{desk}", "SK": f"STAGE#{stage}#TICKET#{ticket}"}

    def write(self, pause=True):
        """One write by the application. `note` is in no view, so changing it makes a record to drop."""
        ticket = self.random.randrange(self.style.tickets)
        keys = [key for key in self.items if ticket_of(key) == ticket]
        draw = self.random.random()
        if not keys or (draw < 0.04 and self.moving[ticket]):  # The second leaves it under two keys.
            item = self._changed(self._key(ticket), *ATTRIBUTES)
            self.put(key_of(item), item)
            return
        old = self.items[key := self.random.choice(keys)]
        if draw < 0.16:
            self.put(key, None)
        elif draw < 0.75 and self.moving[ticket]:
            self.seen["key move"] += 1
            new = self._changed(old, "status") | self._key(ticket)
            halves = list({key: None, key_of(new): new}.items())
            self.random.shuffle(halves)
            self.put(*halves[0])
            if pause and self.scheduler.chance(0.2):  # Otherwise the two are one transaction.
                self.scheduler.sleep(self.random.random())
            self.put(*halves[-1])
        else:
            attribute = self.random.choice([*ATTRIBUTES, "note", *["status", self.style.busy] * 3])
            self.put(key, self._changed(old, attribute))
            if self.scheduler.chance(0.2):
                self.seen["there and back"] += 1
                self.put(key, old)

    def delete_some(self):
        for key in list(self.items):
            if self.scheduler.chance(0.8):
                self.put(key, None)
