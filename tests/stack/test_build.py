"""The state machine's steps, called in the order that template.yaml gives them."""

import json
import os
from unittest import mock

import pytest

from sortview.errors import NotReadyError, SortviewError
from sortview_processor.stack.build import handler
from sortview_processor.storage import scan
from tests.support import desk
from tests.support.desk import ticket
from tests.support.interference import clock_ahead
from tests.support.site import lambda_context

ITEMS = [ticket(number, priority=number) for number in range(20)]


def step(name, state=None):
    """With so little time that every invocation stops after one page."""
    with mock.patch.object(scan, "PAGE_ITEMS", 2):
        return json.loads(json.dumps(handler({"step": name, "state": state or {}}, lambda_context(1))))


def until_done(name, state):
    slices = 1
    while not (state := step(name, state))["done"]:
        slices += 1
    return slices


def run_machine():
    state = step("register")
    slices = sum(until_done("backfill", segment) for segment in state["segments"])
    step("publish", state)
    return slices


def test_a_build_cut_into_slices_lists_everything_and_the_next_has_nothing_to_do(site, bundle):
    site.put(*ITEMS)
    assert run_machine() > 10
    assert site.listing("tickets", "A") == desk.expected_tickets(ITEMS, "A")
    assert step("register") == {"segments": []}
    assert step("sweep") == {"done": True, "wait": 0}


def test_an_unfinished_build_is_not_published_and_the_next_execution_takes_it_up(site, bundle):
    site.put(*ITEMS)
    state = step("register")
    until_done("backfill", state["segments"][0])
    with pytest.raises(NotReadyError, match="unfinished segments"):
        step("publish", state)
    assert step("register")["segments"] == state["segments"][1:]


def test_the_sweep_waits_its_time_and_resumes_from_its_cursor(site, bundle):
    site.put(*ITEMS)
    run_machine()
    bundle(desk.TICKETS.replace("descending = true", "descending = false"))
    run_machine()
    waiting = step("sweep")
    assert not waiting["done"]
    assert len(site.stored("row#tickets#1#")) == 20
    with clock_ahead(waiting["wait"]):
        assert until_done("sweep", waiting) > 10
    assert site.stored("row#tickets#1#") + site.stored("ledger#tickets#1#") == []
    assert [item["priority"] for item in site.listing("tickets", "A")] == list(range(20))


def test_a_projection_left_out_of_the_file_stays_until_prune_names_it(site, bundle):
    run_machine()
    bundle(desk.INBOX)
    run_machine()
    assert [each.name for each in site.store.catalog().active] == ["tickets", "inbox"]
    os.environ["SORTVIEW_PRUNE"] = "tickets, inbox"
    run_machine()
    assert [each.name for each in site.store.catalog().active] == ["inbox"]


def test_a_stream_that_is_no_longer_the_sources_registers_nothing(site, bundle):
    os.environ["SORTVIEW_STREAM"] += "0"
    with pytest.raises(SortviewError, match=f"deploy with SourceStreamArn={site.stream}"):
        step("register")
    assert site.stored() == []
