"""The catalog: which projections a table holds, and where each keeps its items.

It is one small item, and the only truth for handler, reader and tools.
"""

import json
import re
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache
from typing import Literal

from sortview.definitions.model import Definition
from sortview.errors import CatalogError, NotReadyError, UnknownProjectionError, suggest
from sortview.stored.rows import Projection
from sortview.values import Item, to_json

FORMAT = 1
CATALOG_KEY: Item = {"pk": {"S": "catalog"}, "sk": {"S": "catalog"}}

READER_CACHE_SECONDS = 5
UPKEEP_SECONDS = 120
"""How long a replaced generation is still maintained: readers' caches, and ample room for clock skew."""
WORKER_SECONDS = 900
"""The longest that a writer acts on what it has read: Lambda's greatest timeout."""

_OWNED = re.compile(r"(row|ledger)#[^#]+#([0-9]{1,9})#(.*)", re.DOTALL)


@dataclass(frozen=True)
class Generation:
    """One build of one projection. Its number is unique in the table and never used again."""

    name: str
    number: int
    definition: str
    source: str = ""  # Empty in a scratch table, which `replay --into` writes.
    key_names: tuple[str, ...] = ()
    stream: str = ""
    registered: float = 0
    state: Literal["building", "ready", "retired"] = "building"
    build: int = 0  # Generations registered together share one scan of the source.
    segments: int = 0
    kept_until: float = 0  # Once retired, it is maintained until this time.
    note: str = ""  # Why it was retired.

    @cached_property
    def projection(self) -> Projection:
        """Raises DefinitionError if a later sortview wrote something that this one cannot read."""
        return _compile(self.name, self.definition)

    def maintained(self, now: float) -> bool:
        return self.state != "retired" or now < self.kept_until

    def key_of(self, item: Item) -> Item:
        return {name: item[name] for name in self.key_names}

    def row_pk(self, partition: str) -> str:
        return f"row#{self.name}#{self.number}#{partition}"

    def row_key(self, partition: str, sk: str) -> Item:
        return {"pk": {"S": self.row_pk(partition)}, "sk": {"S": sk}}

    def ledger_key(self, entity: str) -> Item:
        return {"pk": {"S": f"ledger#{self.name}#{self.number}#{entity}"}, "sk": {"S": "ledger"}}


@lru_cache(maxsize=128)
def _compile(name: str, definition: str) -> Projection:
    return Projection(name, Definition.from_text(definition, name))


def owner(pk: str) -> tuple[str, int, str]:
    """Split a `pk` into kind (row or ledger), generation number, and partition or entity."""
    found = _OWNED.fullmatch(pk)
    return (found[1], int(found[2]), found[3]) if found else ("", 0, "")


@dataclass(frozen=True)
class Catalog:
    revision: int = 0
    last_number: int = 0
    generations: tuple[Generation, ...] = ()

    @property
    def active(self) -> list[Generation]:
        return [generation for generation in self.generations if generation.state != "retired"]

    def managed(self) -> list[Generation]:
        """The active generations, for a command that needs a source behind them."""
        if generations := [generation for generation in self.active if generation.source]:
            return generations
        raise CatalogError("this table has no projection that follows a source; run `sortview apply` first")

    def find(self, name: str, state: str) -> Generation | None:
        return next((each for each in self.generations if each.name == name and each.state == state), None)

    def ready(self, name: str) -> Generation:
        """The generation that readers are served from."""
        if generation := self.find(name, "ready"):
            return generation
        if self.find(name, "building"):
            raise NotReadyError(
                f"projection {name!r} is still building, so its listing would be short; "
                "`sortview status` shows progress, and `sortview apply` resumes a stopped build"
            )
        if retired := [generation for generation in self.generations if generation.name == name]:
            raise NotReadyError(
                f"projection {name!r} was retired ({retired[-1].note}); `sortview apply` builds it again"
            )
        names = sorted({generation.name for generation in self.active})
        advice = suggest(name, names) if names else "the table has none yet, so run `sortview apply`"
        raise UnknownProjectionError(f"no projection is named {name!r}; {advice}")

    def to_item(self) -> Item:
        return CATALOG_KEY | {
            "format": {"N": str(FORMAT)},
            "revision": {"N": str(self.revision)},
            "last_number": {"N": str(self.last_number)},
            "generations": {"S": to_json([asdict(each) for each in self.generations]).decode()},
        }

    @classmethod
    def from_item(cls, item: Item | None) -> "Catalog":
        if item is None:
            return cls()
        try:
            if (found := int(item["format"]["N"])) != FORMAT:
                raise CatalogError(
                    f"the projection table has format {found}, and this sortview reads format {FORMAT}; "
                    "upgrade sortview"
                )
            generations = _read_generations(item["generations"]["S"])
            return cls(int(item["revision"]["N"]), int(item["last_number"]["N"]), generations)
        except (KeyError, TypeError, ValueError) as error:
            raise CatalogError(
                "the table's catalog item was not written by sortview; "
                "check the table name, or restore the item from a backup"
            ) from error


@lru_cache(maxsize=8)
def _read_generations(text: str) -> tuple[Generation, ...]:
    return tuple(Generation(**each | {"key_names": tuple(each["key_names"])}) for each in json.loads(text))
