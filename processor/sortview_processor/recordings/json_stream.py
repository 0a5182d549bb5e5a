"""Walking through a JSON text too large to hold, knowing the line that each value starts on.

The standard decoder does the parsing. Streaming parsers give no positions, and must be told a file's shape.
"""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import TextIO

from sortview.errors import RecordError

MAX_VALUE_CHARACTERS = 16_000_000  # Room for a failure document, which holds a 6 MB event as escaped text.
_CHUNK = 1 << 16
_NOT_SPACE = re.compile("[^ \t\r\n\ufeff]")  # Joining files leaves their byte-order marks between values.
_TRAILING_COMMA = re.compile(r",\s*[}\]]")
DECODER = json.JSONDecoder(parse_float=Decimal)
_HABITS = {"/#": "comments", "`": "code fences", "'“”": 'other quotes than "'}
_AS_JSON = "log it with json.dumps(event) or JSON.stringify(event), or use `sortview record`"
_NOT_JSON = {
    re.compile(r"(\[[A-Z]+]|[A-Z]+|\d{4}-\d\d-\d\d[T ]\d\d:\d\d\S*)[\t ][^\n]*[{\[]"): (
        "this is a log line, with a time or request id before the event; cut each line up to its first {, "
        "as with sed 's/^[^{]*//'"
    ),
    re.compile(r"""(\[\s*)?(\{\s*('\w+':|\w+ ?[:=]|:\w+ ?=>|"\w+" ?=>)|map\[|&?\{[\[{]|[\w.]+[({]\w+=)"""): (
        f"this event was printed by a language's own rules, not as JSON; {_AS_JSON}"
    ),
}


def _broken(problem: str, found: str) -> RecordError:
    """Only the one character found is quoted, since the message may be logged."""
    if found:
        habit = "".join(f" (JSON allows no {name})" for marks, name in _HABITS.items() if found in marks)
        problem += f", found {found!r}{habit}"
    return RecordError(f"broken JSON: {problem}; correct the file there")


class JsonStream:
    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._text = ""
        self._at = self._start = 0
        self._lines = 1  # The line that `_text` begins on.

    @property
    def line(self) -> int:
        """Where the last value or mark began."""
        return self._lines + self._text.count("\n", 0, self._start)

    def peek(self) -> str:
        """The next character that is not white space; empty at the end."""
        while not (found := _NOT_SPACE.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._fill():
                return ""
        self._at = self._start = found.start()
        return found[0]

    def check_is_json(self) -> None:
        """Name the usual things that only look like JSON, at the start of a top-level value."""
        if self._text.startswith('{"', self._at) and self._text.find("=>", self._at, self._at + 20) < 0:
            return
        if len(self._text) - self._at < 256:
            self._fill()
        for pattern, problem in _NOT_JSON.items():
            if pattern.match(self._text, self._at, self._at + 256):
                raise RecordError(problem)

    def take(self, pattern: re.Pattern[str]) -> str:
        """Step over a short pattern and return its text, if it starts at what was last peeked."""
        if len(self._text) - self._at < 256:
            self._fill()
        if not (found := pattern.match(self._text, self._at)):
            return ""
        self._at = found.end()
        return found[0]

    def expect(self, marks: str) -> str:
        if not (mark := self.peek()) or mark not in marks:
            raise _broken(f"expected {' or '.join(marks)}" if mark else "the file ends too soon", mark)
        self._at += 1
        return mark

    def value(self) -> object:
        self.peek()
        while True:
            try:
                value, self._at = DECODER.raw_decode(self._text, self._at)
                return value
            except json.JSONDecodeError as error:
                # A value that merely runs past what has been read fails near the end, or in its last string.
                unclosed = error.msg.startswith("Unterminated")
                if (unclosed or len(self._text) - error.pos < 16) and self._fill():
                    continue
                if unclosed or not (found := self._text[error.pos : error.pos + 1]):
                    self._start = self._at
                    raise _broken("the file ends inside this value", "") from None
                self._start = error.pos
                # The error points at the bracket or, from Python 3.13, at the comma.
                comma = _TRAILING_COMMA.match(self._text, self._text.rfind(",", 0, error.pos + 1))
                if comma and comma.end() > error.pos:
                    raise _broken("JSON allows no trailing commas", "") from None
                raise _broken(error.msg.removesuffix(" at"), found) from None
            except (RecursionError, ValueError, ArithmeticError):
                raise RecordError("JSON nested too deeply, or with too long a number; correct it") from None

    def elements(self) -> Iterator[object]:
        """The values of an array whose `[` has been taken."""
        if self.peek() == "]":
            self.expect("]")
            return
        yield self.value()
        while self.expect(",]") == ",":
            yield self.value()

    def _fill(self) -> bool:
        held = len(self._text) - self._at
        if held > MAX_VALUE_CHARACTERS:
            raise RecordError(
                f"one record is over {MAX_VALUE_CHARACTERS:,} characters; is a quote left open?"
            )
        if not (more := self._file.read(max(_CHUNK, held))):
            return False
        self._lines += self._text.count("\n", 0, self._at)
        self._text = self._text[self._at :] + more
        self._at = self._start = 0
        return True
