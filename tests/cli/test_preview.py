import gzip
import json

import pytest

from tests.support import desk
from tests.support.command import sortview
from tests.support.desk import ticket
from tests.support.events import json_lines, wire

ITEMS = [ticket(1, subject="naïve"), ticket(2, priority=5), ticket(3, "closed")]
TYPED = [wire(item) for item in ITEMS]
FILES = {
    "plain.json": json.dumps(ITEMS, indent=2),
    "plain.jsonl": json_lines(ITEMS),
    "typed.jsonl": json_lines(TYPED),
    "scan.json": json.dumps({"Items": TYPED, "Count": 3, "ConsumedCapacity": None}),
    "document-client.json": json.dumps({"Count": 3, "Items": ITEMS}),
    "export.json.gz": json_lines({"Item": item} for item in TYPED),
}


@pytest.fixture
def preview(tmp_path):
    def run(*arguments, toml=desk.TICKETS, stdin=""):
        (tmp_path / "d.toml").write_text(toml)
        return sortview("preview", "-d", tmp_path / "d.toml", *arguments, stdin=stdin.encode())

    return run


@pytest.mark.parametrize("name", FILES)
def test_every_shape_of_file_gives_the_same_listing(preview, tmp_path, name):
    data = FILES[name].encode()
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    assert preview(tmp_path / name, "--key", "PK", "--json").items == desk.expected_tickets(ITEMS, "A")


def test_a_table_with_no_stream_is_sampled_and_nothing_is_written(preview, site):
    site.create_source(None).put(*ITEMS)
    tables = site.client.list_tables()["TableNames"]
    result = preview("--source", site.source, "--json")
    assert result.items == desk.expected_tickets(ITEMS, "A")
    assert site.client.list_tables()["TableNames"] == tables
    assert "largest listings: A (2); rows an item: 1 on average, 1 at most" in result.err
    assert "a build takes about 8 write units (under $0.01), and a move 6 ($3.75 a million)" in result.err


def test_a_long_listing_of_numbers_gets_a_step_for_ranks(preview):
    items = json_lines({"id": n, "score": n} for n in range(10_000))
    result = preview("-", "--key", "id", toml='[b]\npartition = []\nsort = "score"', stdin=items)
    assert 'count = { by = "score", step = 200 }' in result.err


def test_a_key_that_is_too_short_does_not_pass_unremarked(preview):
    assert (
        "2 items replaced another of the same key"
        in preview("-", "--key", "team", stdin=json_lines(ITEMS)).err
    )


def test_unlike_items_do_not_make_a_column_each(preview):
    items = json_lines({"id": n, f"own{n}": 1} for n in range(3000))
    result = preview(
        "-", "--key", "id", toml='[b]\npartition = []\nsort = "id"\ninclude = "all"', stdin=items
    )
    assert len(result.out) < 1_000_000
    assert "2,977 rarer attributes" in result.out


def test_json_hides_and_reorders_nothing(preview):
    text = "a\u202eb\u200b\x7f\U000e0041é"
    result = preview("-", "--key", "PK", "--json", stdin=json_lines([ticket(1, team=text, subject=text)]))
    assert (result.items[0]["subject"], result.out.rstrip("\n").isprintable()) == (text, True)


@pytest.mark.parametrize(
    ("arguments", "text", "cause"),
    [
        (["-"], "", "--key PK"),
        (
            ["-", "--key", "pk"],
            json_lines(ITEMS),
            "line 1, record 1: this item has no 'pk', which --key names; did you mean 'PK'?",
        ),
        (["-", "--key", "PK"], '{"PK": true}', "must be text or a number"),
        (["-", "--key", "PK"], '{"PK": "1", "n": 1e999}', "at most 38 digits"),
        (["-", "--key", "PK"], '{"Records": [{"dynamodb": {}}]}', "`sortview replay` reads those"),
        (["-", "--key", "PK"], '{"dataFileS3Key": "x"}', "export's manifest"),
    ],
)
def test_a_refusal_names_its_cause(preview, arguments, text, cause):
    result = preview(*arguments, stdin=text)
    assert (result.code, result.out) == (2, "")
    assert cause in result.err
