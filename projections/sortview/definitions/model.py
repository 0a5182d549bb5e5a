"""What a projection is: the models behind a definitions file, and the messages for a wrong one."""

import json
import re
import tomllib
import unicodedata
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_core import ErrorDetails

from sortview.definitions.fields import compile_template
from sortview.errors import DefinitionError, suggest
from sortview.values import as_text, from_python, to_json

MAX_PROJECTIONS = 20
MAX_DEFINITION_BYTES = 8_000  # Every invocation reads the catalog, which holds each definition.
MAX_FILE_BYTES = 1_000_000


def _scalar(value: object) -> object:
    if not isinstance(value, str | int | Decimal):
        raise ValueError("must be text, a number or a boolean (put a date in quotes)")
    canonical = from_python(value)
    return Decimal(canonical["N"]) if "N" in canonical else value


def _listed(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _distinct(names: list[str]) -> list[str]:
    if repeated := [name for name in set(names) if names.count(name) > 1]:
        raise ValueError(f"names {min(repeated)!r} twice; remove one")
    return names


Name = Annotated[str, Field(min_length=1)]
Names = Annotated[list[Name], Field(max_length=200), BeforeValidator(_listed), AfterValidator(_distinct)]
Scalar = Annotated[Any, PlainValidator(_scalar)]
Scalars = Annotated[list[Scalar], Field(min_length=1, max_length=1000), BeforeValidator(_listed)]


class _Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, defer_build=True)


class Condition(_Model):
    """One entry of `where`. A bare value or list is short for `in`."""

    any_of: Scalars | None = Field(None, alias="in")
    none_of: Scalars | None = Field(None, alias="not")
    prefix: str | None = None
    exists: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, given: object) -> object:
        if given == {}:
            raise ValueError("is empty; give a value, a list, or one of not, prefix and exists")
        return given if isinstance(given, dict) else {"in": given}


class SortField(_Model):
    by: Name
    kind: Literal["text", "number", "timestamp"] | None = Field(None, alias="as")
    rank: Scalars | None = None
    descending: bool = False

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, given: object) -> object:
        return {"by": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _check_rank(self) -> Self:
        if self.rank and self.kind == "timestamp":
            raise ValueError('has both rank and as = "timestamp"; keep one')
        _distinct(self.ranked_texts)
        return self

    @property
    def ranked_texts(self) -> list[str]:
        return [as_text(from_python(value)) or "" for value in self.rank or ()]


class Definition(_Model):
    parse: dict[Name, str] = {}
    identity: Annotated[Names, Field(min_length=1)] | None = None
    where: dict[Name, Condition] = {}
    partition: Names
    sort: Annotated[list[SortField], Field(min_length=1, max_length=6), BeforeValidator(_listed)]
    include: Names | None = []  # None is "all".

    @field_validator("parse")
    @classmethod
    def _check_templates(cls, templates: dict[str, str]) -> dict[str, str]:
        names: list[str] = []
        for attribute, template in templates.items():
            try:
                names += compile_template(template).groupindex
            except ValueError as error:
                raise ValueError(f"the template for {attribute!r} {error}") from None
        _distinct(names)
        return templates

    @field_validator("sort")
    @classmethod
    def _check_sort(cls, fields: list[SortField]) -> list[SortField]:
        _distinct([field.by for field in fields])
        return fields

    @field_validator("include", mode="before")
    @classmethod
    def _expand_include(cls, given: object) -> object:
        if isinstance(given, str) and given != "all":
            raise ValueError(f'must be "all" or a list, such as [{json.dumps(given)}]')
        return None if given == "all" else given

    def to_text(self) -> str:
        """The catalog's form. Spelling a definition differently gives the same text, and so no rebuild."""
        data = self.model_dump(by_alias=True, exclude_defaults=True)
        if "include" in data:
            data["include"] = "all" if self.include is None else sorted(self.include)
        return to_json(data, sort_keys=True).decode()

    @classmethod
    def from_text(cls, text: str, name: str) -> "Definition":
        return _validate(json.loads(text, parse_float=Decimal), f"the catalog: [{name}]")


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
        definitions[name] = _validate(section, f"{origin}: [{name}]")
        if len(definitions[name].to_text().encode()) > MAX_DEFINITION_BYTES:
            raise DefinitionError(f"{origin}: [{name}] is over {MAX_DEFINITION_BYTES:,} bytes; shorten it")
    return definitions


def _character_at(error: Exception, text: str) -> str:
    """The character that an error points at, by name: a no-break space looks like any other."""
    place = re.search(r"line (\d+), column (\d+)\)$", str(error))
    found = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1] if place else ""
    name = found and unicodedata.name(found, "")
    return f", found {found!r} ({name.lower()})" if name else ""


def _validate(section: object, place: str) -> Definition:
    try:
        return Definition.model_validate(section)
    except ValidationError as error:
        # A mistyped key also leaves the real one missing; the first explains the second.
        problem = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in problem["loc"])
        key = "".join(steps).removeprefix(".").removesuffix(".in[0]")
        raise DefinitionError(f"{place} {key}: {_explain(problem)}") from None


def _explain(problem: ErrorDetails) -> str:
    section, key = (problem["loc"][0], str(problem["loc"][-1])) if problem["loc"] else ("", "")
    match problem["type"]:
        case "extra_forbidden":
            nested: dict[object, type[_Model]] = {"sort": SortField, "where": Condition}
            fields = nested.get(section, Definition).model_fields
            advice = suggest(key, (field.alias or name for name, field in fields.items()))
            return f"unknown key; {advice}" + (' (a path needs quotes: "a.b")' if section == "where" else "")
        case "missing":
            examples = {"partition": '"teamId", or [] for one list', "sort": '["status"]', "by": '"status"'}
            return f"is required; add {key} = {examples[key]}"
        case "literal_error":
            kinds = ("text", "number", "timestamp")
            return f"unknown type {problem['input']!r}; {suggest(str(problem['input']), kinds)}"
        case "model_type":
            return 'must be a field name, or a table such as { by = "status" }'
    return problem["msg"].removeprefix("Value error, ").replace(" after validation", "")
