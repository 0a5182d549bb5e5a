"""The records in an event file, whatever holds them: events, arrays, JSON Lines or failure documents."""

import gzip
import io
import json
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Any, TypeVar

from sortview.errors import RecordError
from sortview_processor.engine.records import Record, read_record
from sortview_processor.recordings.json_stream import JsonStream

FAILURE_PREFIX = "aws/lambda/"
"""Where Lambda puts failure documents in its bucket."""

_OPENS_CONTAINER = re.compile(r'\[|\{\s*"(Records|Items)"\s*:\s*\[')
_PROGRESS_EVERY = 2_000
_ENVELOPES = (("body",), ("Sns", "Message"), ("Message",), ("detail",))
"""Where SQS, SNS and EventBridge carry a record that a pipe has passed on."""

T = TypeVar("T")
Parse = Callable[[object], Iterable[T]]
"""Gives what one top-level value, or one element of a container, holds."""


def records_in(document: object) -> Iterator[Record]:
    return map(read_record, unwrap(document))


def read_files(
    paths: Iterable[str], parse: Parse[T], advance: Callable[[int], object] = lambda size: None
) -> Iterator[T]:
    """What each file holds, in turn; `-` is standard input. `advance` is told of the bytes read."""
    for path in paths:
        name = "standard input" if path == "-" else path
        try:
            with ExitStack() as stack:
                raw: Any = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
                data: Any = stack.enter_context(gzip.open(raw)) if path.lower().endswith(".gz") else raw
                text = io.TextIOWrapper(data, json.detect_encoding(data.peek(4)[:4]))
                stack.callback(text.detach)
                done = 0
                for count, record in enumerate(read_stream(JsonStream(text), name, parse), 1):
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
            raise RecordError(f"{name}: {error.strerror}; check the path") from error


def read_stream(stream: JsonStream, name: str, parse: Parse[T]) -> Iterator[T]:
    count = 0
    try:
        for document in _documents(stream):
            for each in parse(document):
                count += 1
                yield each
    except RecursionError:
        raise RecordError(f"{name}, line {stream.line}: nested too deeply; correct it") from None
    except RecordError as error:
        raise RecordError(f"{name}, line {stream.line}, record {count + 1}: {error}") from None


def _documents(stream: JsonStream) -> Iterator[object]:
    """Top-level values. The two containers that can be huge are opened, and their elements given singly."""
    while stream.peek():
        stream.check_is_json()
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
    """The raw records in an event, a failure document or a message. Anything else is taken for one."""
    if not isinstance(document, dict) or "dynamodb" in document:
        return [document]
    if "DDBStreamBatchInfo" in document or "payload" in document:
        if not (payload := document.get("payload")):
            raise RecordError(
                "this failure notice only points into the stream and holds no records; "
                "run `sortview verify --repair` with no file to mend whatever the batch left wrong"
            )
        return _unwrap_inner(payload)
    if isinstance(records := document.get("Records"), list):
        return [raw for each in records for raw in unwrap(each)]
    for path in _ENVELOPES:
        inner: object = document
        for name in path:
            inner = inner.get(name) if isinstance(inner, dict) else None
        if isinstance(inner, dict) or (isinstance(inner, str) and inner.lstrip().startswith(("{", "["))):
            return _unwrap_inner(inner)
    return [document]


def _unwrap_inner(inner: object) -> list[object]:
    """What another document holds, as an object or as text."""
    if not isinstance(inner, str):
        return unwrap(inner)
    return [raw for document in _documents(JsonStream(io.StringIO(inner))) for raw in unwrap(document)]
