"""Conversations, with a row for each member."""

from dataclasses import dataclass

from benchmarks.workloads.workload import Workload, moment


@dataclass(frozen=True)
class Inbox(Workload):
    summed: bool = False

    def toml(self):
        return f"""[inbox]
        each = {{ member = "members" }}
        let.pinned = "member.userId in pinnedBy"
        let.unread = "time(lastAt) > (time(member.readAt) or 0)"
        where = "member.role != 'left' and not archived"
        partition = "member.userId"
        sort = [
          {{ by = "pinned", descending = true }},
          {{ by = "lastAt", as = "timestamp", descending = true }},
        ]
        include = ["preview", "unread"]
        {'sum = ["unread"]' * self.summed}
        """

    def order(self, row):
        return not row.get("pinned"), [-ord(character) for character in row["lastAt"]]

    def rows(self, item):
        for member in item["members"]:
            user, unread = member["userId"], item["lastAt"] > member["readAt"]
            yield "inbox", user, _shared(item) | {"pinned": user in item["pinnedBy"], "unread": unread}


class PlainInbox(Inbox):
    """The same row for every member, with no expression."""

    def toml(self):
        return """[inbox]
        partition = "memberIds"
        sort = [{ by = "lastAt", as = "timestamp", descending = true }]
        include = ["preview"]
        """

    def rows(self, item):
        return (("inbox", user, _shared(item)) for user in item["memberIds"])


def _shared(item):
    return {"lastAt": item["lastAt"], "preview": item["preview"]}


def conversation(number, members, users):
    """Its last message is unread by every second member."""
    ids = [f"user{(number + place) % users}" for place in range(members)]
    return {
        "PK": f"CONV#{number}",
        "id": number,
        "members": [
            {"userId": user, "role": "member", "readAt": moment(number - 1 + place % 2)}
            for place, user in enumerate(ids)
        ],
        "memberIds": set(ids),
        "pinnedBy": {ids[-1] if number % 10 == 0 else "nobody"},
        "archived": False,
        "lastAt": moment(number),
        "preview": f"Message {number}: are we still on for lunch?",
    }


def new_messages(count, kind):
    before = [conversation(number, 3, users=100) for number in range(count)]
    later = [item | {"lastAt": moment(count + item["id"]), "preview": "Yes, at noon"} for item in before]
    return kind(before, list(zip(before, later, strict=True)))


def read_receipt(members):
    item = conversation(1, members, users=members)
    reader, *others = item["members"]
    return Inbox([item], [(item, item | {"members": [reader | {"readAt": item["lastAt"]}, *others]})])


def long_inboxes(count):
    """Three users, who are in every conversation."""
    return Inbox([conversation(number, 3, users=3) for number in range(count)], [], summed=True)
