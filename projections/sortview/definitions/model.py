"""What a projection says: the models behind a definitions file. docs/definitions.md describes each key."""

import json
from decimal import Decimal
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    PlainValidator,
    Tag,
    field_validator,
    model_validator,
)

from sortview.definitions import times
from sortview.definitions.parser import parse
from sortview.definitions.syntax import fields_of, spell
from sortview.definitions.templates import Template
from sortview.errors import suggest
from sortview.values import as_text, from_python, to_json

Kind = Literal["text", "caseless", "number", "timestamp"]

FORMS = _AS_TEXT, _IN_FULL = "<text>", "<in full>"
"""The tags of a key that has two forms. They show in the path of an error."""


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


def _expression(text: str) -> str:
    """In its one spelling, which must itself be within the limits, or the catalog could not be read."""
    parse(spelled := spell(parse(text)))
    return spelled


def _identifier(name: str) -> str:
    if not name.isidentifier():
        raise ValueError("must be a plain name, of letters, digits and _")
    return name


def _everything(given: str) -> str:
    if given != "all":
        raise ValueError(f'must be "all" or a list, such as [{json.dumps(given)}]')
    return given


Name = Annotated[str, Field(min_length=1)]
Names = Annotated[list[Name], Field(max_length=200), BeforeValidator(_listed), AfterValidator(_distinct)]
Scalar = Annotated[Any, PlainValidator(_scalar)]
Scalars = Annotated[list[Scalar], Field(min_length=1, max_length=1000), BeforeValidator(_listed)]
Expression = Annotated[str, AfterValidator(_expression)]
Bindings = dict[Annotated[str, AfterValidator(_identifier)], Expression]
Templates = Annotated[list[str], Field(min_length=1, max_length=20), BeforeValidator(_listed)]
_BY_FORM = Discriminator(lambda given: _AS_TEXT if isinstance(given, str) else _IN_FULL)


class _Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, defer_build=True)


class Condition(_Model):
    """One entry of `where` as a table. A bare value or list is short for `in`."""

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


class _ByField(_Model):
    """A table that a bare field name is short for."""

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, given: object) -> object:
        return {"by": given} if isinstance(given, str) else given


class PartitionField(_ByField):
    by: Name
    kind: Literal["caseless"] | None = Field(None, alias="as")


class SortField(_ByField):
    by: Name
    kind: Kind | None = Field(None, alias="as")
    pattern: Annotated[str, AfterValidator(times.check_pattern)] | None = Field(None, alias="format")
    rank: Scalars | None = None
    descending: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.rank and self.kind == "timestamp":
            raise ValueError('has both rank and as = "timestamp"; keep one')
        if self.pattern and self.kind != "timestamp":
            raise ValueError('has a format, which is for times; add as = "timestamp"')
        _distinct(self.ranked_texts)
        return self

    @property
    def ranked_texts(self) -> list[str]:
        return [as_text(from_python(value)) or "" for value in self.rank or ()]


class Count(_ByField):
    """How a listing is divided into bands. With no `by`, it is one."""

    by: Name | None = None
    step: Scalar | None = None


class Definition(_Model):
    parse: dict[Name, Templates] = {}
    identity: Annotated[Names, Field(min_length=1)] | None = None
    each: Annotated[Bindings, Field(max_length=1)] = {}
    let: Annotated[Bindings, Field(max_length=30)] = {}
    where: Annotated[
        Annotated[Expression, Tag(_AS_TEXT)] | Annotated[dict[Name, Condition], Tag(_IN_FULL)], _BY_FORM
    ] = {}
    partition: Annotated[list[PartitionField], Field(max_length=200), BeforeValidator(_listed)]
    sort: Annotated[list[SortField], Field(min_length=1, max_length=6), BeforeValidator(_listed)]
    include: Annotated[
        Annotated[Literal["all"], BeforeValidator(_everything), Tag(_AS_TEXT)]
        | Annotated[Names, Tag(_IN_FULL)],
        _BY_FORM,
    ] = []
    expires: Name | None = None
    count: Count | None = None
    sum: Annotated[Names, Field(max_length=10), AfterValidator(sorted)] = []
    shards: Annotated[int, Field(ge=2, le=64)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _expand_count(cls, given: object) -> object:
        if isinstance(given, dict) and isinstance(counted := given.get("count", False), bool):
            return given | {"count": {} if counted or given.get("sum") else None}
        return given

    @field_validator("parse")
    @classmethod
    def _check_templates(cls, templates: dict[str, list[str]]) -> dict[str, list[str]]:
        names: list[str] = []
        for attribute, choices in templates.items():
            try:
                names += {name for text in choices for name in Template(text).names}
            except ValueError as error:
                raise ValueError(f"the template for {attribute!r} {error}") from None
        _distinct(names)
        return templates

    @field_validator("partition", "sort")
    @classmethod
    def _check_fields(cls, fields: list[SortField]) -> list[SortField]:
        _distinct([field.by for field in fields])
        return fields

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if both := self.let.keys() & self.each.keys():
            raise ValueError(f"let: {min(both)!r} is the name that each gives; choose another")
        try:
            TopologicalSorter(self.dependencies()).prepare()
        except CycleError as error:
            raise ValueError(
                f"let: {' and '.join(sorted(set(error.args[1])))} use one another; break the circle"
            ) from None
        return self

    @model_validator(mode="after")
    def _check_tally(self) -> Self:
        if self.count and self.expires:
            raise ValueError("expires: a tally cannot see rows expire; remove it, or remove count and sum")
        if missing := [field for field in self.sum if not self.copies(field)]:
            raise ValueError(f"sum: {missing[0]!r} is not in the row; add it to include")
        if self.count and (self.count.by or self.count.step is not None):
            self._check_bands(self.count)
        return self

    def _check_bands(self, count: Count) -> None:
        fields = {field.by: field for field in self.sort}
        if not (field := fields.get(count.by or "")):
            raise ValueError(f"count: by must name a sort field; {suggest(count.by or '', fields)}")
        if (step := count.step) is None:
            return
        if self.kind_of(field) == "timestamp":
            if step not in times.PERIODS:
                raise ValueError(f"count: the step of a time is a word; {suggest(str(step), times.PERIODS)}")
        elif not isinstance(step, Decimal) or step <= 0:
            raise ValueError('count: step must be a number above 0, unless the field has as = "timestamp"')
        elif field.rank or self.kind_of(field) not in (None, "number"):
            raise ValueError(f'count: a step needs {field.by} sorted as = "number", with no rank')

    @property
    def parsed(self) -> dict[str, str]:
        """Each parsed name, with the attribute that it comes from."""
        texts = ((attribute, text) for attribute, choices in self.parse.items() for text in choices)
        return {name: attribute for attribute, text in texts for name in Template(text).names}

    def kind_of(self, field: SortField) -> Kind | None:
        """None where each value sorts by its stored type."""
        return field.kind or ("text" if field.by in self.parsed and field.by not in self.let else None)

    @property
    def copied(self) -> list[str]:
        """The fields that a row has by name, besides the source key."""
        included = [] if self.include == "all" else self.include
        fields = [*(field.by for field in self.sort), *self.parsed, *included, self.expires]
        return [field for field in dict.fromkeys(fields) if field]

    def copies(self, field: str) -> bool:
        return self.include == "all" or any(f"{field}.".startswith(f"{each}.") for each in self.copied)

    def dependencies(self) -> dict[str, set[str]]:
        """For each name of `let` and `each`, the others that it uses. Its own name means the attribute."""
        bindings = self.let | self.each
        return {
            name: {field.partition(".")[0] for field in fields_of(parse(text))} & bindings.keys() - {name}
            for name, text in sorted(bindings.items())
        }

    def to_text(self) -> str:
        """The catalog's form. Spelling a definition differently gives the same text, and so no rebuild."""
        data = self.model_dump(by_alias=True, exclude_defaults=True)
        data["partition"] = [field if "as" in field else field["by"] for field in data["partition"]]
        if self.parse:
            data["parse"] = {name: texts if texts[1:] else texts[0] for name, texts in self.parse.items()}
        if self.include and self.include != "all":
            data["include"] = sorted(self.include)
        return to_json(data, sort_keys=True).decode()
