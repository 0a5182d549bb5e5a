"""Changing a definition on a live table: readers are served throughout, and the old rows go later."""

import json
from dataclasses import replace
from unittest import mock

import pytest

import sortview
from sortview.definitions.loading import parse_definitions
from sortview.errors import CursorError, NotReadyError
from sortview.reading import reader
from sortview.stored.catalog import UPKEEP_SECONDS, WORKER_SECONDS
from sortview_processor.builds import apply
from sortview_processor.builds.lifecycle import Release
from sortview_processor.storage import scan
from sortview_processor.storage.source import describe_source
from sortview_processor.stream.consumer import consume
from tests.support import desk
from tests.support.desk import ticket
from tests.support.events import record
from tests.support.faults import refusal
from tests.support.interference import before_each_call, clock_ahead, interrupted_apply, once_before

RISING = '[tickets]\npartition = "team"\nsort = ["priority"]\n'
FALLING = '[tickets]\npartition = "team"\nsort = [{ by = "priority", descending = true }]\n'
BY_KEY = '[tickets]\npartition = "team"\nsort = ["PK", "priority"]\n'
SWEEP_SECONDS = UPKEEP_SECONDS + WORKER_SECONDS + 1


@pytest.fixture
def rising(site):
    site.create_source().put(*(ticket(number, priority=number) for number in range(8)))
    return site.start(RISING)


def priorities(site):
    return [item["priority"] for item in site.listing("tickets", "A")]


def states(site):
    return {each.number: each.state for each in site.store.catalog().generations}


def plan_of(result):
    assert result.code == 0, result.err
    return {line["projection"]: line["action"] for line in result.lines}


def test_a_polling_reader_never_gets_a_short_or_mixed_listing(rising):
    site, seen, values = rising, [], list(range(8))
    listing = sortview.open(site.table, "tickets", client=site.client)

    def write_and_poll(operation, request):
        number = len(seen) % 8
        values[number] = 8 + len(seen)
        site.put(ticket(number, priority=values[number]))
        consume(site.store, site.records()).check()
        got = [item["priority"] for item in listing.query("A").items]
        seen.append({tuple(sorted(values)): "old", tuple(sorted(values, reverse=True)): "new"}[tuple(got)])

    with before_each_call(site, write_and_poll), mock.patch.object(scan, "PAGE_ITEMS", 2):
        with mock.patch.object(reader, "READER_CACHE_SECONDS", 0):
            assert site.apply(FALLING).code == 0
        with clock_ahead(SWEEP_SECONDS):
            assert "Swept 1 retired generation" in site.apply(FALLING).err
    switch = seen.index("new")
    assert switch > 10
    assert seen[switch:] == ["new"] * (len(seen) - switch)


def test_a_reader_with_a_cached_catalog_is_kept_right_and_then_follows_by_itself(rising):
    with mock.patch.object(reader, "READER_CACHE_SECONDS", 100):
        listing = sortview.open(rising.table, "tickets", client=rising.client)
        cursor = listing.query("A", limit=2).cursor
        rising.start(FALLING).put(ticket(8, priority=8))
        rising.drain()
        assert [item["priority"] for item in listing.query("A").items] == list(range(9))
    with clock_ahead(reader.READER_CACHE_SECONDS):
        assert listing.query("A").items[0]["priority"] == 8
        with pytest.raises(CursorError):
            listing.query("A", cursor=cursor)


def test_the_old_generation_is_swept_whole_but_only_when_no_writer_can_remain(rising):
    assert "minutes, apply can sweep" in rising.apply(FALLING).err
    with clock_ahead(SWEEP_SECONDS - 60):
        rising.apply(FALLING)
    assert len(rising.stored("row#tickets#1#")) == 8
    kept = [
        item for item in rising.stored() if item["pk"]["S"].startswith(("row#tickets#2", "ledger#tickets#2"))
    ]
    with clock_ahead(SWEEP_SECONDS):
        rising.apply(FALLING)
    assert states(rising) == {2: "ready"}
    assert rising.stored("row#") + rising.stored("ledger#") == sorted(kept, key=lambda each: "rev" in each)
    assert len({item["pk"]["S"] for item in rising.stored("build#")}) == 1


def test_an_interrupted_sweep_is_finished_by_the_next(rising):
    def interrupt():
        raise KeyboardInterrupt

    rising.apply(FALLING)
    with clock_ahead(SWEEP_SECONDS):
        with once_before(rising, "BatchWriteItem", interrupt):
            assert rising.apply(FALLING).code == 130
        assert states(rising)[1] == "retired"
        assert rising.apply(FALLING).code == 0
    assert rising.stored("row#tickets#1#") == rising.stored("ledger#tickets#1#") == []


def test_going_back_builds_afresh_since_the_old_generation_has_missed_changes(rising):
    rising.apply(FALLING)
    rising.delete(ticket(0))
    with clock_ahead(UPKEEP_SECONDS + 1):
        rising.drain()
        assert plan_of(rising.apply(RISING, "--json")) == {"tickets": "build"}
    assert states(rising) == {1: "retired", 2: "retired", 3: "ready"}
    assert priorities(rising) == list(range(1, 8))


def test_a_change_in_mid_build_drops_the_unfinished_generation(rising):
    interrupted_apply(rising, BY_KEY, after=1)
    assert priorities(rising) == list(range(8))
    assert "unfinished generation 2 is dropped" in rising.apply(FALLING).out
    assert states(rising) == {1: "retired", 2: "retired", 3: "ready"}
    assert priorities(rising) == list(range(8))[::-1]


def test_going_back_in_mid_build_keeps_what_is_served(rising):
    interrupted_apply(rising, FALLING)
    assert plan_of(rising.apply(RISING, "--json")) == {"tickets": "keep"}
    assert states(rising) == {1: "ready", 2: "retired"}


@pytest.mark.parametrize("point", ["PutItem", "TransactWriteItems"], ids=["registering", "backfilling"])
def test_two_applies_of_one_definition_share_one_generation(rising, point):
    inner = []
    with once_before(rising, point, lambda: inner.append(apply_elsewhere(rising, FALLING))):
        assert rising.apply(FALLING).code == 0
    assert states(rising) == {1: "retired", 2: "ready"}
    assert priorities(rising) == list(range(8))[::-1]


def test_an_apply_overtaken_by_another_definition_fails_and_publishes_nothing(rising):
    with once_before(rising, "TransactWriteItems", lambda: apply_elsewhere(rising, FALLING)):
        result = rising.apply(BY_KEY)
    assert result.code == 2
    assert "was not published (superseded" in result.err
    assert states(rising) == {1: "retired", 2: "retired", 3: "ready"}
    assert priorities(rising) == list(range(8))[::-1]


def apply_elsewhere(site, definitions):
    """What a second `apply` does, on the site's own client."""
    apply.run(
        site.store,
        Release(parse_definitions(definitions), describe_source(site.store.beside(site.source)).source),
        scan.Pace(0),
    )


def test_a_projection_left_out_is_maintained_until_pruned(rising):
    assert plan_of(rising.apply(desk.INBOX, "--json")) == {"inbox": "build", "tickets": "keep"}
    rising.delete(ticket(0))
    rising.drain()
    assert priorities(rising) == list(range(1, 8))
    assert plan_of(rising.apply(desk.INBOX, "--prune", "--dry-run", "--json"))["tickets"] == "remove"
    assert states(rising)[1] == "ready"
    assert plan_of(rising.apply(desk.INBOX, "--prune", "--json"))["tickets"] == "remove"
    with pytest.raises(NotReadyError, match="removed by --prune"):
        priorities(rising)
    with clock_ahead(SWEEP_SECONDS):
        rising.apply(desk.INBOX)
    assert rising.stored("row#tickets") == []


def test_rebuild_mends_whatever_was_lost_and_resumes_if_interrupted(rising):
    rising.delete(ticket(0))
    interrupted_apply(rising, RISING, "--rebuild")
    assert plan_of(rising.apply(RISING, "--rebuild", "--json")) == {"tickets": "resume"}
    assert priorities(rising) == list(range(1, 8))


def test_a_stream_switched_off_and_on_is_followed_by_a_new_generation(rising):
    site = rising
    site.client.update_table(TableName=site.source, StreamSpecification={"StreamEnabled": False})
    site.delete(ticket(0))  # No stream ever carries this.
    assert "has no stream" in site.apply(RISING).err
    on = {"StreamEnabled": True, "StreamViewType": "NEW_AND_OLD_IMAGES"}
    stream = site.client.update_table(TableName=site.source, StreamSpecification=on)["TableDescription"][
        "LatestStreamArn"
    ]
    assert consume(site.store, [record(1, ticket(1), None, stream=stream)]).foreign == 1
    assert "the source has a new stream" in site.apply(RISING).out
    assert priorities(site) == list(range(1, 8))
    late = record(10**35, None, ticket(0, priority=0), stream=site.stream)
    renumbered = record(1, None, ticket(9, priority=9), stream=stream)
    assert site.invoke([late, renumbered]) == {"batchItemFailures": []}
    assert priorities(site) == [*range(1, 8), 9]


def test_a_generation_that_the_handler_cannot_read_neither_blocks_nor_is_published(rising):
    site = rising

    def as_a_later_version_would_write_it(catalog):
        old, new = catalog.generations
        future = json.dumps(json.loads(new.marked_text) | {"future": 4})
        return replace(catalog, generations=(old, replace(new, marked_text=future)))

    def deliver_to_an_older_handler():
        current = site.store.catalog().generations[1].marked_text
        site.store.change_catalog(as_a_later_version_would_write_it)
        site.put(ticket(8, priority=8))
        consume(site.store, site.records()).check()
        site.store.change_catalog(  # The `apply` that is running can read it.
            lambda now: replace(
                now, generations=(now.generations[0], replace(now.generations[1], marked_text=current))
            )
        )

    with once_before(site, "TransactWriteItems", deliver_to_an_older_handler):
        result = site.apply(FALLING)
    assert result.code == 2
    assert "the deployed handler cannot read its definition" in result.err
    assert states(site) == {1: "ready", 2: "retired"}
    assert priorities(site) == list(range(9))


def test_the_generation_that_a_failed_apply_leaves_behind_holds_up_no_other(rising):
    def refuse_the_new_generation(operation, request):
        if operation == "TransactWriteItems" and "#tickets#2#" in str(request):
            raise refusal("ValidationException")

    with before_each_call(rising, refuse_the_new_generation):
        assert rising.apply(FALLING).code == 2
        rising.put(ticket(8, priority=8))
        rising.drain()
    assert (states(rising), priorities(rising)) == ({1: "ready", 2: "building"}, list(range(9)))
