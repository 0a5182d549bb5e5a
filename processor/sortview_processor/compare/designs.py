"""The designs that are compared, and how each stores a ticket."""

from typing import NamedTuple

from sortview.values import Item
from sortview_processor.compare.place import Shape
from sortview_processor.compare.workload import TEAM, Ticket

# Each lists what the GSI lists, in its order, so that no path has an easier job.
_PLAIN = """
partition = "teamId"
sort = ["status"]
"""
_COUNTED = """
parse = { PK = "TICKET#{ticket}" }
partition = "teamId"
sort = ["status", { by = "ticket", as = "number" }]
count = { by = "ticket", step = 100 }
"""
_OF_MOVES = """
parse = { SK = "STATUS#{status}#TICKET#{ticket}" }
identity = ["ticket"]
partition = "PK"
sort = ["status"]
"""


class Design(NamedTuple):
    name: str
    moves: bool = False  # The status is in the key.
    guarded: bool = True
    indexed: bool = False
    definition: str = ""
    fresh: bool = False
    grows: bool = False  # It is counted and ranked. The others would repeat its figures.

    def key(self, ticket: Ticket) -> Item:
        return (
            {"PK": {"S": TEAM}, "SK": {"S": ticket.status_key}} if self.moves else {"PK": {"S": ticket.key}}
        )

    def item(self, ticket: Ticket) -> Item:
        texts = {"subject": f"Cannot sign in ({ticket.number})"}
        if not self.moves:
            texts |= {"teamId": TEAM, "status": ticket.status}
        if self.indexed:
            texts |= {"GSI1PK": TEAM, "GSI1SK": ticket.status_key}
        body: Item = {name: {"S": text} for name, text in texts.items()}
        return self.key(ticket) | body | {"version": {"N": str(ticket.version)}}

    def tables(self) -> dict[str, Shape]:
        source = Shape(("PK", "SK") if self.moves else ("PK",), self.indexed, streamed=bool(self.definition))
        return {self.name: source} | ({f"{self.name}-rows": Shape(("pk", "sk"))} if self.definition else {})


DESIGNS = (
    Design("key-move", moves=True, grows=True),
    Design("unguarded-move", moves=True, guarded=False),
    Design("gsi", indexed=True, grows=True),
    Design("projection", definition=_PLAIN, grows=True),
    Design("projection-fresh", definition=_PLAIN, fresh=True),
    Design("projection-counted", definition=_COUNTED, grows=True),
    Design("projection-of-moves", moves=True, definition=_OF_MOVES),
)
TABLES = {name: shape for design in DESIGNS for name, shape in design.tables().items()}


def ticket_in(item: Item) -> Ticket:
    parts = item.get("SK", item["PK"])["S"].split("#")
    status = item["status"]["S"] if "status" in item else parts[1]
    return Ticket(int(parts[-1]), status, int(item["version"]["N"]))
