"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

DEFAULT_DEFINITIONS = Path("projections/definitions.toml")

Definitions = Annotated[
    Path, typer.Option("-d", "--definitions", metavar="FILE", help="The definitions file.")
]
Table = Annotated[
    str, typer.Option("--table", envvar="SORTVIEW_TABLE", metavar="TABLE", help="The projection table.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON Lines.")]
Rate = Annotated[int, typer.Option(min=0, metavar="N", help="Items scanned a second; 0 for no limit.")]
