"""Table format 1, pinned. If this fails, stored tables would be misread: add a format and a migration."""

import json
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

from sortview.definitions.model import Definition, parse_definitions
from sortview.stored import ledger
from sortview.stored.catalog import Catalog
from sortview_processor.builds import lifecycle
from sortview_processor.engine.changes import from_recording
from sortview_processor.engine.planner import plan
from sortview_processor.engine.records import read_record
from tests.support import desk
from tests.support.events import record
from tests.support.projections import generation, place

GOLDEN = json.loads(Path(__file__).with_name("format-1.json").read_text(encoding="utf-8"))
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


def sort_keys():
    return {
        f"{options}{direction} {value!r:.20}": place(
            f'partition = []\nsort = [{{ by = "x"{options}{direction} }}]', {"PK": "1", "x": value}
        ).stamp.sk
        for options, values in SORTS.items()
        for direction in ("", ", descending = true")
        for value in values
    }


def row_keys():
    toml = 'partition = ["a", "b"]\nsort = ["a", "b", "c", "d", "e", "f"]'
    items = [
        {"PK": "k" * 99, "SK": 1, "a": "é" * 99, "b": 7},
        {"PK": b"\1", "SK": "s s", "a": "a b", "b": True},
    ]
    placements = [place(toml, item, ("SK", "PK")) for item in [*items, items[1] | {"a": {"map": 1}}]]
    return [generation(toml).row_key(each.partitions[0], each.stamp.sk) for each in placements]


def entry():
    old, new = desk.moved_ticket(7), desk.moved_ticket(7, "pending", subject={"b": b"\0", "a": {2, 10}})
    records = [read_record(record(*change, ("PK", "SK"))) for change in ((10**21, old, None), (5, None, new))]
    (job,) = from_recording(generation(desk.MOVED), records)
    return job, plan(job, ledger.NO_ENTRY, {}, 1798761600, "rev").writes[0].entry


def catalog():
    source = lifecycle.Source("Tickets", ("PK", "SK"), "stream-arn", 0, 0)
    registered, _ = lifecycle.register(
        Catalog(), parse_definitions(desk.TICKETS + desk.MOVED), source, 1798761600.5
    )
    return replace(lifecycle.stamp(registered, 1798761600.5), revision=1)


def marked_entry():
    return entry()[1]._replace(unfinished=True, rejected="a reason", refreshed=1798761600, rows={}, live={})


def written():
    job, held = entry()
    return {
        "sort keys": sort_keys(),
        "row keys": row_keys(),
        "ledger": job.generation.ledger_key(job.entity) | ledger.to_attributes(held),
        "marked ledger": ledger.to_attributes(marked_entry()),
        "catalog": catalog().to_item(),
    }


def test_what_is_written_has_not_changed():
    assert written() == GOLDEN


def test_what_was_stored_still_opens():
    assert ledger.from_attributes(GOLDEN["ledger"]) == entry()[1]
    assert ledger.from_attributes(GOLDEN["marked ledger"]) == marked_entry()
    opened = Catalog.from_item(GOLDEN["catalog"])
    assert opened == catalog()
    assert [Definition.from_text(each.definition, each.name) for each in opened.generations] == list(
        parse_definitions(desk.TICKETS + desk.MOVED).values()
    )
