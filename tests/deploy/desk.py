"""The listing that the checkout's own definitions give."""

from tests.deploy.project import eventually
from tests.support.command import sortview


def ticket(number, status="open", priority=1):
    return {"PK": f"TICKET#{number}", "teamId": "TEAM#7", "status": status, "priority": priority}


def shows(stack, *numbers):
    """Wait for `sortview query` to list just these tickets, in this order."""

    def listed():
        table = stack.outputs["ProjectionTable"]
        result = sortview("query", "tickets_by_status", "TEAM#7", "--table", table, "--json")
        return [line["item"]["PK"] for line in result.lines] if result.code == 0 else None

    return eventually(lambda: listed() == [f"TICKET#{number}" for number in numbers])
