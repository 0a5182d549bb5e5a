import gzip
import io
import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sortview.errors import RecordError
from sortview_processor.recordings import json_stream
from sortview_processor.recordings.event_files import read_files, read_stream, records_in
from sortview_processor.recordings.json_stream import JsonStream
from tests.support.desk import ticket
from tests.support.events import json_lines, record

RECORDS = [
    record(1, None, ticket(1, subject="naïve ✓")),
    record(2, ticket(1), ticket(1, "pending")),
    record(3, ticket(1), None),
]
EVENT = json.dumps({"Records": RECORDS}, indent=2, ensure_ascii=False)
NOTICE = {"requestContext": {}, "DDBStreamBatchInfo": {"shardId": "s"}}
DATED = [
    each | {"dynamodb": each["dynamodb"] | {"ApproximateCreationDateTime": "2027-01-01T01:00:00+01:00"}}
    for each in RECORDS
]


def read(text):
    return list(read_stream(JsonStream(io.StringIO(text)), "events.json", records_in))


def essence(records):
    return [(each.key, each.image, each.sequence) for each in records]


SHAPES = {
    "lambda event": EVENT,
    "events in a row": "".join(json.dumps({"Records": [each]}) for each in RECORDS),
    "json lines": json_lines(RECORDS),
    "pipes array": json.dumps(RECORDS),
    "array of events": json.dumps([{"Records": RECORDS}, {"Records": []}]),
    "inner objects": json_lines(each["dynamodb"] for each in RECORDS),
    "get-records": json.dumps({"Records": DATED, "NextShardIterator": "x"}),
    "records not first": json.dumps({"NextShardIterator": "x", "Records": RECORDS}),
    "failure document": json.dumps(NOTICE | {"payload": EVENT}),
    "failure document with an object": json.dumps(NOTICE | {"payload": {"Records": RECORDS}}),
    "piped to SQS": json.dumps({"Records": [{"body": json.dumps(each)} for each in RECORDS]}),
    "piped to SNS": json.dumps({"Records": [{"Sns": {"Message": json.dumps(each)}} for each in RECORDS]}),
    "piped to a bus": json_lines(
        {"detail-type": "Event from aws:dynamodb", "detail": each} for each in RECORDS
    ),
    "mixed, joined with their marks": json.dumps(RECORDS[:1])
    + "\ufeff"
    + json.dumps({"Records": RECORDS[1:]}),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("chunk", [1, 300, 1 << 16])
def test_every_shape_gives_the_same_records(shape, chunk, monkeypatch):
    expected = essence(read(json_lines(RECORDS)))
    monkeypatch.setattr(json_stream, "_CHUNK", chunk)
    assert len(expected) == 3
    assert essence(read(SHAPES[shape])) == expected


@pytest.mark.parametrize(
    ("name", "encoding"), [("e.json", "utf-8-sig"), ("e.json", "utf-16"), ("e.json.gz", "utf-8")]
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, name, encoding):
    data = EVENT.replace("\n", "\r\n").encode(encoding)
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    assert essence(read_files([str(tmp_path / name)], records_in)) == essence(read(EVENT))


def test_a_huge_event_is_read_as_a_stream():
    file = io.StringIO(json.dumps({"Records": RECORDS * 2000}))
    next(read_stream(JsonStream(file), "events.json", records_in))
    assert file.tell() < len(file.getvalue()) / 10


def test_an_image_typed_without_its_key_gets_it():
    (only,) = read('{"Keys": {"Id": {"N": 101}}, "NewImage": {"a": {"S": "x"}}}')
    assert only.image == {"a": {"S": "x"}, "Id": {"N": "101"}}


def changed(**body):
    return json.dumps(RECORDS[0] | {"dynamodb": RECORDS[0]["dynamodb"] | body})


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ('{"Keys": oops}\n' + json_lines(RECORDS), "broken JSON: Expecting value"),
        (json.dumps(RECORDS[0])[:-30], "the file ends inside this value"),
        ('{"Keys": {},}', "JSON allows no trailing commas"),
        ('{"Keys": }', "Expecting value, found '}'; correct"),
        ('{"Keys": ",}"]', "found ']'; correct"),
        ("// A note.", "JSON allows no comments"),
        ("```json", "JSON allows no code fences"),
        ("[" * 100_000, "nested too deeply"),
        ("7", "not a JSON object"),
        ('{"name": "package"}', "not a DynamoDB stream record"),
        ('{"Item": {"PK": {"S": "1"}}}', "table export"),
        ('{"Records": [{"kinesis": {"data": "e30="}}]}', "turn on DynamoDB Streams"),
        (json.dumps(NOTICE), "run `sortview verify --repair`"),
        (json.dumps(RECORDS[0] | {"recordFormat": "application/json"}), "turn on DynamoDB Streams"),
        ("2027-01-01T09:00:00.000Z\t8f2c-11\tINFO\t" + changed(), "this is a log line"),
        ("[INFO]\t2027-01-01T09:00:00.000Z\t8f2c-11\t" + changed(), "this is a log line"),
        ("{\n  Records: [ [Object] ]\n}", "printed by a language's own rules"),
        (repr({"Records": RECORDS}), "printed by a language's own rules"),
        ("{Records=[{eventID=1}]}", "printed by a language's own rules"),
        ('{"Records"=>[]}', "printed by a language's own rules"),
        ("map[Records:[]]", "printed by a language's own rules"),
        (changed(NewImage={"status": "open"}), "attribute 'status': expected a typed value"),
        (changed(SequenceNumber="abc"), "SequenceNumber must be"),
        (changed(Keys={"PK": {"BOOL": True}}), "must be an S, N or B"),
    ],
    ids=lambda text: text[:24],
)
def test_a_refusal_gives_file_position_and_cause(bad, cause):
    with pytest.raises(RecordError) as refusal:
        read(json_lines(RECORDS * 100) + bad)
    assert str(refusal.value).startswith("events.json, line 301, record 301: ")
    assert cause in str(refusal.value)


def test_an_event_cut_short_anywhere_is_never_taken_for_whole():
    text = json.dumps({"Records": RECORDS[1:]})
    for end in range(1, len(text)):
        with pytest.raises(RecordError, match="broken JSON"):
            read(text[:end])


def test_an_endless_value_is_refused_without_reading_it_all():
    file = io.StringIO('"' + "x" * (3 * json_stream.MAX_VALUE_CHARACTERS))
    with pytest.raises(RecordError, match="is a quote left open"):
        next(read_stream(JsonStream(file), "events.json", records_in))
    assert file.read(1)


words = st.sampled_from(
    [
        "Records",
        "dynamodb",
        "Keys",
        "NewImage",
        "OldImage",
        "SequenceNumber",
        "eventName",
        "payload",
        "S",
        "N",
        "B",
        "M",
        "L",
        "SS",
        "NS",
        "1",
    ]
)
documents = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | words,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=2),
    max_leaves=6,
)


@settings(max_examples=300)
@given(st.sampled_from(["Keys", "NewImage", "SequenceNumber", "StreamViewType", None]), documents)
def test_any_json_gives_records_or_our_own_error(member, junk):
    records = []
    with suppress(RecordError):
        records = read(changed(**{member: junk}) if member else json.dumps(junk))
    assert all(each.key for each in records)
