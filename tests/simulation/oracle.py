"""Each definition twice: as TOML for sortview, and as plain Python that shares no code with it."""

from collections.abc import Callable
from typing import NamedTuple

REJECTED = "!!rejected"
STATUSES = ("open", "pending", "solved", "closed")


class View(NamedTuple):
    name: str
    toml: str
    partitions: Callable
    order: Callable  # Of a row.
    attributes: tuple[str, ...]
    identity: bool = False

    def entity(self, key):
        return ticket_of(key) if self.identity else key

    def rows(self, item):
        """The row that one source item calls for in each partition."""
        if item is None or not (partitions := self.partitions(item)):
            return {}
        row = {"PK": item["PK"], "SK": item["SK"]}
        if isinstance(partitions, dict):
            return {REJECTED: row}
        row |= {name: item[name] for name in self.attributes if name in item}
        if self.identity:
            _, row["stage"], _, row["ticket"] = item["SK"].split("#")
        return dict.fromkeys(partitions, row)

    def listings(self, source):
        """Partition, then entity, then row. Of an entity's listed items, the greatest key is shown."""
        shown = {self.entity(key): rows for key in sorted(source) if (rows := self.rows(source[key]))}
        listings = {}
        for entity, rows in shown.items():
            for partition, row in rows.items():
                listings.setdefault(partition, {})[entity] = row
        return listings


def key_of(item):
    return item["PK"], item["SK"]


def ticket_of(key):
    return int(key[1].rpartition("#")[2])


def _highest_first(row):
    return "priority" not in row, -row.get("priority", 0)


_BY_TICKET = 'parse = { SK = "STAGE#{stage}#TICKET#{ticket}" }\nidentity = ["ticket"]\n'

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
        include = ["subject"]""",
        lambda item: [item["team"]] if item["status"] != "closed" else [],
        lambda row: (["solved", "open", "pending"].index(row["status"]), _highest_first(row)),
        ("status", "priority", "subject"),
    ),
    View(
        "board",
        'partition = "team"\nsort = ["status"]',
        lambda item: [item["team"]],
        lambda row: row["status"],
        ("status",),
    ),
    View(
        "inbox",
        'partition = "members"\nsort = [{ by = "priority", descending = true }]',
        lambda item: item.get("members"),
        _highest_first,
        ("priority",),
    ),
    View(
        "inbox",
        'where = { team = "red" }\npartition = "members"\nsort = ["status"]\ninclude = ["subject"]',
        lambda item: item["team"] == "red" and item.get("members"),
        lambda row: row["status"],
        ("status", "subject"),
    ),
    View(
        "moved",
        _BY_TICKET + 'partition = "PK"\nsort = [{ by = "stage", as = "number" }, "status"]',
        lambda item: [item["PK"]],
        lambda row: (int(row["stage"]), row["status"]),
        ("status",),
        identity=True,
    ),
    View(
        "moved",
        _BY_TICKET + 'where = { status = ["open", "pending"] }\npartition = "members"\nsort = ["status"]',
        lambda item: item["status"] in ("open", "pending") and item.get("members"),
        lambda row: row["status"],
        ("status",),
        identity=True,
    ),
]
