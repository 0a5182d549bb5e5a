from itertools import count

from sortview.stored.ledger import DEAD_SECONDS, NO_ENTRY, from_attributes, to_attributes
from sortview.stored.rows import REJECTED, Seat
from sortview.values import item_size
from sortview_processor.engine.changes import from_recording, from_stream
from sortview_processor.engine.planner import NO_READS, keys_to_read, plan
from sortview_processor.engine.records import read_record
from tests.support import desk
from tests.support.desk import moved_ticket, thread, ticket
from tests.support.events import record
from tests.support.projections import generation


class Entity:
    """One entity's ledger entry, taken through its stored form after every plan."""

    revs = count()

    def __init__(self, toml, keys=("PK",), followed=False):
        self.generation, self.keys, self.entry = generation(toml, keys if followed else None), keys, NO_ENTRY

    def plan(self, *changes, now=0):
        records = [read_record(record(*change, self.keys)) for change in changes]
        (job,) = from_recording(self.generation, records)
        return plan(job, self.entry, NO_READS, {}, now, f"r{next(self.revs)}")

    def apply(self, *changes, now=0, steps=None):
        planned = self.plan(*changes, now=now)
        for write in planned.writes[:steps]:
            assert write.expected == self.entry.rev
            self.entry = from_attributes(write.job.name, to_attributes(write.entry))
        return planned


def test_sequence_numbers_compare_as_integers():
    entity = Entity(desk.TICKETS)
    entity.apply((999, None, ticket(1)))
    assert entity.apply((10**39, None, ticket(1, "pending"))).effect == "moved"
    assert entity.apply((10**39 - 1, None, ticket(1))).writes == []


def test_a_late_duplicate_does_not_revive_a_deleted_item():
    entity = Entity(desk.TICKETS)
    entity.apply((2, ticket(1), None))
    assert entity.apply((1, None, ticket(1))).effect == "stale"


def test_there_and_back_writes_no_row_but_advances_the_slot():
    entity = Entity(desk.TICKETS)
    entity.apply((1, None, ticket(1)))
    away = (2, ticket(1), ticket(1, "pending"))
    (write,) = entity.apply(away, (3, ticket(1, "pending"), ticket(1))).writes
    assert write.actions == 1
    assert entity.apply(away).effect == "stale"


def test_an_update_in_place_never_touches_its_row_twice():
    entity = Entity(desk.TICKETS)
    entity.apply((1, None, ticket(1, subject="a")))
    (write,) = entity.apply((2, None, ticket(1, subject="b"))).writes
    assert [(move.seat.partition, move.delete) for move in write.moves] == [("A", None)]


def test_the_halves_of_a_key_move_commute_whatever_their_numbers():
    old, new = moved_ticket(7, "pending"), moved_ticket(7, "open")
    ends = []
    for halves in ([(500, old, None), (3, None, new)], [(3, None, new), (500, old, None)]):
        entity = Entity(desk.MOVED, ("PK", "SK"))
        entity.apply((400, None, old))
        for half in halves:
            entity.apply(half)
        ends.append(entity.entry.rows)
    assert ends[0] == ends[1]
    assert ends[0][Seat("A")].sk.startswith(":open ")


def test_only_an_entry_with_no_rows_and_no_live_slot_expires():
    entity = Entity(desk.TICKETS)
    entity.apply((1, None, ticket(1)))
    assert "expires" not in to_attributes(entity.entry)
    entity.apply((2, ticket(1), None), now=50)
    assert to_attributes(entity.entry)["expires"] == {"N": str(50 + DEAD_SECONDS)}


def test_an_entity_moved_through_900_keys_pays_six_units_a_move_and_late_records_read_the_source():
    entity, was = Entity(desk.MOVED, ("PK", "SK"), followed=True), moved_ticket(7, "s0")
    entity.apply((1, None, was))
    for number in range(1, 900):
        new = moved_ticket(7, f"s{number}")
        (write,) = entity.apply((10**24 + 1, was, None), (10**24, None, new), now=1000 + number).writes
        was = new
    assert (2 * write.kilobytes, len(entity.entry.dead), entity.entry.refreshed) == (6, 2, 1897)
    assert item_size(entity.generation.ledger_key(":7") | to_attributes(entity.entry)) < 1024
    late = read_record(record(5, None, moved_ticket(7, "s3"), entity.keys, created=1003))
    (job,) = from_stream(entity.generation, [late])
    assert late.key_id in keys_to_read(job, entity.entry).required


def test_a_replay_has_no_source_to_ask_and_keeps_every_dead_slot():
    entity = Entity(desk.MOVED, ("PK", "SK"))
    entity.apply(*((1, moved_ticket(7, f"s{number}"), None) for number in range(12)))
    entity.apply((1, None, moved_ticket(7)), now=DEAD_SECONDS + 1)
    assert len(entity.entry.dead) == 12


def test_each_partition_shows_its_own_greatest_key():
    entity = Entity(desk.MOVED, ("PK", "SK"))
    entity.apply(
        *((1, None, moved_ticket(7, *where)) for where in [("open", "A"), ("solved", "A"), ("open", "B")])
    )
    assert {seat.partition: stamp.sk.split()[0] for seat, stamp in entity.entry.rows.items()} == {
        "A": ":solved",
        "B": ":open",
    }


def test_an_entry_that_would_outgrow_an_item_loses_its_rows_and_takes_no_more_changes():
    entity = Entity(desk.MOVED, ("PK", "SK"))
    for start in range(0, 1500, 100):
        entity.apply(
            *(
                (1, None, moved_ticket(7, team=f"team {n}", subject="x" * 60))
                for n in range(start, start + 100)
            )
        )
        assert item_size(to_attributes(entity.entry)) < 400_000
    assert (entity.entry.sealed, list(entity.entry.rows)) == (True, [Seat(REJECTED)])
    assert "widen identity" in entity.entry.rejected
    assert "expires" not in to_attributes(entity.entry)
    assert entity.apply((9, None, moved_ticket(7))).writes == []


def test_a_large_fan_out_moves_in_steps_that_a_redelivery_finishes():
    entity, members = Entity(desk.INBOX), [f"U{number}" for number in range(500)]
    entity.apply((1, None, thread(1, members, sent=1)))
    move = (5, None, thread(1, members, sent=2))
    writes = entity.apply(move, steps=3).writes
    assert all(write.actions <= 100 and all(m.put and m.delete for m in write.moves) for write in writes)
    assert entity.entry.unfinished
    assert entity.apply((4, None, thread(1, members, sent=9))).writes == []
    assert len(entity.apply(move).writes) == len(writes) - 3
    assert not entity.entry.unfinished
    assert len(set(entity.entry.rows.values())) == 1


def test_large_rows_move_in_steps_of_under_four_megabytes():
    entity = Entity(desk.INBOX + 'include = ["body"]')
    writes = entity.plan((1, None, thread(1, map(str, range(40))) | {"body": "x" * 300_000})).writes
    assert sum(len(write.moves) for write in writes) == 40
    assert max(len(write.moves) for write in writes) * 300_000 < 4_000_000


def test_a_rejected_entity_loses_its_rows_until_its_next_good_change():
    entity = Entity(desk.TICKETS)
    entity.apply((1, None, ticket(1)))
    assert entity.apply((2, None, ticket(1, team={"a": 1}))).effect == "rejected"
    assert list(entity.entry.rows) == [Seat(REJECTED)]
    assert "holds a map" in entity.entry.rejected
    assert entity.apply((3, None, ticket(1))).effect == "inserted"
    assert (list(entity.entry.rows), entity.entry.rejected) == ([Seat("A")], None)


def test_an_ordinary_entry_is_one_billing_step():
    entity = Entity(desk.MOVED, ("PK", "SK"))
    for number, status in enumerate(desk.STATUSES):
        before = moved_ticket(8842, desk.STATUSES[number - 1], "TEAM#7")
        entity.apply(
            (10**24 + number, before, None), (10**24 + number, None, moved_ticket(8842, status, "TEAM#7"))
        )
    assert item_size(entity.generation.ledger_key(":8842") | to_attributes(entity.entry)) < 1024


def test_a_thousand_long_partitions_under_two_live_keys_fit_an_entry():
    entity = Entity(desk.MOVED.replace('partition = "PK"', 'partition = "to"'), ("PK", "SK"))
    heavy = {"to": [f"{number:0200}" for number in range(1000)], "subject": "x" * 31_000}
    entity.apply((1, None, moved_ticket(7, "open", **heavy)), (1, None, moved_ticket(7, "pending", **heavy)))
    assert len(entity.entry.rows) == 1000
    assert item_size(to_attributes(entity.entry)) < 400_000
