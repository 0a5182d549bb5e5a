"""How each design stores a ticket, changes its status, and lists a team."""

import re
from collections.abc import Callable, Sequence
from itertools import cycle
from typing import Any, NamedTuple

from sortview.dynamo import aws
from sortview.dynamo.table import Table
from sortview.errors import AwsError, SortviewError
from sortview.values import Item
from sortview_processor.compare.tables import INDEX
from sortview_processor.compare.workload import TEAM, Change, Ticket
from sortview_processor.engine.planner import MAX_ACTIONS

Layout = Callable[[Ticket], Item]


def _body(ticket: Ticket) -> Item:
    return {"subject": {"S": f"Cannot sign in ({ticket.number})"}, "version": {"N": str(ticket.version)}}


def _moving_key(ticket: Ticket) -> Item:
    return {"PK": {"S": TEAM}, "SK": {"S": ticket.status_key}}


def moving_item(ticket: Ticket) -> Item:
    return _moving_key(ticket) | _body(ticket)


def fixed_item(ticket: Ticket) -> Item:
    return {"PK": {"S": ticket.key}, "teamId": {"S": TEAM}, "status": {"S": ticket.status}} | _body(ticket)


def indexed_item(ticket: Ticket) -> Item:
    return fixed_item(ticket) | {"GSI1PK": {"S": TEAM}, "GSI1SK": {"S": ticket.status_key}}


def ticket_in(item: Item) -> Ticket:
    """The ticket in an item of any layout, or in a projection's row."""
    item = item["item"]["M"] if "item" in item else item
    parts = item.get("SK", item["PK"])["S"].split("#")
    status = item["status"]["S"] if "status" in item else parts[1]
    return Ticket(int(parts[-1]), status, int(item["version"]["N"]))


class Crash(Exception):
    """The writer died between two writes, and never acknowledged the change."""


def load(table: Table, items: Sequence[Item]) -> None:
    for first in range(0, len(items), MAX_ACTIONS):
        _transact(table, [("Put", {"Item": item}) for item in items[first : first + MAX_ACTIONS]])


def _transact(table: Table, actions: Sequence[tuple[str, dict[str, Any]]]) -> None:
    items = [{kind: {"TableName": table.name, **action}} for kind, action in actions]
    aws.call(table.client, "transact_write_items", f"table {table.name}", TransactItems=items)


def _set(table: Table, key: Item, attributes: Item) -> None:
    table.call(
        "update_item",
        Key=key,
        UpdateExpression="SET " + ", ".join(f"#{name} = :{name}" for name in attributes),
        ExpressionAttributeNames={f"#{name}": name for name in attributes},
        ExpressionAttributeValues={f":{name}": value for name, value in attributes.items()},
    )


def refusal(table: Table, change: Change) -> str:
    """What the engine says to an UpdateItem that sets the sort key."""
    try:
        _set(table, _moving_key(change.old), {"SK": {"S": change.new.status_key}})
    except AwsError as error:
        if error.code != "ValidationException":
            raise
        return f"{error.code}: {getattr(error.__cause__, 'response', {})['Error']['Message']}"
    raise SortviewError("this endpoint let UpdateItem change a key, as DynamoDB never does; use another")


def guarded_move(table: Table, change: Change) -> None:
    """The conditions stop two writers from moving one ticket to two places."""
    delete = {
        "Key": _moving_key(change.old),
        "ConditionExpression": "version = :was",
        "ExpressionAttributeValues": {":was": {"N": str(change.old.version)}},
    }
    put = {"Item": moving_item(change.new), "ConditionExpression": "attribute_not_exists(PK)"}
    _transact(table, [("Delete", delete), ("Put", put)])


def unguarded_mover(table: Table, crashes: Sequence[Change]) -> Callable[[Change], None]:
    """Delete and Put take turns to go first. The crashes have their own turns, so both orders get some."""
    turns = {crashing: cycle((1, -1)) for crashing in (False, True)}

    def move(change: Change) -> None:
        writes = [("delete_item", {"Key": _moving_key(change.old)})]
        writes.append(("put_item", {"Item": moving_item(change.new)}))
        for operation, request in writes[:: next(turns[change in crashes])]:
            table.call(operation, **request)
            if change in crashes:
                raise Crash

    return move


def update(table: Table, layout: Layout, change: Change) -> None:
    old, new = layout(change.old), layout(change.new)
    _set(table, {"PK": new["PK"]}, {name: value for name, value in new.items() if value != old[name]})


class View(NamedTuple):
    """One Query. Projections are read this way too: `sortview.open` would hide a doubled row."""

    table: Table
    request: dict[str, Any]

    def items(self) -> list[Item]:
        return [item for page in self.table.pages("query", **self.request) for item in page["Items"]]

    def read(self) -> list[Ticket]:
        return [ticket_in(item) for item in self.items()]

    def __str__(self) -> str:
        values = self.request["ExpressionAttributeValues"]
        condition = re.sub(r":\w+", lambda name: f'"{values[name[0]]["S"]}"', self.request[_CONDITION])
        return condition + (f" on {self.request['IndexName']}" if "IndexName" in self.request else "")


_CONDITION = "KeyConditionExpression"


def _equal(attribute: str, value: str) -> dict[str, Any]:
    return {_CONDITION: f"{attribute} = :key", "ExpressionAttributeValues": {":key": {"S": value}}}


def table_view(table: Table, key: str = TEAM) -> View:
    return View(table, _equal("PK", key) | {"ConsistentRead": True})


def index_view(table: Table) -> View:
    return View(table, _equal("GSI1PK", TEAM) | {"IndexName": INDEX})
