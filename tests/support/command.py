"""Running the `sortview` command in this process, through its real entry point."""

import io
import json
import sys
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from sortview_processor.cli import main

COMMAND = Path(sys.executable).with_name("sortview")
"""The installed script, for tests that need a process of its own."""


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line, parse_float=Decimal) for line in self.out.split("\n") if line]

    @property
    def items(self):
        assert self.code == 0, self.err
        return [line["item"] for line in self.lines]


def sortview(*arguments, stdin=b""):
    out, err = io.TextIOWrapper(io.BytesIO()), io.StringIO()
    given = io.TextIOWrapper(io.BufferedReader(io.BytesIO(stdin)))
    code = 0
    with mock.patch.multiple(
        sys, argv=["sortview", *map(str, arguments)], stdin=given, stdout=out, stderr=err
    ):
        try:
            main()
        except SystemExit as stop:
            code = stop.code
    return Result(code, out.buffer.getvalue().decode(), err.getvalue())
