"""The records in an event file, whatever holds them: events, arrays, JSON Lines or failure documents."""

import gzip
import io
import json
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Any

from sortview.errors import RecordError
from sortview_processor.engine.records import Record, read_record
from sortview_processor.recordings.json_stream import JsonStream

FAILURE_PREFIX = "aws/lambda/"
"""Where Lambda puts failure documents in its bucket."""

_OPENS_CONTAINER = re.compile(r'\[|\{\s*"Records"\s*:\s*\[')
_PROGRESS_EVERY = 2_000


def read_files(
    paths: Iterable[str], advance: Callable[[int], object] = lambda size: None
) -> Iterator[Record]:
    """The records of each file in turn; `-` is standard input. `advance` is told of the bytes read."""
    for path in paths:
        name = "standard input" if path == "-" else path
        try:
            with ExitStack() as stack:
                raw: Any = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
                data: Any = stack.enter_context(gzip.open(raw)) if path.lower().endswith(".gz") else raw
                text = io.TextIOWrapper(data, json.detect_encoding(data.peek(4)[:4]))
                stack.callback(text.detach)
                done = 0
                for count, record in enumerate(read_stream(JsonStream(text), name), 1):
                    yield record
                    if count % _PROGRESS_EVERY == 0 and raw.seekable():
                        advance(raw.tell() - done)
                        done = raw.tell()
        except UnicodeError as error:
            raise RecordError(
                f"{name}: not UTF-8 text; save it as UTF-8, or name it .gz if it is gzip"
            ) from error
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise RecordError(
                f"{name}: not a whole gzip file ({error}); fetch it again, or rename it"
            ) from error
        except OSError as error:
            raise RecordError(f"{name}: {error.strerror}; give the path of an event file") from error


def read_stream(stream: JsonStream, name: str) -> Iterator[Record]:
    count = 0
    try:
        for document in _documents(stream):
            for raw in unwrap(document):
                record = read_record(raw)
                count += 1
                yield record
    except RecordError as error:
        raise RecordError(f"{name}, line {stream.line}, record {count + 1}: {error}") from None


def _documents(stream: JsonStream) -> Iterator[object]:
    """Top-level values. The two containers that can be huge are opened, and their elements given singly."""
    while stream.peek():
        if not (opened := stream.take(_OPENS_CONTAINER)):
            yield stream.value()
            continue
        yield from stream.elements()
        if opened != "[":
            while stream.expect(",}") == ",":  # Such as NextShardIterator.
                member = stream.value()
                stream.expect(":")
                stream.value()
                if member == "Records":
                    raise RecordError("this event has Records twice; make it two events")


def unwrap(document: object) -> list[object]:
    """The raw records in an event or a failure document. Anything else is taken for a record."""
    if not isinstance(document, dict) or "dynamodb" in document:
        return [document]
    if "DDBStreamBatchInfo" in document or "payload" in document:
        if not (payload := document.get("payload")):
            raise RecordError(
                "this failure notice only points into the stream and holds no records; "
                "run `sortview verify --repair` with no file to mend whatever the batch left wrong"
            )
        if not isinstance(payload, str):
            return unwrap(payload)
        return [raw for inner in _documents(JsonStream(io.StringIO(payload))) for raw in unwrap(inner)]
    records = document.get("Records")
    return records if isinstance(records, list) else [document]
