"""QueryFunction: the reader, for programs in other languages. docs/adopting.md has its protocol."""

import json
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from sortview import errors
from sortview.errors import QueryError, SortviewError
from sortview.reading import counting, paging
from sortview.reading.cursors import Start, read_cursor
from sortview.reading.fresh import plain_key, source_key
from sortview.reading.merge import Reading
from sortview.reading.reader import Reader
from sortview.reading.selection import Ask, any_of
from sortview.values import Item, plain, read_item, to_json
from sortview_processor import runtime

MAX_ANSWER_BYTES = 5_500_000  # Of Lambda's 6 MB.
PAGE_BYTES = 5_000_000
MAX_LIMIT = 1_000

_ERROR_TYPES = (
    *(errors.StaleError, errors.NotReadyError, errors.UnknownProjectionError, errors.CursorError),
    *(errors.QueryError, errors.CatalogError, errors.AwsError, SortviewError),
)


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    operation: Literal["query", "around", "position", "count", "counts", "sum"]
    projection: str
    partition: list[Any] = []
    match: dict[str, Any] | None = None
    start: Any = None
    end: Any = None
    prefix: str | None = None
    reverse: bool = False
    limit: int | None = None
    cursor: str | None = None
    offset: int = 0
    fresh: list[dict[str, Any]] = []
    key: dict[str, Any] = {}
    count: int = 5
    field: str = ""
    consistent: bool = True
    stale_ok: bool = False


def handler(event: object, context: object) -> object:
    try:
        text = to_json(_answer(_request(event)))
        if len(text) > MAX_ANSWER_BYTES:
            raise QueryError("the answer would pass Lambda's limit; ask for a narrower range")
    except SortviewError as error:
        kind = next(each for each in _ERROR_TYPES if isinstance(error, each))
        return {"error": {"type": kind.__name__, "message": str(error)}}
    # The runtime rounds numbers to floats and may escape text to thrice its size, but sends bytes untouched.
    answer = json.loads(text)
    spelled = json.dumps(answer)
    is_exact = json.loads(spelled, parse_float=Decimal) == json.loads(text, parse_float=Decimal)
    return answer if is_exact and len(spelled) <= MAX_ANSWER_BYTES else text


def _request(event: object) -> Request:
    try:
        request = Request.model_validate(event)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"])) or "the request"
        raise QueryError(f"{where}: {problem['msg']}; see docs/adopting.md") from None
    if max(request.limit or 0, 2 * request.count) > MAX_LIMIT:
        raise QueryError(
            f"one answer holds at most {MAX_LIMIT:,} items; ask for fewer, and follow the cursor"
        )
    return request


@lru_cache(maxsize=64)
def _reader(table: str, projection: str, stale_ok: bool) -> Reader:
    return Reader(runtime.projection_store(), projection, stale_ok)


def _answer(request: Request) -> dict[str, object]:
    match = request.match and {field: _value(given) for field, given in request.match.items()}
    partition = [_value(given) for given in request.partition]
    ask = Ask(partition, match, _value(request.start), _value(request.end), request.prefix, request.reverse)
    reader = _reader(runtime.settings().table, request.projection, request.stale_ok)
    fresh = [plain_key(key) for key in request.fresh] if request.operation == "query" else []
    with reader.reading(ask, cursor=request.cursor, consistent=request.consistent, fresh=fresh) as reading:
        return _OPERATIONS[request.operation](reading, request)


def _value(given: object) -> object:
    """JSON has no binary, and Lambda rounds a long fraction on the way in, so a value may be tagged."""
    if not isinstance(given, dict):
        return given
    if isinstance(choices := given.get("any_of"), list):
        return any_of(*map(_value, choices))
    return plain_key({"value": given})["value"]


def _page(reading: Reading, rows: paging.Rows, back: bool = False) -> dict[str, object]:
    """Cut short if need be, at the end that is farthest from the cursor."""
    items, room = [], PAGE_BYTES
    for row in reversed(rows.found) if back else rows.found:
        if (room := room - len(to_json(item := plain({"M": read_item(row.item)})))) < 0:
            break
        items.append(item)
    if len(items) < len(rows.found):
        last = Start(reading.position(rows.found[-len(items) if back else len(items) - 1]), back)
        rows = rows._replace(preceding=last) if back else rows._replace(following=last)
    cursor, previous = rows.cursors(reading)
    return {"items": items[::-1] if back else items, "cursor": cursor, "previous": previous}


def _query(reading: Reading, request: Request) -> dict[str, object]:
    rows = paging.page(
        reading, 100 if request.limit is None else request.limit, request.cursor, request.offset
    )
    return _page(reading, rows, back=request.cursor is not None and read_cursor(request.cursor).start.back)


def _key(reading: Reading, request: Request) -> Item:
    return source_key(reading.selection.generation, plain_key(request.key))


def _counts(reading: Reading, request: Request) -> dict[str, object]:
    return {
        "counts": [
            {"value": value and plain(value), "count": rows} for value, rows in counting.counts(reading)
        ]
    }


_OPERATIONS: dict[str, Callable[[Reading, Request], dict[str, object]]] = {
    "query": _query,
    "around": lambda reading, request: _page(
        reading, paging.around(reading, _key(reading, request), request.count)
    ),
    "position": lambda reading, request: {"position": paging.position(reading, _key(reading, request))},
    "count": lambda reading, request: {"count": counting.count(reading)},
    "counts": _counts,
    "sum": lambda reading, request: {"sum": counting.total(reading, request.field)},
}
