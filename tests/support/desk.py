"""The support desk that most tests use, and an oracle for it that shares no code with the product."""

TICKETS = """
[tickets]
where = { status = { not = "closed" } }
partition = "team"
sort = [{ by = "status", rank = ["open", "pending", "solved"] }, { by = "priority", descending = true }]
include = ["subject"]
"""

MOVED = """
[moved]
parse = { SK = "STATUS#{status}#TICKET#{ticket}" }
identity = ["ticket"]
partition = "PK"
sort = ["status", { by = "ticket", as = "number" }]
include = ["subject"]
"""

INBOX = """
[inbox]
partition = "members"
sort = [{ by = "sent", descending = true }]
"""

STATUSES = ["open", "pending", "solved", "closed"]
TEAMS = ["A", "B", "C"]


def ticket(number, status="open", priority=1, team="A", **more):
    return {"PK": f"T#{number}", "team": team, "status": status, "priority": priority, **more}


def moved_ticket(number, status="open", team="A", **more):
    return {"PK": team, "SK": f"STATUS#{status}#TICKET#{number}", **more}


def thread(number, members, sent=1):
    return {"PK": f"M#{number}", "members": set(members), "sent": sent}


def expected_tickets(items, team):
    listed = [item for item in items if item["team"] == team and item["status"] != "closed"]
    listed.sort(key=lambda item: (STATUSES.index(item["status"]), -item["priority"], item["PK"]))
    return [
        {name: item[name] for name in ("PK", "status", "priority", "subject") if name in item}
        for item in listed
    ]


def expected_moved(items, team):
    rows = [
        item | dict(zip(("status", "ticket"), item["SK"].split("#")[1::2], strict=True)) for item in items
    ]
    return sorted(
        (row for row in rows if row["PK"] == team), key=lambda row: (row["status"], int(row["ticket"]))
    )


def expected_inbox(items, member):
    listed = sorted(
        (item for item in items if member in item["members"]), key=lambda item: (-item["sent"], item["PK"])
    )
    return [{"PK": item["PK"], "sent": item["sent"]} for item in listed]
