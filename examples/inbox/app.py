"""An inbox: my pins first, my unread count, and my own message at once."""

import json
from pathlib import Path

from sortview.testing import Fake

here = Path(__file__).parent
fake = Fake(here / "definitions.toml", key=["PK"])
for line in (here / "items.jsonl").read_text(encoding="utf-8").splitlines():
    fake.put(json.loads(line))
inbox = fake.open("inbox")

print("Unread:", inbox.sum("u1", field="unread"))
print("Inbox:", [each["preview"] for each in inbox.query("u1", limit=20).items])

with fake.lagging():  # The stream has not brought this write yet.
    now = "2027-01-04T10:00:00Z"
    fake.put(
        {"PK": "CONV#3", "lastAt": now, "preview": "I can pack", "members": [{"userId": "u1", "readAt": now}]}
    )
    page = inbox.query("u1", limit=20, fresh=[{"PK": "CONV#3"}])
    print("After I write:", [each["preview"] for each in page.items])
print("Unread:", inbox.sum("u1", field="unread"))
