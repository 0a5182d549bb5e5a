from unittest import mock

from sortview_processor.stream.poller import StreamReader
from tests.support import desk
from tests.support.command import sortview
from tests.support.desk import ticket
from tests.support.events import json_lines, record
from tests.support.interference import clock_ahead


def replay(site, text, *options):
    (path := site.folder / "replayed.toml").write_text(desk.TICKETS)
    return sortview("replay", "-", "-d", path, "--json", *options, stdin=text.encode())


def test_a_recorded_stream_replays_to_the_live_listing(site):
    site.create_source().start(desk.TICKETS)
    site.put(ticket(1, subject=b"\0\1"), ticket(2), ticket(3), ticket(2, priority=4))
    site.delete(ticket(3))
    site.drain()
    replayed = replay(site, sortview("record", site.source).out)
    assert len(replayed.items) == 2
    assert replayed.out == site.run("query", "tickets", "A", "--json").out


def test_replay_into_builds_up_a_scratch_table_that_query_reads(site):
    first, second = (json_lines([record(number, None, ticket(number))]) for number in (1, 2))
    replay(site, first, "--into", site.table)
    printed = replay(site, second + first, "--into", site.table)
    assert len(printed.items) == 2
    assert printed.out == site.run("query", "tickets", "A", "--json").out


def test_replay_into_refuses_a_managed_table_and_a_source(site):
    site.create_source().put(ticket(1))
    before = site.start(desk.TICKETS).stored()
    for table, message in ((site.table, "managed by `apply`"), (site.source, "table")):
        result = replay(site, json_lines([record(1, None, ticket(2))]), "--into", table)
        assert result.code == 2
        assert message in result.err
    assert site.stored() == before


def test_follow_mends_what_expired_from_the_stream_while_nothing_followed_it(site):
    site.create_source().start(desk.TICKETS).put(ticket(1))
    with clock_ahead(25 * 3600), mock.patch.object(StreamReader, "batches", return_value=[]):
        assert "Repairing first" in site.run("follow", "--once").err
        assert "Repairing first" not in site.run("follow", "--once").err
    assert len(site.listing("tickets", "A")) == 1
