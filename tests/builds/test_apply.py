"""`apply` as a newcomer meets it: the plan, the estimate, and each refusal with its fix."""

from decimal import Decimal
from unittest import mock

import pytest

from sortview_processor.storage import scan
from sortview_processor.storage.creation import described
from tests.support import desk
from tests.support.command import sortview
from tests.support.desk import ticket
from tests.support.events import json_lines, record, wire
from tests.support.faults import refusal
from tests.support.interference import before_each_call, denying, interrupted_apply, once_before


def refused(result, *phrases):
    assert result.code == 2
    (line,) = result.err.splitlines()
    assert line.startswith("error: ")
    assert [phrase for phrase in phrases if phrase not in line] == []


def test_existing_items_are_listed_and_a_second_apply_writes_nothing(site):
    items = [ticket(1), ticket(2, priority=5), ticket(3, "closed")]
    site.create_source().put(*items)
    first = site.apply(desk.TICKETS, "--json")
    assert first.lines == [{"projection": "tickets", "action": "build", "reason": "it is new"}]
    assert "Scanned 3 items" in first.err
    assert site.listing("tickets", "A") == desk.expected_tickets(items, "A")
    before = site.stored()
    again = site.apply(desk.TICKETS, "--json")
    assert (again.code, again.lines[0]["action"]) == (0, "keep")
    assert site.stored() == before


def test_a_dry_run_creates_nothing_and_foretells_the_write_units(site):
    site.create_source().put(*(ticket(n, "open" if n < 20 else "closed") for n in range(30)))
    site.put(ticket(30, subject="x" * 2500))
    _, foretold = site.apply(desk.TICKETS, "--dry-run", "--json", "--rate", 10).lines
    assert not described(site.store)
    used = []

    def meter(operation, request):
        if operation == "TransactWriteItems":
            reply = site.client.transact_write_items(**request, ReturnConsumedCapacity="TOTAL")
            used.extend(each["CapacityUnits"] for each in reply["ConsumedCapacity"])
            return reply
        return None

    with before_each_call(site, meter):
        site.apply(desk.TICKETS)
    cost = foretold["estimate"]
    assert (cost["items"], cost["seconds"], cost["at_least"]) == (31, Decimal("3.1"), False)
    assert cost["write_units"] == sum(used) == 88
    assert 88 * 0.625e-6 < cost["dollars"] < 1.1 * 88 * 0.625e-6


@pytest.mark.parametrize(
    ("count", "said"),
    [(2_000_000, "Estimated: 2,000,000 items, 8,000,000 write units, $5.25"), (0, "at least: 8 items")],
)
def test_the_estimate_scales_a_sample_and_owns_up_to_a_stale_count(site, count, said):
    site.create_source().put(*map(ticket, range(200)))
    table = site.client.describe_table(TableName=site.source)
    table["Table"]["ItemCount"] = count

    def describe(operation, request):
        return table if (operation, request["TableName"]) == ("DescribeTable", site.source) else None

    with before_each_call(site, describe), mock.patch.object(scan, "SAMPLE_ITEMS", 8):
        assert said in site.apply(desk.TICKETS, "--dry-run").out


def test_a_missing_source_is_named(site):
    refused(site.apply(desk.TICKETS), f"table {site.source} does not exist", "region")


@pytest.mark.parametrize("flags", [(), ("--dry-run",)])
def test_a_missing_projection_table_points_to_create_table(site, flags):
    site.create_source()
    result = site.run("apply", "--source", site.source, *flags)
    refused(result, f"table {site.table} does not exist", "--create-table")


def test_a_source_with_no_stream_gets_the_command_that_fixes_it(site):
    result = site.create_source(None).apply(desk.TICKETS)
    refused(
        result,
        "has no stream",
        f"update-table --table-name {site.source}",
        "StreamViewType=NEW_AND_OLD_IMAGES",
    )
    assert not described(site.store)


@pytest.mark.parametrize(
    "operation", ["DescribeTable", "CreateTable", "Scan", "PutItem", "BatchGetItem", "TransactWriteItems"]
)
def test_a_missing_permission_is_named_and_the_next_apply_finishes(site, operation):
    site.create_source().put(ticket(1))
    with denying(site, operation):
        result = site.apply(desk.TICKETS)
    refused(result, "permission denied", f"allow {operation.replace('TransactWriteItems', 'PutItem')}")
    assert site.apply(desk.TICKETS).code == 0
    assert len(site.listing("tickets", "A")) == 1


def test_a_definition_that_does_not_fit_the_keys_leaves_no_table(site):
    refused(site.create_source().apply(desk.MOVED), "identity", "not a key attribute")
    assert not described(site.store)


@pytest.mark.parametrize("flags", [(), ("--dry-run",)])
class TestATableThatIsNotThisSources:
    def test_another_sources_table_is_refused(self, site, flags):
        site.create_source().start(desk.TICKETS)
        first, site.source, before = site.source, site.source + "-2", site.stored()
        refused(site.create_source().apply(desk.TICKETS, *flags), f"projects {first}, not {site.source}")
        assert site.stored() == before

    def test_a_scratch_table_is_refused(self, site, flags):
        site.create_source()
        events = json_lines([record(1, None, ticket(1))]).encode()
        assert sortview("replay", "-", "--into", site.table, stdin=events).code == 0
        refused(site.apply(desk.TICKETS, *flags), "scratch table")

    @pytest.mark.parametrize(
        ("keys", "cause"), [(("pk", "sk"), "sortview did not write"), (("id",), "not a projection table")]
    )
    def test_somebodys_data_is_refused_and_gets_no_ttl(self, site, flags, keys, cause):
        source, site.source = site.source, site.table
        site.create_source(None, **dict.fromkeys(keys, "S")).put(item := dict.fromkeys(keys, "mine"))
        site.source = source
        refused(site.create_source().apply(desk.TICKETS, *flags), cause)
        assert site.client.scan(TableName=site.table)["Items"] == [wire(item)]
        assert ttl_of(site) == "DISABLED"

    def test_the_source_itself_is_refused_and_gets_no_ttl(self, site, flags):
        site.create_source(pk="S", sk="S").table = site.source
        refused(site.apply(desk.TICKETS, *flags), "a table of its own")
        assert ttl_of(site) == "DISABLED"


def ttl_of(site):
    return site.client.describe_time_to_live(TableName=site.table)["TimeToLiveDescription"][
        "TimeToLiveStatus"
    ]


def test_a_table_that_is_building_raises_rather_than_lists_short(site):
    site.create_source().put(*map(ticket, range(12)))
    interrupted_apply(site, desk.TICKETS, after=1)
    refused(site.run("query", "tickets", "A"), "still building", "sortview apply")
    refused(site.run("verify"), "still building")


def test_a_stream_replaced_during_the_build_is_not_called_success(site):
    site.create_source().put(ticket(1))

    def toggle():
        for setting in ({"StreamEnabled": False}, {"StreamEnabled": True, "StreamViewType": "NEW_IMAGE"}):
            site.client.update_table(TableName=site.source, StreamSpecification=setting)

    with once_before(site, "TransactWriteItems", toggle):
        result = site.apply(desk.TICKETS)
    assert result.code == 2
    assert "new stream during the build" in result.err


def test_a_new_table_that_dynamodb_does_not_know_yet_is_waited_for(site):
    site.create_source()
    calls = []

    def forget_it_once(operation, request):
        calls.append(operation)
        if calls[-2:] == ["CreateTable", "DescribeTable"]:
            raise refusal("ResourceNotFoundException", operation)

    with before_each_call(site, forget_it_once):
        assert site.apply(desk.TICKETS).code == 0
    assert calls[calls.index("CreateTable") + 2] == "DescribeTable"
