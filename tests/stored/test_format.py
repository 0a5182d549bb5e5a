"""The table formats, pinned. If this fails, stored tables would be misread: add a format and a migration."""

import json
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import sortview
from sortview.definitions.loading import parse_definitions
from sortview.stored import ledger
from sortview.stored.catalog import Catalog, Source
from sortview_processor.builds import lifecycle
from sortview_processor.engine.changes import from_recording
from sortview_processor.engine.planner import NO_READS, plan
from sortview_processor.engine.records import read_record
from sortview_processor.storage.creation import create
from sortview_processor.storage.transaction import Transaction
from tests.support import desk
from tests.support.events import record
from tests.support.projections import generation, only_row, partitions, place

NOW = 1798761600
SCALARS = [
    0,
    8842,
    Decimal("-0.05"),
    "",
    "007",
    "a b!#é\U00010000",
    "x" * 500,
    b"\0\xff",
    b"y" * 500,
    False,
    None,
]
SORTS = {
    "": SCALARS,
    ', as = "text"': [7, True, b"\0"],
    ', as = "number"': ["007", "x"],
    ', as = "timestamp"': ["2027-01-01T02:00:00.5+02:00", 1798761600, 1798761600123],
    ', rank = ["open", "on hold"]': ["on hold", "other"],
}
EVERYTHING = """
[all]
parse = { PK = ["ORDER#{id}", "RETURN#{id:any}"] }
each = { line = "lines" }
let = { cost = "line.price*(line.n or 1)" }
where = "not (cost<0)"
partition = { by = "shop", as = "caseless" }
sort = [
  { by = "at", as = "timestamp", format = "%d/%m/%Y", descending = true },
  { by = "line.name", as = "caseless" },
]
include = ["cost"]
count = { by = "at", step = "month" }
sum = ["cost"]
shards = 4
"""


def golden(name):
    return json.loads(Path(__file__).with_name(name).read_text(encoding="utf-8"))


def sort_keys(table_format):
    return {
        f"{options}{direction} {value!r:.20}": only_row(
            place(
                f'partition = []\nsort = [{{ by = "x"{options}{direction} }}]',
                {"PK": "1", "x": value},
                table_format=table_format,
            )
        ).stamp.sk
        for options, values in SORTS.items()
        for direction in ("", ", descending = true")
        for value in values
    }


def row_keys(table_format):
    toml = 'partition = ["a", "b"]\nsort = ["a", "b", "c", "d", "e", "f"]'
    items = [
        {"PK": "k" * 99, "SK": 1, "a": "é" * 99, "b": 7},
        {"PK": b"\1", "SK": "s s", "a": "a b", "b": True},
    ]
    if table_format == 2:
        items.append(items[1] | {"a": " " * 300, "c": "c" * 99})
    placements = [
        place(toml, item, ("SK", "PK"), table_format) for item in [*items, items[1] | {"a": {"map": 1}}]
    ]
    return [generation(toml).row_key(*partitions(each), only_row(each).stamp.sk) for each in placements]


def write_of(built, keys, *changes, created=None):
    (job,) = from_recording(built, [read_record(record(*change, keys)) for change in changes])
    job.changes[-1].created = created
    return plan(job, ledger.NO_ENTRY, NO_READS, {}, NOW, "rev").writes[0]


def key_move():
    old, new = desk.moved_ticket(7), desk.moved_ticket(7, "pending", subject={"b": b"\0", "a": {2, 10}})
    return write_of(generation(desk.MOVED, table_format=1), ("PK", "SK"), (10**21, old, None), (5, None, new))


def marked_entry():
    return replace(key_move().entry, unfinished=True, rejected="a reason", refreshed=NOW, rows={}, live={})


def format_1():
    write = key_move()
    return {
        "sort keys": sort_keys(1),
        "row keys": row_keys(1),
        "ledger": write.job.generation.ledger_key(write.job.entity) | ledger.to_attributes(write.entry),
        "marked ledger": ledger.to_attributes(marked_entry()),
        "catalog": Catalog.from_item(golden("format-1.json")["catalog"]).to_item(),
    }


def order():
    lines = [{"name": "Éclair", "price": Decimal("2.5"), "n": 3}, {"name": "Bun", "price": 1}]
    item = {"PK": "ORDER#1", "shop": "Café", "at": "31/01/2027", "lines": lines}
    return write_of(generation(EVERYTHING), ("PK",), (5, None, item), created=NOW)


def format_2():
    transaction = Transaction("table", [order()])
    release = lifecycle.Release(parse_definitions(EVERYTHING), Source("Orders", ("PK",), "stream-arn"))
    catalog = lifecycle.date(lifecycle.register(Catalog(), release, NOW)[0], [1], NOW)
    return {
        "row keys": row_keys(2),
        "actions": transaction.actions(dict.fromkeys(transaction.tallies, 3)),
        "sealed ledger": ledger.to_attributes(ledger.Entry("rev", {}, {}, {}, sealed=True)),
        "catalog": lifecycle.mark_stale(catalog, [1], None).to_item(),
    }


def test_what_is_written_has_not_changed():
    assert format_1() == golden("format-1.json")
    assert format_2() == golden("format-2.json")
    assert sort_keys(2) == sort_keys(1) | {" 'xxxxxxxxxxxxxxxxxxx": f":{'x' * 500} :1"}


def test_what_was_stored_still_opens():
    first, second, write = golden("format-1.json"), golden("format-2.json"), key_move()
    assert ledger.from_attributes(write.job.name, first["ledger"]) == write.entry
    assert ledger.from_attributes(write.job.name, first["marked ledger"]) == marked_entry()
    assert ledger.from_attributes(order().job.name, second["actions"][0]["Put"]["Item"]) == order().entry
    for stored, toml in ((first, desk.TICKETS + desk.MOVED), (second, EVERYTHING)):
        opened = Catalog.from_item(stored["catalog"]).generations
        assert {each.name: each.definition for each in opened} == parse_definitions(toml)
        assert [each.text for each in opened] == [each.to_text() for each in parse_definitions(toml).values()]


def test_the_catalog_has_no_member_that_would_make_an_old_reader_refuse_it():
    first, second = (json.loads(golden(f"format-{n}.json")["catalog"]["generations"]["S"]) for n in (1, 2))
    assert first[0].keys() == second[0].keys()


def test_a_table_as_0_1_0_wrote_it_is_read_maintained_verified_and_not_rebuilt(site):
    old = golden("table-0.1.0.json")
    create(site.create_source(PK="S", SK="S").store)
    for item in old["source"]:
        site.client.put_item(TableName=site.source, Item=item)
    site.records()
    text = (
        json.dumps(old["table"])
        .replace(old["stream"], site.stream)
        .replace('\\"Tickets\\"', f'\\"{site.source}\\"')
    )
    for item in json.loads(text):
        site.store.put(item)
    assert {line["action"] for line in site.apply(old["definitions"], "--json").lines} == {"keep"}
    assert [line["kind"] for line in site.run("verify", "--settle", 0, "--json").lines] == ["rejected"]

    site.move(desk.moved_ticket(1, "pending"), desk.moved_ticket(1, "solved", watchers={"u3"}))
    site.put(desk.moved_ticket(4, watchers={"u1"}, subject="long " * 60))
    site.drain()
    assert [item["ticket"] for item in site.listing("moved", "A")] == ["2", "3", "4", "1"]
    assert sortview.open(site.table, "watched").count("u1", match={"subject": "long " * 60}) == 2
    assert (result := site.run("verify", "--settle", 0)).code == 0, result.out
