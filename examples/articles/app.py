"""Articles: tags in any case, alphabetical titles, autocomplete, and a count for each month."""

import json
from pathlib import Path

from sortview.testing import Fake

here = Path(__file__).parent
fake = Fake(here / "definitions.toml", key=["id"])
for line in (here / "items.jsonl").read_text(encoding="utf-8").splitlines():
    fake.put(json.loads(line))
articles = fake.open("articles")

print("Tagged aws:", [each["title"] for each in articles.query("aws").items])
print("Typing ecl:", [each["title"] for each in articles.query("AWS", prefix="ecl", limit=5).items])
print("By month:", fake.open("archive").counts())
