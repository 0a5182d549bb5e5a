"""The fit report in words: each misfit with its field, its count, one source key and the remedy."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from sortview.stored.projection import Projection
from sortview_processor.builds.fit import Fit, Kind, Sighting

ENOUGH = 20
"""Fewer items than this prove nothing about a definition."""
SHOWN = 8

_TYPE_NAMES = {"N": "number", "S": "text", "B": "binary", "BOOL": "boolean"}
_WORDS: dict[Kind, tuple[str, str]] = {
    "unreadable": (
        "{subject} cannot be read as its type, so it counts as missing",
        "correct the items, or the field's as; give a time's format",
    ),
    "cut": (
        "{subject} is longer than the key holds, so values that agree that far are out of order",
        "sort on something shorter, or by fewer fields",
    ),
    "unranked": ("{subject} has a value outside its rank, which follows the ranked ones", "add it to rank"),
    "hidden": (
        "the parsed {subject} hides an attribute with another value",
        "rename it in the template, if the attribute is meant",
    ),
    "by type": (
        "where is decided on {subject} by type alone, as between 7 and '7', or false and 0",
        "write it as an expression with number(), text() or not",
    ),
    "unmatched": (
        "{subject} begins like {variant} but does not match it, so the item is left out",
        "if it belongs, use {{name:any}} or add a template",
    ),
    "ambiguous": (
        "{subject} matches {variant} in two ways, and the shortest first field is taken",
        "mark the field that may hold the separator as {{name:any}}",
    ),
    "rejected": ("rejected: {subject}", "change the item or the definition"),
}


class Misfit(NamedTuple):
    kind: str
    field: str
    items: int
    key: str | None  # One that shows it.
    problem: str
    remedy: str
    stops: bool = False  # Whether the gate stops a new definition for it.

    def __str__(self) -> str:
        example = f", such as {self.key}" if self.key else ""
        return f"{self.problem} ({_items(self.items)}{example}); {self.remedy}"


def report(projection: Projection, fit: Fit) -> list[str]:
    """One line, and one more for each misfit."""
    found = misfits(projection, fit)
    lines = [summary(fit), *map(str, found[:SHOWN])]
    if len(found) > SHOWN:
        lines.append(f"{len(found) - SHOWN} more misfits will show once those are mended")
    return [f"{projection.name}: {line}" for line in lines]


def summary(fit: Fit) -> str:
    reasons = "; ".join(f"{reason} ({_items(count)})" for reason, count in fit.left_out.most_common())
    if not fit.listed:
        return f"nothing is listed: {reasons or 'there are no items'}"
    return f"{_items(fit.listed)} listed" + (f"; left out: {reasons}" if reasons else "")


def misfits(projection: Projection, fit: Fit) -> list[Misfit]:
    """The gravest first."""
    seen: dict[tuple[Kind, str], dict[str, Sighting]] = defaultdict(dict)
    for topic, sighting in ((each, fit.sightings[each]) for each in sorted(fit.sightings)):
        seen[topic.kind, topic.subject][topic.variant] = sighting
    found = list(_absent(projection, fit, seen)) if fit.items else []
    for (kind, subject), variants in seen.items():
        if kind in _WORDS:
            found += (_worded(fit, seen, kind, subject, variant) for variant in variants)
        elif kind == "doubled":
            found += _doubled(fit, variants)
        elif kind == "typed" and len(variants) > 1:
            rarest = min(variants.values(), key=lambda each: each.count)
            types = " and ".join(_TYPE_NAMES[each] for each in variants)
            problem = f"{subject} is stored as {types}, which sort apart"
            found.append(
                Misfit("mixed", subject, rarest.count, rarest.key, problem, 'add as = "number" or "text"')
            )
        elif kind == "numeral" and len(variants) > 1 and ("wordy", subject) not in seen:
            problem = f'{subject} holds numbers as text, so "100" sorts before "40"'
            example = next(iter(variants.values())).key
            found.append(Misfit(kind, subject, _count(variants), example, problem, 'add as = "number"'))
    return sorted(found, key=lambda each: not each.stops)


_Seen = dict[tuple[Kind, str], dict[str, Sighting]]


def _items(count: int) -> str:
    return f"{count:,} item{'s' * (count != 1)}"


def _count(variants: dict[str, Sighting]) -> int:
    return sum(each.count for each in variants.values())


def _is_most(part: int, others: int) -> bool:
    return part + others >= ENOUGH and part > others


def _worded(fit: Fit, seen: _Seen, kind: Kind, subject: str, variant: str) -> Misfit:
    sighting = seen[kind, subject][variant]
    problem, remedy = (text.format(subject=subject, variant=variant) for text in _WORDS[kind])
    if kind == "rejected" and subject.startswith("partition field"):
        remedy = 'go into it with each = { one = "FIELD" }, and partition by one or one.NAME'
    failing = fit.left_out[f"where fails on {subject}"]
    stops = {
        "unreadable": _is_most(sighting.count, _count(seen.get(("readable", subject), {}))),
        "rejected": _is_most(fit.left_out["rejected"], fit.listed),
        "by type": _is_most(min(sighting.count, failing), fit.listed),
    }
    return Misfit(kind, subject, sighting.count, sighting.key, problem, remedy, stops.get(kind, False))


def _doubled(fit: Fit, variants: dict[str, Sighting]) -> Iterator[Misfit]:
    stops = _is_most(_count(variants), fit.listed - _count(variants))
    for wider, sighting in variants.items():
        problem = "entities are live under several keys, and a listing shows only the greatest"
        yield Misfit(
            "doubled", "identity", sighting.count, sighting.key, problem, doubled_remedy(wider), stops
        )


def doubled_remedy(wider: str) -> str:
    return f"if they are different things, write identity = [{wider}]" if wider else "delete all but one"


def _absent(projection: Projection, fit: Fit, seen: _Seen) -> Iterator[Misfit]:
    definition = projection.definition
    parsed = definition.parsed.keys() - definition.parse.keys()
    absent = [
        each for each in projection.scopes.fields if ("present", each) not in seen and each not in parsed
    ]
    # A computed name is mostly absent because an attribute is.
    stored = [each for each in absent if each.partition(".")[0] not in definition.let | definition.each]
    for field in stored or absent:
        near, like, inside = (
            next(iter(seen.get((kind, field), ())), None) for kind in ("near", "like", "inside")
        )
        remedy = "correct its name, unless it is yet to be written"
        if near or like:
            remedy = f"did you mean {near or like!r}?"
        if inside:
            example = f'each = {{ one = "{inside}" }}, and then one{field.removeprefix(inside)}'
            remedy = f"{inside} is a list, which a path cannot enter; write {example}"
        yield Misfit("absent", field, fit.items, None, f"no item has {field}", remedy, stops=bool(near))
