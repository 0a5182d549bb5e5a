"""Reading a definitions file, and the messages for a wrong one."""

import re
import tomllib
import unicodedata
from decimal import Decimal
from pathlib import Path
from typing import get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from sortview.definitions.model import FORMS, Condition, Count, Definition, Kind, PartitionField, SortField
from sortview.errors import DefinitionError, suggest

MAX_PROJECTIONS = 20
MAX_DEFINITION_BYTES = 8_000  # Every invocation reads the catalog, which holds each definition.
MAX_FILE_BYTES = 1_000_000

_NESTED: dict[object, type[BaseModel]] = {
    "sort": SortField,
    "where": Condition,
    "partition": PartitionField,
    "count": Count,
}


def load_definitions(path: Path) -> dict[str, Definition]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise DefinitionError(f"{path}: {error.strerror}; name your definitions file with -d") from error
    except UnicodeError as error:
        raise DefinitionError(f"{path}: not UTF-8 text, which TOML requires; save it as UTF-8") from error
    return parse_definitions(text, str(path))


def parse_definitions(text: str, origin: str = "definitions") -> dict[str, Definition]:
    if len(text) > MAX_FILE_BYTES:
        raise DefinitionError(f"{origin}: over {MAX_FILE_BYTES:,} characters; is it a definitions file?")
    if "\0" in text:
        raise DefinitionError(f"{origin}: holds NUL bytes, as UTF-16 does; save it as UTF-8")
    try:
        sections = tomllib.loads(text, parse_float=Decimal)
    except (ValueError, ArithmeticError, RecursionError) as error:
        raise DefinitionError(
            f"{origin}: not valid TOML: {error}{_character_at(error, text)}; correct it there"
        ) from error
    if not 1 <= len(sections) <= MAX_PROJECTIONS:
        raise DefinitionError(
            f"{origin}: has {len(sections)} projections; write 1 to {MAX_PROJECTIONS}, "
            "each a [name] section with partition and sort"
        )
    definitions = {}
    for name, section in sections.items():
        if not isinstance(section, dict):
            raise DefinitionError(f"{origin}: {name!r} is outside any projection; put a [name] line above it")
        if not re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", name):
            raise DefinitionError(f"{origin}: rename projection {name!r} to 1-64 letters, digits, _ . or -")
        definitions[name] = read_definition(section, f"{origin}: [{name}]")
        if len(definitions[name].to_text().encode()) > MAX_DEFINITION_BYTES:
            raise DefinitionError(f"{origin}: [{name}] is over {MAX_DEFINITION_BYTES:,} bytes; shorten it")
    return definitions


def _character_at(error: Exception, text: str) -> str:
    """The character that an error points at, by name: a no-break space looks like any other."""
    place = re.search(r"line (\d+), column (\d+)\)$", str(error))
    found = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1] if place else ""
    name = found and unicodedata.name(found, "")
    return f", found {found!r} ({name.lower()})" if name else ""


def read_definition(section: object, place: str) -> Definition:
    try:
        return Definition.model_validate(section)
    except ValidationError as error:
        # A mistyped key also leaves the real one missing; the first explains the second.
        problem = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        path = [step for step in problem["loc"] if step not in FORMS]
        key = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
        key = key.removeprefix(".").removesuffix(".in[0]")
        raise DefinitionError(f"{place} {key}{': ' * bool(key)}{_explain(problem)}") from None


def _explain(problem: ErrorDetails) -> str:
    section, key = (problem["loc"][0], str(problem["loc"][-1])) if problem["loc"] else ("", "")
    match problem["type"]:
        case "extra_forbidden":
            fields = (_NESTED[section] if len(problem["loc"]) > 1 else Definition).model_fields
            advice = suggest(key, (field.alias or name for name, field in fields.items()))
            return f"unknown key; {advice}" + (' (a path needs quotes: "a.b")' if section == "where" else "")
        case "missing":
            examples = {"partition": '"teamId", or [] for one list', "sort": '["status"]', "by": '"status"'}
            return f"is required; add {key} = {examples[key]}"
        case "literal_error":
            kinds = get_args(Kind) if section == "sort" else ["caseless"]
            return f"unknown type {problem['input']!r}; {suggest(str(problem['input']), kinds)}"
        case "model_type":
            return 'must be a field name, or a table such as { by = "status" }'
    return problem["msg"].removeprefix("Value error, ").replace(" after validation", "")
