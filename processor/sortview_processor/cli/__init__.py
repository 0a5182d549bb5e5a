"""The `sortview` command. Each command imports what it needs when it runs, so `--help` is quick."""

import os
import sys
from typing import Annotated

import typer

from sortview.errors import SortviewError
from sortview_processor.cli import (
    apply,
    compare,
    local,
    package,
    preview,
    query,
    replay,
    status,
    stream,
    verify,
)
from sortview_processor.cli.terminal import note

app = typer.Typer(
    help="Sorted, separately keyed listings of a DynamoDB table, kept in step by its stream.",
    epilog="Exits 0 on success, 1 if verify or status finds a problem, 2 on bad input or a failed call.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    preview.preview,
    replay.replay,
    stream.record,
    apply.apply,
    stream.follow,
    query.query,
    status.status,
    verify.verify,
    package.package,
    local.local,
    compare.compare,
):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"sortview {version('sortview')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # JSON is UTF-8 whatever the locale, and a table must not fail on a character.
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        _run()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more at exit.
        if isinstance(error, BrokenPipeError):
            sys.exit(141)  # As the shell reports any tool whose reader has gone.
        note(f"error: {error}; check the path, its permissions and the free space")
        sys.exit(2)


def _run() -> None:
    try:
        app()
    except SortviewError as error:
        note(f"error: {error}")
        sys.exit(2)
    except MemoryError:
        pass  # Leaving this block frees what the traceback holds, which the message needs.
    except SystemExit as stop:
        if isinstance(stop.__context__, BrokenPipeError):  # Typer would exit 1, which means "drift found".
            raise stop.__context__ from None
        sys.stdout.flush()
        raise
    note("error: out of memory; give it fewer items at a time, include less, or allow it more")
    sys.exit(2)
