"""Each definition twice: as TOML for sortview, and as plain Python that shares no code with it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

REJECTED = "!!rejected"
STATUSES = ("open", "pending", "solved", "closed")
RANKED_STAGES = ("2", "0", "1")
LONG_AGO, FAR_OFF = 10**9, 4 * 10**9
DUE = {  # Each spelling, with its place in time and its month.
    "Thu, 31 Dec 2026 23:00:00 GMT": (0, "2026-12"),
    "2027-01-01T00:30:00+01:00[Europe/Oslo]": (1, "2026-12"),
    1798761600000000: (2, "2027-01"),
    "01/02/2027": (3, "2027-02"),
}
TITLES = {"Éclair": "eclair", "eclair": "eclair", "Banana": "banana", "z" * 900: "z" * 900}  # As folded.


def _itself(value):
    return value


class Field(NamedTuple):
    """A sort field."""

    name: str
    order: Callable = _itself
    label: Callable = _itself  # What `counts` files a value under.
    bounds: Callable = lambda value: True  # Whether a range may begin or end at a value.

    def place(self, row):
        return (0, self.order(row[self.name])) if self.name in row else (1,)

    def group(self, row):
        return self.label(row[self.name]) if self.name in row else None


class Listed(NamedTuple):
    entity: object
    ordinal: int
    partition: str
    row: dict


@dataclass(frozen=True, eq=False)
class View:
    name: str
    toml: str
    entries: Callable  # From an item to its (partition, computed fields) pairs. None if it is rejected.
    sort: tuple[Field, ...]
    include: tuple[str, ...] = ()
    bands: int | None = None  # How many leading sort fields its tallies tell apart. None if it has none.
    sum: str | None = None
    identity: bool = False
    expires: str | None = None
    successors: bool = False  # Rule 17 applies.
    busy: str = "status"  # An attribute whose changes matter to it.

    def __repr__(self):
        return f"view {VIEWS.index(self)} ({self.name})"

    def entity(self, key):
        return ticket_of(key) if self.identity else key

    def order(self, row, fixed=0):
        return [field.place(row) for field in self.sort[fixed:]]

    def band(self, row):
        return [field.group(row) for field in self.sort[: self.bands]]

    def rows(self, item):
        """The rows that one source item calls for in each partition."""
        if item is None:
            return {}
        key = {"PK": item["PK"], "SK": item["SK"]}
        if (entries := self.entries(item)) is None:
            return {REJECTED: [key]}
        if self.identity:
            _, key["stage"], _, key["ticket"] = item["SK"].split("#")
        copied, rows = [*(field.name for field in self.sort), *self.include], {}
        for partition, computed in entries:
            fields = item | computed
            row = key | {name: fields[name] for name in copied if name in fields}
            if row not in rows.setdefault(partition, []) or self.sum:
                rows[partition].append(row)
        return rows

    def listings(self, source):
        """Partition, then entity, then rows. Each partition shows an entity's greatest key that is in it."""
        listings = {}
        for key in sorted(source):
            for partition, rows in self.rows(source[key]).items():
                listings.setdefault(partition, {})[self.entity(key)] = rows
        return listings

    def merged(self, listings, partitions, fixed):
        """Several listings as one, in the order of the fields that a match leaves free."""
        every = [
            Listed(entity, ordinal, partition, row)
            for partition in partitions
            for entity, rows in listings.get(partition, {}).items()
            for ordinal, row in enumerate(rows)
            if row.get(self.expires) != LONG_AGO
        ]
        once = []
        for each in sorted(every, key=lambda each: (self.order(each.row, fixed), each[:3])):
            if not any((seen.entity, seen.ordinal, seen.row) == (*each[:2], each.row) for seen in once):
                once.append(each)
        return once


def key_of(item):
    return item["PK"], item["SK"]


def ticket_of(key):
    return int(key[1].rpartition("#")[2])


def stage_of(key):
    return key[1].split("#")[1]


def _team(item):
    return [(item["team"], {})]


def _members(item):
    members = item.get("members", ())
    return None if isinstance(members, dict) else [(member, {}) for member in members]


def _scored(item):
    score = item.get("priority", 0) - (1000 if item["status"] == "solved" else 0)
    listed = item["status"] != "closed" and (score < 2000 or item["subject"] in ("a", "b"))
    return [(item["team"], {"score": score, "waiting": item["status"] == "pending"})] * listed


def _tasks(item):
    return [(task["owner"], {"hours": task["hours"]}) for task in item.get("tasks", ())]


def _ranked(name, rank):
    return Field(
        name, lambda value: (0, rank.index(value)) if value in rank else (1, value), bounds=rank.__contains__
    )


_STATUS = Field("status")
_PRIORITY = Field("priority", lambda value: -value)
_BY_TICKET = 'parse = { SK = "STAGE#{stage}#TICKET#{ticket}" }\nidentity = ["ticket"]\n'
_BY_TASK = 'each = { task = "tasks" }\nlet = { hours = "task.hours" }\npartition = "task.owner"\n'

# Views of one name are what a redefinition switches between.
VIEWS = [
    View(
        "board",
        """where = { status = { not = "closed" } }
        partition = "team"
        sort = [
          { by = "status", rank = ["solved", "open", "pending"] },
          { by = "priority", descending = true },
        ]
        include = ["subject"]
        count = "status"
        sum = ["priority"]""",
        lambda item: _team(item) * (item["status"] != "closed"),
        (_ranked("status", ("solved", "open", "pending")), _PRIORITY),
        ("subject",),
        bands=1,
        sum="priority",
        busy="priority",
    ),
    View("board", 'partition = "team"\nsort = ["status"]', _team, (_STATUS,)),
    View(
        "board",
        """let.score = "(priority or 0) - (1000 if status == 'solved' else 0)"
        let.waiting = "status == 'pending'"
        where = "status != 'closed' and (score < 2000 or subject in ['a', 'b'])"
        partition = "team"
        sort = [{ by = "score", descending = true }, "subject"]
        include = ["waiting"]
        count = { by = "score", step = 1000 }
        sum = ["waiting"]
        shards = 2""",
        _scored,
        (Field("score", lambda value: -value, lambda value: value // 1000 * 1000), Field("subject")),
        ("waiting",),
        bands=1,
        sum="waiting",
        busy="priority",
    ),
    View(
        "board",
        """partition = "team"
        sort = [{ by = "due", as = "timestamp", format = "%d/%m/%Y", descending = true }, "status"]
        count = { by = "due", step = "month" }""",
        _team,
        (Field("due", lambda value: -DUE[value][0], lambda value: DUE[value][1]), _STATUS),
        bands=1,
        busy="due",
    ),
    View(
        "board",
        """partition = { by = "team", as = "caseless" }
        sort = [{ by = "title", as = "caseless" }, "status"]
        expires = "ttl\"""",
        _team,
        (Field("title", TITLES.get, TITLES.get), _STATUS),
        ("ttl",),
        expires="ttl",
        busy="title",
    ),
    View(
        "inbox",
        'partition = "members"\nsort = [{ by = "priority", descending = true }]\ncount = true',
        _members,
        (_PRIORITY,),
        bands=0,
        busy="members",
    ),
    View(
        "inbox",
        'where = { team = "red" }\npartition = "members"\nsort = ["status"]\ninclude = ["subject"]',
        lambda item: _members(item) if item["team"] == "red" else [],
        (_STATUS,),
        ("subject",),
        busy="members",
    ),
    View(
        "tasks",
        _BY_TASK + 'sort = ["status", "hours"]\ncount = "status"\nsum = ["hours"]',
        _tasks,
        (_STATUS, Field("hours")),
        bands=1,
        sum="hours",
        busy="tasks",
    ),
    View(
        "tasks",
        _BY_TASK + 'where = "hours < 3 or team == \'red\'"\nsort = ["hours", "status"]\nshards = 2',
        lambda item: [each for each in _tasks(item) if each[1]["hours"] < 3 or item["team"] == "red"],
        (Field("hours"), _STATUS),
        busy="tasks",
    ),
    View(
        "moved",
        _BY_TICKET + 'partition = "PK"\nsort = [{ by = "stage", as = "number" }, "status"]\ncount = "status"',
        lambda item: [(item["PK"], {})],
        (Field("stage", int, int), _STATUS),
        bands=2,
        identity=True,
    ),
    View(
        "moved",
        _BY_TICKET + 'where = { status = ["open", "pending"] }\npartition = "members"\nsort = ["status"]',
        lambda item: _members(item) if item["status"] in ("open", "pending") else [],
        (_STATUS,),
        identity=True,
        busy="members",
    ),
    View(
        "moved",
        _BY_TICKET + 'partition = "team"\nsort = [{ by = "stage", rank = ["2", "0", "1"] }, "status"]',
        _team,
        (_ranked("stage", RANKED_STAGES), _STATUS),
        identity=True,
        successors=True,
    ),
    View(
        "moved",
        _BY_TICKET + _BY_TASK + 'sort = ["hours"]\nsum = ["hours"]',
        _tasks,
        (Field("hours"),),
        bands=0,
        sum="hours",
        identity=True,
        busy="tasks",
    ),
]
