"""`sortview query`."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from sortview.errors import QueryError
from sortview_processor.cli import options, terminal

if TYPE_CHECKING:
    from sortview.dynamo.table import Table
    from sortview.reading.merge import Reading
    from sortview.reading.paging import Rows
    from sortview.values import Value


def query(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The projection.")],
    table: options.Table,
    partition: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PARTITION]...", help="A value for each partition field; several, if there is one field."
        ),
    ] = None,
    others: Annotated[
        list[str] | None,
        typer.Option("--or", metavar="FIELD=VALUE", help="Merge in another partition; repeatable."),
    ] = None,
    match: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FIELD=VALUE", help="Fix a leading sort field. Repeat a field for any of several."
        ),
    ] = None,
    start: Annotated[
        str | None, typer.Option("--from", metavar="VALUE", help="First value of the next sort field.")
    ] = None,
    end: Annotated[
        str | None, typer.Option("--to", metavar="VALUE", help="Its last value, inclusive.")
    ] = None,
    prefix: Annotated[
        str | None, typer.Option(metavar="TEXT", help="How the next sort field begins.")
    ] = None,
    reverse: Annotated[bool, typer.Option("--reverse", help="Read backwards.")] = False,
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="Rows to a page.")] = None,
    cursor: Annotated[
        str | None, typer.Option(metavar="CURSOR", help="Continue from an earlier page.")
    ] = None,
    offset: Annotated[int, typer.Option(min=0, metavar="N", help="Rows to skip.")] = 0,
    fresh: Annotated[
        list[str] | None, typer.Option(metavar="JSON", help="Show this source key as it is now; repeatable.")
    ] = None,
    around: Annotated[
        str | None, typer.Option(metavar="JSON", help="This source key's row, and --limit (5) either side.")
    ] = None,
    position: Annotated[
        str | None, typer.Option(metavar="JSON", help="Print how many rows come before this source key's.")
    ] = None,
    count: Annotated[bool, typer.Option("--count", help="Print only the number of rows.")] = False,
    counts: Annotated[
        bool, typer.Option("--counts", help="Count each value of the next sort field.")
    ] = False,
    summed: Annotated[str | None, typer.Option("--sum", metavar="FIELD", help="Print a field's sum.")] = None,
    stale_ok: Annotated[bool, typer.Option("--stale-ok", help="Read it though its stream is off.")] = False,
    explain: Annotated[bool, typer.Option("--explain", help="Print each branch's Query instead.")] = False,
    as_json: options.Json = False,
) -> None:
    """Read a listing, all of it unless limited.

    A match finds 40 or true whether it is stored so or as text. In JSON quotes it is only text.

    \b
    Example:
      sortview query tickets_by_status 'TEAM#7' --match status=open --limit 20
    """
    from sortview.dynamo.table import Table
    from sortview.reading import counting, paging
    from sortview.reading.fresh import source_key
    from sortview.reading.reader import Reader
    from sortview_processor.cli import arguments

    wholes = {
        "--count": count,
        "--counts": counts,
        "--sum": summed,
        "--position": position,
        "--around": around,
    }
    paged = {"--cursor": cursor, "--offset": offset, "--fresh": fresh, "--limit": limit and not around}
    chosen = [option for option, given in (wholes | paged).items() if given]
    if len(chosen) > 1 and chosen[0] in wholes:
        raise QueryError(f"{chosen[0]} does not go with {chosen[1]}; leave one out")
    reader = Reader(storage := Table(table), name, stale_ok)
    generation = reader.generation(cursor)
    values = arguments.partition_values(generation, partition or [], others or [])

    def answer(reading: "Reading") -> Callable[[], None]:
        """Nothing is printed until the reader has checked the arguments against the rows."""
        if explain:
            return partial(_explain, storage, reading, cursor, limit, as_json)
        if counts:
            return partial(_print_counts, counting.counts(reading), as_json)
        if count or summed:
            return partial(
                terminal.say_json, counting.total(reading, summed) if summed else counting.count(reading)
            )
        if text := position or around:
            key = source_key(generation, arguments.key(text))
            if position:
                return partial(terminal.say_json, paging.position(reading, key))
            return partial(_print_rows, reading, paging.around(reading, key, limit or 5), values, as_json)
        return partial(_print_rows, reading, paging.page(reading, limit, cursor, offset), values, as_json)

    keys = [arguments.key(text) for text in fresh or ()]
    likelier, other = arguments.asks(generation, values, match or [], (start, end), prefix, reverse)
    for ask in (likelier, other):
        try:
            with reader.reading(ask, cursor=cursor, fresh=keys) as reading:
                show = answer(reading)
            break
        except QueryError:
            if ask is other or other == likelier:
                raise
    show()


def _print_rows(reading: "Reading", rows: "Rows", values: list[list[str]], as_json: bool) -> None:
    from sortview.values import read_item
    from sortview_processor.cli import listings

    generation, items = reading.selection.generation, [read_item(row.item) for row in rows.found]
    if as_json:
        listings.print_json(generation, [each if each[1:] else each[0] for each in values], items)
    else:
        listings.print_table(generation, [" or ".join(each) for each in values], items)
    following, preceding = rows.cursors(reading)
    if preceding:
        terminal.note(f"Rows come before: --cursor {preceding}")
    if following:
        terminal.note(f"More rows follow: --cursor {following}")


def _print_counts(counts: "list[tuple[Value | None, int]]", as_json: bool) -> None:
    from sortview.values import plain
    from sortview_processor.cli.listings import cell

    if not as_json:
        terminal.table(["value", "rows"], [[cell(value), f"{rows:,}"] for value, rows in counts], right=[1])
    for value, rows in counts if as_json else ():
        terminal.say_json({"value": value and plain(value), "count": rows})


def _explain(
    table: "Table", reading: "Reading", cursor: str | None, limit: int | None, as_json: bool
) -> None:
    import json
    import shlex

    from sortview.reading.cursors import resume

    for each in reading.queries(resume(reading.selection, cursor) if cursor else None, None).values():
        text = json.dumps(table.request(each._replace(limit=limit)))
        print(text if as_json else f"aws dynamodb query --cli-input-json {shlex.quote(text)}")
