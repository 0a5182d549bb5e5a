"""The catalog: which projections a table holds, and where each keeps its items.

It is one small item, and the only truth for handler, reader and tools.
"""

import json
import re
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple

from sortview.definitions.loading import read_definition
from sortview.definitions.model import Definition
from sortview.errors import CatalogError, DefinitionError, NotReadyError, UnknownProjectionError, suggest
from sortview.stored.layout import Layout
from sortview.stored.projection import Projection
from sortview.stored.tally import Bands
from sortview.values import Item, to_json

CATALOG_FORMAT = 1
FORMAT = 2
"""Of new generations. It is marked in their definition text, so an older reader refuses only those."""
CATALOG_KEY: Item = {"pk": {"S": "catalog"}, "sk": {"S": "catalog"}}

READER_CACHE_SECONDS = 5
UPKEEP_SECONDS = 120
"""How long a replaced generation is still maintained: readers' caches, and ample room for clock skew."""
WORKER_SECONDS = 900
"""The longest that a writer acts on what it has read: Lambda's greatest timeout."""

_MARK = f'{{"format":{FORMAT},'
_UNDATED = 10**11  # Stored for a generation with no time of registration yet. Every record is older.
_OWNED = re.compile(r"(row|ledger|tally)#[^#]+#([0-9]{1,9})#(.*)", re.DOTALL)

State = Literal["building", "ready", "retired"]


class Source(NamedTuple):
    table: str
    key_names: tuple[str, ...]
    stream: str

    def key_of(self, item: Item) -> Item:
        return {name: item[name] for name in self.key_names}


@dataclass(frozen=True)
class Generation:
    """One build of one projection. Its number is unique in the table and never used again."""

    name: str
    number: int
    marked_text: str  # The definition, with its format.
    source: Source | None = None  # None in a scratch table, which `replay --into` writes.
    registered: float | None = None  # None until it has been seen stored (rule 9).
    state: State = "building"
    build: int = 0  # Generations registered together share one scan of the source.
    segments: int = 0
    kept_until: float = 0  # Once retired, it is maintained until this time.
    note: str = ""  # Why it was retired, for people.
    stale: bool = False  # Its stream is off or replaced.
    unreadable: bool = False  # The handler retired it, being older than its definition.

    @property
    def text(self) -> str:
        """The definition as `Definition.to_text` gives it."""
        return "{" + self.marked_text.removeprefix(_MARK).removeprefix("{")

    @cached_property
    def layout(self) -> Layout:
        """Raises DefinitionError if a later sortview wrote something that this one cannot read."""
        return _layout(self.name, self.marked_text)

    @property
    def definition(self) -> Definition:
        return self.layout.definition

    @cached_property
    def projection(self) -> Projection:
        return _projection(self.name, self.layout)

    @cached_property
    def bands(self) -> Bands:
        return Bands(self.layout)

    @property
    def followed(self) -> Source:
        """Its source, for work that needs one."""
        if self.source is None:
            raise CatalogError(
                "this is a scratch table with no source behind it; use one that `apply` manages"
            )
        return self.source

    def maintained(self, now: float) -> bool:
        return self.state != "retired" or now < self.kept_until

    def row_pk(self, partition: str) -> str:
        return f"row#{self.name}#{self.number}#{partition}"

    def tally_pk(self, partition: str) -> str:
        return f"tally#{self.name}#{self.number}#{partition}"

    def ledger_pk(self, entity: str) -> str:
        return f"ledger#{self.name}#{self.number}#{entity}"

    def row_key(self, partition: str, sk: str) -> Item:
        return {"pk": {"S": self.row_pk(partition)}, "sk": {"S": sk}}

    def ledger_key(self, entity: str) -> Item:
        return {"pk": {"S": self.ledger_pk(entity)}, "sk": {"S": "ledger"}}


def marked(text: str) -> str:
    return _MARK + text.removeprefix("{")


@lru_cache(maxsize=128)
def _layout(name: str, marked_text: str) -> Layout:
    section = json.loads(marked_text, parse_float=Decimal)
    if (found := section.pop("format", 1)) not in (1, FORMAT):
        raise DefinitionError(f"the catalog: [{name}] has format {found}; upgrade sortview")
    return Layout(read_definition(section, f"the catalog: [{name}]"), found)


_projection = lru_cache(maxsize=128)(Projection)


class Owner(NamedTuple):
    kind: str  # row, ledger or tally
    number: int
    name: str  # The partition, or a ledger entry's entity.


def owner(pk: str) -> Owner | None:
    """The generation that an item belongs to, if any."""
    found = _OWNED.fullmatch(pk)
    return Owner(found[1], int(found[2]), found[3]) if found else None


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

    def due(self, now: float) -> list[Generation]:
        """The generations that must get every change of the source."""
        return [each for each in self.generations if each.source and each.maintained(now)]

    def find(self, name: str, state: State) -> Generation | None:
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
        item = CATALOG_KEY | {
            "format": {"N": str(CATALOG_FORMAT)},
            "revision": {"N": str(self.revision)},
            "last_number": {"N": str(self.last_number)},
            "generations": {"S": to_json([_stored(each) for each in self.generations]).decode()},
        }
        # A 0.1.0 reader refuses the whole table for a new member in `generations`, but ignores these.
        flags = {
            "stale": [str(each.number) for each in self.generations if each.stale],
            "unreadable": [str(each.number) for each in self.generations if each.unreadable],
        }
        return item | {flag: {"NS": numbers} for flag, numbers in flags.items() if numbers}

    @classmethod
    def from_item(cls, item: Item | None) -> "Catalog":
        """Attributes and members that it does not know are ignored."""
        if item is None:
            return cls()
        try:
            if (found := int(item["format"]["N"])) != CATALOG_FORMAT:
                raise CatalogError(
                    f"the catalog has format {found}, and this sortview reads format {CATALOG_FORMAT}; "
                    "upgrade sortview"
                )
            stale, unreadable = (
                frozenset(item.get(flag, {}).get("NS", ())) for flag in ("stale", "unreadable")
            )
            generations = _read_generations(item["generations"]["S"], stale, unreadable)
            return cls(int(item["revision"]["N"]), int(item["last_number"]["N"]), generations)
        except (KeyError, TypeError, ValueError) as error:
            raise CatalogError(
                "the table's catalog item was not written by sortview; "
                "check the table name, or restore the item from a backup"
            ) from error


def _stored(generation: Generation) -> dict[str, object]:
    source = generation.source or Source("", (), "")
    return {
        "name": generation.name,
        "number": generation.number,
        "definition": generation.marked_text,
        "source": source.table,
        "key_names": source.key_names,
        "stream": source.stream,
        "registered": _UNDATED if generation.registered is None else generation.registered,
        "state": generation.state,
        "build": generation.build,
        "segments": generation.segments,
        "kept_until": generation.kept_until,
        "note": generation.note,
    }


@lru_cache(maxsize=8)
def _read_generations(text: str, stale: frozenset[str], unreadable: frozenset[str]) -> tuple[Generation, ...]:
    def read(each: dict[str, Any]) -> Generation:
        return Generation(
            each["name"],
            each["number"],
            each["definition"],
            Source(each["source"], tuple(each["key_names"]), each["stream"]) if each["source"] else None,
            None if each["registered"] == _UNDATED else each["registered"],
            **{member: each[member] for member in ("state", "build", "segments", "kept_until", "note")},
            stale=str(each["number"]) in stale,
            unreadable=str(each["number"]) in unreadable,
        )

    return tuple(map(read, json.loads(text)))
