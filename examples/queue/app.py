"""A support queue: workflow order, a count on each tab, and teams merged."""

import json
from pathlib import Path

from sortview import any_of
from sortview.testing import Fake

here = Path(__file__).parent
fake = Fake(here / "definitions.toml", key=["PK", "SK"])
for line in (here / "items.jsonl").read_text(encoding="utf-8").splitlines():
    fake.put(json.loads(line))
queue = fake.open("queue")

fake.delete({"PK": "TEAM#7", "SK": "STATUS#open#TICKET#8842"})
fake.put({"PK": "TEAM#7", "SK": "STATUS#pending#TICKET#8842", "priority": 3, "subject": "Cannot sign in"})

print("Tabs:", queue.counts("TEAM#7"))
print("Workflow order:", [each["ticket"] for each in queue.query("TEAM#7").items])
print("Open or pending in three teams, by priority:")
teams = any_of("TEAM#7", "TEAM#8", "TEAM#9")
for each in queue.query(teams, match={"status": any_of("open", "pending")}, limit=50).items:
    print(f"{each['priority']:>4}  {each['PK']}  {each['status']:<8} {each['subject']}")
