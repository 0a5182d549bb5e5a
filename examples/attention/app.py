"""One list over two kinds of item in a single table."""

import json
from pathlib import Path

from sortview.testing import Fake

here = Path(__file__).parent
fake = Fake(here / "definitions.toml", key=["PK", "SK"])
for line in (here / "items.jsonl").read_text(encoding="utf-8").splitlines():
    fake.put(json.loads(line))
attention = fake.open("attention")

print("Needs attention:", [each["SK"] for each in attention.query("CUSTOMER#1").items])
print("Due by the 7th:", attention.count("CUSTOMER#1", end="2027-01-07"))
