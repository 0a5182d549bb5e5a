"""Finding drift, naming it, and mending it while the source is being written."""

import json
from unittest import mock

import pytest

from sortview_processor.builds import lifecycle
from sortview_processor.drift import repair, verify
from sortview_processor.storage import scan
from sortview_processor.stream.consumer import consume
from tests.support import desk
from tests.support.desk import moved_ticket, thread, ticket
from tests.support.events import json_lines, record, wire
from tests.support.interference import before_each_call, interrupted_apply, once_before
from tests.support.traffic import Traffic

TICKETS = [ticket(1), ticket(2, priority=5), ticket(3, "pending")]


@pytest.fixture
def tickets(site):
    site.create_source().put(*TICKETS)
    return site.start(desk.TICKETS)


def check(site, *arguments):
    return site.run("verify", "--settle", 0, "--rate", 0, *arguments)


def found(result):
    """Each finding's kind, and the last attribute of each key that it names."""
    lines = [line for line in result.lines if "kind" in line]
    return sorted((line["kind"], *([*key.values()][-1] for key in line["keys"])) for line in lines)


def stored(site, kind, ending):
    (item,) = [
        each for each in site.stored(kind) if each["sk" if kind == "row" else "pk"]["S"].endswith(ending)
    ]
    return item


def remove(site, item):
    site.store.delete_all([{"pk": item["pk"], "sk": item["sk"]}])


def failure_file(site, records):
    document = {
        "DDBStreamBatchInfo": {"batchSize": len(records)},
        "payload": json.dumps({"Records": records}),
    }
    (path := site.folder / "failure").write_text(json.dumps(document))
    return path


def assert_mended(site, items=TICKETS):
    assert check(site, "--repair").code == 0
    assert site.listing("tickets", "A") == desk.expected_tickets(items, "A")
    assert (result := check(site)).code == 0, result.out


def test_every_kind_of_drift_is_named_and_then_mended_under_live_writes(site):
    site.create_source(PK="S", SK="S").put(*(moved_ticket(number) for number in range(101, 106)))
    traffic = Traffic(site, range(8))
    site.start(desk.MOVED)
    site.put(moved_ticket(100), moved_ticket(101, subject="changed"))
    site.delete(moved_ticket(102))
    site.records()  # Dropped.
    site.move(moved_ticket(103), moved_ticket(103, "solved"))
    site.invoke([each for each in site.records() if each["eventName"] == "INSERT"])
    remove(site, stored(site, "row", "104"))
    site.store.put(stored(site, "row", "105") | {"pk": {"S": "row#moved#1#B"}})

    result = check(site, "--json")
    assert result.code == 1
    kinds = {100: "missing", 101: "wrong", 102: "ghost", 103: "ghost", 104: "missing", 105: "ghost"}
    expected = sorted((kind, f"STATUS#open#TICKET#{number}") for number, kind in kinds.items())
    assert found(result) == expected
    assert "2 missing, 3 ghost, 1 wrong" in result.err

    with before_each_call(site, traffic.step):
        result = check(site, "--repair", "--json")
    assert (result.code, found(result)) == (0, expected)
    assert all(line["repaired"] for line in result.lines)
    quiet = [
        moved_ticket(101, subject="changed"),
        moved_ticket(103, "solved"),
        *map(moved_ticket, (100, 104, 105)),
    ]
    traffic.assert_listed(*quiet)
    assert check(site).code == 0


@pytest.mark.parametrize("by_file", [False, True], ids=["whole table", "failure file"])
def test_a_busy_healthy_table_gives_no_finding_and_is_not_written(site, by_file):
    traffic = Traffic(site.create_source(PK="S", SK="S"), range(4))
    site.start(desk.MOVED)
    keys = [
        moved_ticket(n, status, team) for n in range(4) for status in desk.STATUSES for team in desk.TEAMS
    ]
    files = [
        failure_file(site, [record(1, None, each, ("PK", "SK"), site.stream) for each in keys])
    ] * by_file
    operations = set()

    def busy(operation, request):
        operations.add(operation)
        traffic.step()

    with before_each_call(site, busy), mock.patch.object(verify, "confirm", wraps=verify.confirm) as confirm:
        with mock.patch.object(verify, "HELD_SUSPECTS", 1):
            result = check(site, "--repair", *files)
        assert confirm.call_count > 1  # The lag was seen, and then seen to pass.
    assert (result.code, result.out) == (0, "")
    assert operations <= {"GetItem", "BatchGetItem", "Scan"}
    traffic.assert_listed()


def test_a_ghost_whose_item_still_exists_with_another_status_is_removed(tickets):
    old = stored(tickets, "row", "T#1")
    items = [ticket(1, "solved"), ticket(2, "closed"), TICKETS[2]]
    tickets.put(items[0])
    tickets.drain()
    tickets.store.put(old)
    tickets.put(items[1])
    result = check(tickets, "--json")
    assert found(result) == [("ghost", "T#1"), ("ghost", "T#2")]
    assert "where fails on status" in result.out
    assert_mended(tickets, items)
    assert len(tickets.stored("row#")) == 2


@pytest.mark.parametrize("delivered", [True, False], ids=["stream first", "repair first"])
@pytest.mark.parametrize("case", ["inserted", "deleted"])
def test_a_write_as_the_repair_commits_is_neither_removed_nor_undone(tickets, case, delivered):
    site, inserted = tickets, case == "inserted"
    site.delete(ticket(1)) if inserted else site.put(ticket(1, priority=9))
    site.records()

    def write():
        site.put(ticket(1)) if inserted else site.delete(ticket(1))
        if delivered:
            consume(site.store, site.records()).check()

    with once_before(site, "TransactWriteItems", write):
        assert check(site, "--repair").code == 0
    site.drain()
    assert site.listing("tickets", "A") == desk.expected_tickets(TICKETS[not inserted :], "A")


def test_an_altered_row_is_rewritten(tickets):
    tickets.store.put(stored(tickets, "row", "T#1") | {"item": {"M": wire(ticket(1, "solved"))}})
    assert found(check(tickets, "--json")) == [("wrong", "T#1")]
    assert_mended(tickets)


def test_rows_whose_entry_was_deleted_are_never_removed_by_the_repair(tickets):
    remove(tickets, stored(tickets, "ledger", "T#1"))

    def only_the_projection_gives_leads(*_):
        return []

    with mock.patch.object(verify, "subjects_for", only_the_projection_gives_leads):
        assert_mended(tickets)


@pytest.mark.parametrize(
    "damage",
    [
        lambda entry: entry | {"entry": {"S": "{"}},
        lambda entry: {"pk": entry["pk"], "sk": entry["sk"]},
        lambda entry: entry | {"entry": {"S": entry["entry"]["S"].replace('"PK"', '"id"')}},
    ],
    ids=["not JSON", "bare", "foreign key"],
)
def test_a_damaged_ledger_entry_is_named_and_mended(tickets, damage):
    tickets.store.put(damage(stored(tickets, "ledger", "T#1")))
    tickets.put(ticket(1, "solved"))
    assert found(check(tickets, "--json")) == [("wrong", "T#1")]
    by_key = check(tickets, "--repair", "--key", '{"PK": "T#1"}')
    assert by_key.code == 2
    assert "with no keys or files" in by_key.err
    assert_mended(tickets, [ticket(1, "solved"), *TICKETS[1:]])
    tickets.drain()
    assert len(tickets.stored("row#")) == 3


def test_planted_junk_is_removed_wherever_a_reader_could_meet_it(tickets):
    row = "row#tickets#1#A"
    visible = [
        {"pk": row, "sk": "\x1b[2Jjunk"},
        {"pk": row, "sk": "é" * 500, "item": "text"},
        {"pk": row, "sk": "a b ", "item": {"PK": {"nested": 1}}},
        {"pk": "row#tickets#1#!!rejected", "sk": "x", "item": {}},
        {"pk": "ledger#tickets#1#nobody", "sk": "ledger"},
    ]
    unread = [
        {"pk": "note", "sk": "x"},
        {"pk": "ledger#other#1#x", "sk": "ledger"},
        {"pk": "row#t#01#A", "sk": "x"},
    ]
    for item in visible + unread:
        tickets.store.put(wire(item))
    result = check(tickets)
    assert (result.code, len(result.out.splitlines())) == (1, len(visible))
    assert "\x1b" not in result.out
    assert_mended(tickets)
    assert len(tickets.stored("row#tickets")) == 3


def test_a_fan_out_larger_than_a_transaction_is_mended_in_steps(site):
    members = [f"U{number}" for number in range(110)]
    site.create_source().put(thread(1, members))
    site.start(desk.INBOX).put(thread(1, members[5:], sent=2))
    assert check(site, "--repair").code == check(site).code == 0
    assert [row["item"]["M"]["sent"]["N"] for row in site.stored("row#")] == ["2"] * 105


def test_rejected_and_doubled_entities_are_reported_apart_and_outlast_a_repair(site):
    site.create_source(PK="S", SK="S")
    site.put(moved_ticket(1), moved_ticket(1, "solved"), moved_ticket(2, subject="x" * 40_000))
    result = check(site.start(desk.MOVED), "--repair", "--json")
    assert result.code == 1
    assert found(result) == [
        ("doubled", "STATUS#open#TICKET#1", "STATUS#solved#TICKET#1"),
        ("rejected", "STATUS#open#TICKET#2"),
    ]
    assert "include less" in result.out
    assert not any(line["repaired"] for line in result.lines)


def test_faults_are_settled_in_batches_and_each_is_printed_once(site):
    site.create_source().start(desk.TICKETS).put(*map(ticket, range(12)))
    with mock.patch.object(verify, "HELD_SUSPECTS", 4), mock.patch.object(scan, "PAGE_ITEMS", 2):
        with mock.patch.object(repair, "repair", wraps=repair.repair) as mend:
            result = check(site, "--repair", "--json")
        assert found(result) == sorted(("missing", f"T#{number}") for number in range(12))
    assert mend.call_count >= 3
    assert len(site.listing("tickets", "A")) == 12


def test_a_generation_retired_during_the_run_is_neither_judged_nor_repaired(tickets):
    def retire():
        tickets.store.change_catalog(lambda catalog: lifecycle.retire(catalog, [1], 0, "replaced"))

    tickets.delete(ticket(1))
    with once_before(tickets, "Scan", retire):
        result = check(tickets, "--repair")
    assert (result.code, result.out) == (2, "")
    assert "verify again" in result.err
    assert len(tickets.stored("row#")) == 3


def test_a_failure_file_names_keys_and_its_images_are_never_applied(tickets):
    tickets.put(ticket(1, "solved"), ticket(4))
    lost = failure_file(tickets, tickets.records())
    tickets.delete(ticket(4))
    tickets.drain()
    assert check(tickets, lost).code == 1
    result = check(tickets, "--repair", "--json", lost)
    assert (result.code, found(result)) == (0, [("wrong", "T#1")])
    assert tickets.listing("tickets", "A") == desk.expected_tickets([ticket(1, "solved"), *TICKETS[1:]], "A")


def test_a_failure_file_also_mends_a_building_generation_without_calling_it_wrong(site):
    site.create_source().put(*map(ticket, range(12)))
    with mock.patch.object(verify.DynamoStore, "workers", 1):
        interrupted_apply(site, desk.TICKETS, after=1)
    built = [row["item"]["M"]["PK"]["S"] for row in site.stored("row#")]
    site.delete({"PK": built[0]})
    result = check(site, "--repair", failure_file(site, site.records()))
    assert (result.code, result.out) == (0, "")
    assert "is building" in result.err
    assert site.apply(desk.TICKETS).code == 0
    assert {item["PK"] for item in site.listing("tickets", "A")} == {f"T#{n}" for n in range(12)} - {built[0]}


def test_a_notice_that_only_points_into_the_stream_says_what_to_run(tickets):
    (path := tickets.folder / "notice.json").write_text('{"DDBStreamBatchInfo": {"shardId": "shardId-1"}}')
    result = check(tickets, "--repair", path)
    assert result.code == 2
    assert "run `sortview verify --repair` with no file" in result.err


def test_records_of_another_table_do_not_pass_unremarked(tickets):
    (path := tickets.folder / "other.jsonl").write_text(json_lines([record(1, None, ticket(1))]))
    assert "records of table Tickets" in check(tickets, path).err
    path.write_text(json_lines([record(1, None, {"id": "1"}, ("id",))]))
    assert "is keyed by PK" in check(tickets, path).err


@pytest.mark.parametrize(
    ("item", "said"),
    [
        (ticket(7, priority=4), "belongs in A, by status=open, priority=4"),
        ({"PK": "T#7", "team": "A", "status": "open"}, "priority=- (missing or unreadable, so last)"),
        (ticket(7, "closed"), "is not listed: where fails on status"),
        ({"PK": "T#7"}, "is not listed: partition field team is missing"),
        (ticket(8), "is not listed: the source has no item with this key"),
    ],
)
def test_a_key_is_explained(tickets, item, said):
    tickets.put(item)
    tickets.drain()
    result = check(tickets, "--key", '{"PK": "T#7"}')
    assert result.code == 0
    assert said in result.out


def test_a_key_is_explained_by_the_part_of_the_expression_that_failed(site):
    site.create_source().put({"PK": "1", "words": "900", "members": [{"id": "u1"}]})
    where = "where = \"m.id != 'u9' and words >= 500\""
    site.start(f'[p]\neach.m = "members"\n{where}\npartition = "m.id"\nsort = "PK"')
    said = check(site, "--key", '{"PK": "1"}').out
    assert 'is not listed: where fails on words >= 500 (words is "900", m is {"id":"u1"})' in said


@pytest.mark.parametrize("damage", [None, {"n": {"N": "7"}}, {"s0": {"N": "0.5"}}, {"n": {"S": "x"}}])
def test_a_tally_that_was_edited_or_deleted_is_found_and_a_rebuild_mends_it(site, damage):
    counted = desk.TICKETS + 'count = "status"\nsum = "priority"'
    site.create_source().put(*TICKETS)
    assert check(site.start(counted)).code == 0
    stripe = site.stored("tally#")[0]
    site.store.put(stripe | damage) if damage else remove(site, stripe)
    before, result = site.stored(), check(site, "--repair", "--json")
    assert (result.code, found(result), site.stored()) == (1, [("miscounted",)], before)
    assert "apply --rebuild" in result.out
    assert site.apply(counted, "--rebuild").code == check(site).code == 0


@pytest.mark.parametrize("damage", [None, {"rev": {"N": "1"}}], ids=["deleted", "damaged"])
def test_a_repair_that_lost_track_of_what_was_counted_does_not_report_success(site, damage):
    site.create_source().put(*TICKETS)
    entry = stored(site.start(desk.TICKETS + 'count = "status"'), "ledger", "T#1")
    site.store.put(entry | damage) if damage else remove(site, entry)
    result = check(site, "--repair", "--json")
    assert result.code == 1
    assert ("miscounted",) in found(result)


def test_a_sound_table_is_verified_from_its_scans_alone(tickets):
    operations = set()
    with before_each_call(tickets, lambda operation, request: operations.add(operation)):
        assert check(tickets).code == 0
    assert operations == {"GetItem", "Scan"}


def test_a_key_is_plain_or_typed_json_and_anything_else_gets_an_example(site):
    site.create_source(id="N", blob="B").put({"id": 0, "blob": b"\x00\x01"})
    site.start('[all]\npartition = []\nsort = ["id"]')
    for text in ('{"id": 0, "blob": "AAE="}', '{"id": {"N": "0.0"}, "blob": {"B": "AAE="}}'):
        assert check(site, "--key", text, "--json").lines[0]["listed"] is True
    for text in (
        "T#1",
        "[]",
        '{"id": 0}',
        '{"id": "x", "blob": "AAE="}',
        '{"id": {"S": "0"}, "blob": "AAE="}',
    ):
        result = check(site, "--key", text)
        assert result.code == 2
        assert """such as '{"id": 7, "blob": "..."}'""" in result.err
