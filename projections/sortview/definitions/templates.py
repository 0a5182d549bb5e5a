"""Templates such as `STATUS#{status}#TICKET#{ticket}`, which take fields out of composite text.

Matching never backtracks across fields, so its time follows the length of the text.
"""

import re
from collections.abc import Mapping, Sequence
from string import Formatter


class Template:
    """Raises ValueError for a template that cannot be used."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._literals, self.names, self._free = _pieces(text)
        self.opening = self._literals[0]
        # The fields before `{name:any}` are matched from the left, and those after it from the right.
        if self._free is None:
            self._left = _pattern(self._literals, self.names, r"\Z")
            self._right = _mirrored(self._literals, self.names, r"\Z")
        else:
            at = self.names.index(self._free)
            self._left = _pattern(self._literals[: at + 1], self.names[:at])
            self._right = _mirrored(self._literals[at + 1 :], self.names[at + 1 :])

    def match(self, text: str) -> dict[str, str] | None:
        if not (left := self._left.match(text)):
            return None
        if self._free is None:
            return left.groupdict()
        right = self._right.match(text[::-1])
        if not right or not (middle := text[left.end() : len(text) - right.end()]):
            return None
        return left.groupdict() | {self._free: middle} | _unmirrored(right)

    def matches_two_ways(self, text: str) -> bool:
        """Whether reading from the right would give other fields than reading from the left."""
        if self._free is not None or all("#" in between for between in self._literals[1:-1]):
            return False
        right = self._right.match(text[::-1])
        return right is not None and _unmirrored(right) != self.match(text)

    def fill(self, fields: Mapping[str, str]) -> str:
        after = zip(self.names, self._literals[1:], strict=True)
        return self.opening + "".join(fields[name] + literal for name, literal in after)


def _pieces(template: str) -> tuple[list[str], list[str], str | None]:
    """The text around the fields, their names, and the name of the one that may hold anything."""
    literals, names, free = [""], list[str](), None
    try:
        pieces = list(Formatter().parse(template))
    except ValueError:
        raise ValueError("has an unmatched brace; write a literal one as {{ or }}") from None
    for literal, name, spec, conversion in pieces:
        literals[-1] += literal
        if name is None:
            continue
        if not name.isidentifier() or spec not in ("", "any") or conversion:
            raise ValueError("needs a plain name in each pair of braces, such as {status} or {path:any}")
        if name in names:
            raise ValueError(f"uses {{{name}}} twice; give each field its own name")
        if names and not literals[-1]:
            raise ValueError(f"has nothing between {{{names[-1]}}} and {{{name}}} to tell them apart")
        if spec and free:
            raise ValueError("has two :any fields, which could not be told apart; keep one")
        free = name if spec else free
        names.append(name)
        literals.append("")
    return literals, names, free


def _pattern(literals: Sequence[str], names: Sequence[str], end: str = "") -> re.Pattern[str]:
    escaped = [re.escape(literal) for literal in literals]
    escaped[-1] += end
    # Atomic groups: each field ends at the first place it can.
    groups = (f"(?>(?P<{name}>[^#]+?){after})" for name, after in zip(names, escaped[1:], strict=True))
    return re.compile(escaped[0] + "".join(groups))


def _mirrored(literals: Sequence[str], names: Sequence[str], end: str = "") -> re.Pattern[str]:
    return _pattern([literal[::-1] for literal in reversed(literals)], names[::-1], end)


def _unmirrored(found: re.Match[str]) -> dict[str, str]:
    return {name: text[::-1] for name, text in found.groupdict().items()}
