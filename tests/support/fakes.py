"""Fakes from a few lines of TOML."""

from pathlib import Path
from tempfile import TemporaryDirectory

from sortview.testing import Fake


def fake(toml, *items, key=("PK",)):
    with TemporaryDirectory() as folder:
        (path := Path(folder, "definitions.toml")).write_text(toml if "[p]" in toml else f"[p]\n{toml}")
        made = Fake(path, key)
    for item in items:
        made.put(item)
    return made
