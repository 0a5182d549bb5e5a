"""Finding a definition's fields in an item: attributes, dotted paths, and names parsed from templates."""

import re
from collections.abc import Iterable
from string import Formatter

from sortview.values import Item, Value


def lookup(item: Item, field: str) -> Value | None:
    """A field's value. An attribute literally named `a.b` wins over the path; NULL counts as missing."""
    value = item.get(field)
    if value is not None and "NULL" not in value:
        return value
    if "." not in field:
        return None
    value = {"M": item}
    for step in field.split("."):
        if "M" not in value or (value := value["M"].get(step)) is None:
            return None
    return None if "NULL" in value else value


def copy_fields(item: Item, fields: Iterable[str], start: Item) -> Item:
    """`start` and each of the fields, placed where `lookup` finds it again: a path becomes nested maps."""
    copy = start.copy()
    for field in fields:
        value = item.get(field)
        if value is not None and "NULL" not in value:
            copy[field] = value
        elif "." in field and (value := lookup(item, field)):
            *parents, leaf = field.split(".")
            level = copy
            for step in parents:
                inner = dict(level[step]["M"]) if step in level else {}  # The item may share the old map.
                level[step] = {"M": inner}
                level = inner
            level[leaf] = value
    return copy


def compile_template(template: str) -> re.Pattern[str]:
    """`STATUS#{status}` as a pattern with a named group per field. Raises ValueError."""
    literals, names = [""], list[str]()
    try:
        pieces = list(Formatter().parse(template))
    except ValueError:
        raise ValueError("has an unmatched brace; write a literal one as {{ or }}") from None
    for literal, name, spec, conversion in pieces:
        literals[-1] += re.escape(literal)
        if name is None:
            continue
        if not name.isidentifier() or spec or conversion:
            raise ValueError("needs a plain name in each pair of braces, such as {status}")
        if name in names:
            raise ValueError(f"uses {{{name}}} twice; give each field its own name")
        if names and not literals[-1]:
            raise ValueError(f"has nothing between {{{names[-1]}}} and {{{name}}} to tell them apart")
        names.append(name)
        literals.append("")
    literals[-1] += r"\Z"
    # Atomic groups: each field ends at the first place it can, so matching never backtracks across fields.
    groups = (f"(?>(?P<{name}>[^#]+?){after})" for name, after in zip(names, literals[1:], strict=True))
    return re.compile(literals[0] + "".join(groups))
