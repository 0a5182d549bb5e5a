"""Writing to the terminal. Results go to stdout, all else to stderr, and users' text stays text."""

import os
import sys
import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager

_UNSAFE = {"Cc", "Cf", "Cs", "Zl", "Zp"}
_JOINERS = "\u200c\u200d"  # Emoji and several scripts are spelled with these.


def safe(text: str) -> str:
    """Control and invisible characters spelled out, so that no text can move the cursor, hide or reorder."""
    if text.isprintable():
        return text
    return "".join(
        ascii(each)[1:-1] if unicodedata.category(each) in _UNSAFE and each not in _JOINERS else each
        for each in text
    )


def say(text: str = "") -> None:
    print(safe(text))


def note(text: str) -> None:
    sys.stdout.flush()  # Keeps the two in order when they share a pipe.
    print(safe(text), file=sys.stderr)


def heading(text: str) -> None:
    print(_styled(safe(text), "1"))


def say_json(data: object) -> None:
    from sortview.values import visible_json

    sys.stdout.write(visible_json(data) + "\n")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def price(dollars: float) -> str:
    return f"${dollars:,.2f}" if dollars >= 0.01 else "under $0.01"


def _styled(text: str, code: str) -> str:
    # Through a pipe, or under NO_COLOR, there are no escapes at all.
    return f"\x1b[{code}m{text}\x1b[0m" if sys.stdout.isatty() and not os.environ.get("NO_COLOR") else text


def table(header: Sequence[str], rows: Sequence[Sequence[str]], right: Collection[int] = ()) -> None:
    """Aligned columns. rich's Table would take longer to draw a long listing than replay takes to make it."""
    columns = []
    for index, cells in enumerate(zip(header, *rows, strict=True)):
        texts = [safe(cell) for cell in cells]
        widths = [len(text) if text.isascii() else _width(text) for text in texts]
        full = max(widths)
        pad = str.rjust if index in right else str.ljust
        padded = [pad(text, full + len(text) - width) for text, width in zip(texts, widths, strict=True)]
        columns.append([padded[0], "─" * full, *padded[1:]])
    title, rule, *lines = [f"  {'  '.join(cells)}".rstrip() for cells in zip(*columns, strict=True)]
    print(title, _styled(rule, "2"), *lines, sep="\n")


def _width(text: str) -> int:
    from rich.cells import cell_len

    return cell_len(text)


@contextmanager
def progress(
    label: str, total: int | None, *, done: int = 0, unit: str = "items", wanted: bool = True
) -> Iterator[Callable[[int], None]]:
    """A bar on a terminal; elsewhere nothing. It gives the function that advances it."""
    if not (wanted and sys.stderr.isatty()):
        yield lambda amount: None
        return
    from rich import progress as bars
    from rich.console import Console

    amount = bars.DownloadColumn() if unit == "bytes" else bars.TextColumn(f"{{task.completed:,}} {unit}")
    columns = (bars.TextColumn(label), bars.BarColumn(), amount, bars.TimeRemainingColumn())
    console = Console(stderr=True)
    with bars.Progress(*columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task(label, total=total or None, completed=done)
        yield lambda amount: bar.advance(task, amount)
