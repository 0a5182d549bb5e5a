"""`sortview query`."""

import json
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated

import typer

from sortview.errors import QueryError
from sortview_processor.cli import options, terminal

if TYPE_CHECKING:
    from sortview.reading.selection import Selection
    from sortview.stored.catalog import Generation
    from sortview.stored.rows import Projection


def query(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The projection.")],
    table: options.Table,
    partition: Annotated[
        list[str] | None, typer.Argument(metavar="[PARTITION]...", help="A value for each partition field.")
    ] = None,
    match: Annotated[
        list[str] | None, typer.Option(metavar="FIELD=VALUE", help="Fix a leading sort field; repeatable.")
    ] = None,
    start: Annotated[
        str | None, typer.Option("--from", metavar="VALUE", help="First value of the next sort field.")
    ] = None,
    end: Annotated[
        str | None, typer.Option("--to", metavar="VALUE", help="Its last value, inclusive.")
    ] = None,
    reverse: Annotated[bool, typer.Option("--reverse", help="Read backwards.")] = False,
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="Rows to a page.")] = None,
    cursor: Annotated[
        str | None, typer.Option(metavar="CURSOR", help="Continue from an earlier page.")
    ] = None,
    count: Annotated[bool, typer.Option("--count", help="Print only the number of rows.")] = False,
    explain: Annotated[bool, typer.Option("--explain", help="Print the Query request instead.")] = False,
    as_json: options.Json = False,
) -> None:
    """Read a listing, all of it unless limited.

    A value that reads as a number, true or false is one, unless its field is text or it is in JSON quotes.

    \b
    Example:
      sortview query tickets_by_status 'TEAM#7' --match status=open --limit 20
    """
    from sortview.dynamo.table import Table
    from sortview.reading.reader import Listing
    from sortview.reading.selection import partition_values
    from sortview.values import read_item
    from sortview_processor.cli import listings

    listing = Listing(Table(table), name)
    generation = listing.generation(cursor)
    projection = generation.projection
    values = partition_values(projection, [_unquote(text) for text in partition or ()])
    selection = _select(generation, values, match or [], start, end, reverse)
    if explain:
        request = selection.request(after=selection.resume(cursor) if cursor else "")
        _explain({"TableName": table} | request | ({"Limit": limit} if limit else {}), as_json)
    elif count:
        if limit or cursor:
            raise QueryError("--count counts the whole selection; leave out --limit and --cursor")
        print(listing.size(selection))
    else:
        rows, following = listing.page(selection, limit, cursor)
        show = listings.print_json if as_json else listings.print_table
        show(projection, values, [read_item(row) for row in rows])
        if following:
            terminal.note(f"More rows follow: --cursor {following}")


def _select(
    generation: "Generation",
    partition: list[str],
    pairs: list[str],
    start: str | None,
    end: str | None,
    reverse: bool,
) -> "Selection":
    from sortview.reading.selection import select

    projection = generation.projection
    match = {}
    for pair in pairs:
        field, equals, text = pair.partition("=")
        if not equals or field in match:
            raise QueryError(f"cannot use --match {pair}; give each field once, as FIELD=VALUE")
        match[field] = _typed(projection, field, text)
    bounded = next((field for field in projection.encoders if field not in match), "")
    low, high = (None if text is None else _typed(projection, bounded, text) for text in (start, end))
    return select(generation, partition, match, low, high, reverse)


def _typed(projection: "Projection", field: str, text: str) -> object:
    from sortview.values import number

    ranked = any(each.by == field and each.rank for each in projection.definition.sort)
    if projection.kinds.get(field) or ranked:  # These read text in their own way.
        return _unquote(text)
    if number(text) is not None:
        return Decimal(text)
    return {"true": True, "false": False}.get(text, _unquote(text))


def _unquote(text: str) -> str:
    if len(text) < 2 or not text[0] == text[-1] == '"':
        return text
    try:
        return str(json.loads(text))
    except ValueError:
        raise QueryError(f"{text} is not a JSON string; escape its inner quotes and backslashes") from None


def _explain(request: dict[str, object], as_json: bool) -> None:
    import shlex

    text = json.dumps(request)
    print(text if as_json else f"aws dynamodb query --cli-input-json {shlex.quote(text)}")
