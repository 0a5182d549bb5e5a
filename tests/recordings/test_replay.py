"""However a history is delivered, the listing is what sorting the final items gives."""

import random
import tracemalloc
from itertools import count

import pytest

from sortview.definitions.loading import parse_definitions
from sortview.values import plain
from sortview_processor.engine.records import read_record
from sortview_processor.recordings.replay import Replay
from tests.support import desk
from tests.support.desk import moved_ticket, thread, ticket
from tests.support.events import record

MEMBERS = [f"U{number}" for number in range(600)]


def any_ticket(chance, number):
    return ticket(number, chance.choice(desk.STATUSES), chance.randrange(12), chance.choice(desk.TEAMS))


def any_moved(chance, number):
    return moved_ticket(number * 450, chance.choice(desk.STATUSES[:2]), chance.choice(desk.TEAMS))


def any_thread(chance, number):
    return thread(number, chance.sample(MEMBERS, 500 if number == 0 else 3), chance.randrange(99))


WORLDS = {
    "fixed keys": (desk.TICKETS, ("PK",), any_ticket, desk.expected_tickets, desk.TEAMS),
    "moving keys": (desk.MOVED, ("PK", "SK"), any_moved, desk.expected_moved, desk.TEAMS),
    "fan-out": (desk.INBOX, ("PK",), any_thread, desk.expected_inbox, MEMBERS),
}


def history(chance, keys, any_item):
    """Records by shard, and the final items. Each shard numbers its records from its own start."""
    shards, numbers = [[], [], []], [count(10**20), count(5), count(10**30)]
    items, home, in_order = {}, {}, []

    def emit(old, new):
        shard = home.setdefault(tuple((new or old)[name] for name in keys), chance.randrange(3))
        shards[shard].append(read_record(record(next(numbers[shard]), old, new, keys)))
        in_order.append(shards[shard][-1])

    for _ in range(150):
        number = chance.randrange(12)
        old = items.pop(number, None)
        new = None if old and chance.random() < 0.15 else items.setdefault(number, any_item(chance, number))
        moves = old and new and any(old[name] != new[name] for name in keys)
        for change in chance.sample([(old, None), (None, new)], 2) if moves else [(old, new)]:
            emit(*change)
    return in_order, shards, list(items.values())


def replayed(toml, records, batch_size=100, **options):
    run = Replay(parse_definitions(toml), **options)
    for _ in run.run(records, batch_size):
        pass
    listings = run.listings(run.generations[0])
    return {values[0]: [plain({"M": item}) for item in items] for values, items, _ in listings}, run


@pytest.mark.parametrize("world", WORLDS)
@pytest.mark.parametrize("batch_size", [1, 7, 1000])
@pytest.mark.parametrize("seed", range(2))
def test_every_delivery_of_a_history_gives_the_oracles_listing(world, batch_size, seed):
    toml, keys, any_item, oracle, partitions = WORLDS[world]
    chance = random.Random(seed)
    in_order, shards, final = history(chance, keys, any_item)
    expected = {name: rows for name in partitions if (rows := oracle(final, name))}
    assert expected
    half = len(in_order) // 2
    deliveries = {
        "in order": in_order,
        "shard by shard": [each for shard in shards for each in shard],
        "twice": in_order * 2,
        "a child shard's file before its parent's": in_order[half:] + in_order[:half],
        "shuffled": chance.sample(in_order * 2, len(in_order) * 2),
    }
    for name, records in deliveries.items():
        assert replayed(toml, records, batch_size)[0] == expected, name


def typed(*steps):
    """Records of one ticket, from (sequence number, status)."""
    items = [None, *(ticket(1, status) for _, status in steps)]
    return [read_record(record(step[0], *items[at : at + 2])) for at, step in enumerate(steps)]


@pytest.mark.parametrize("batch_size", [1, 100])
@pytest.mark.parametrize(
    ("steps", "status", "note"),
    [
        ([(9, "open"), (None, "pending")], "pending", "no sequence number"),
        ([(111, "open"), (111, "pending"), (111, "open")], "open", "reused"),
        ([(1, "open"), (2, "pending"), (1, "solved")], "solved", "reused"),
        ([(222, "open"), (111, "pending")], "open", "--file-order"),
    ],
)
def test_typed_numbers_are_settled_with_a_note(steps, status, note, batch_size):
    listing, run = replayed(desk.TICKETS, typed(*steps), batch_size)
    assert listing["A"][0]["status"] == status
    assert note in " ".join(run.sequencer.notes())


def test_file_order_ignores_the_numbers():
    listing, run = replayed(desk.TICKETS, typed((222, "open"), (111, "pending")), file_order=True)
    assert (listing["A"][0]["status"], run.sequencer.notes()) == ("pending", [])


def test_an_item_first_seen_in_a_modify_is_listed_even_if_nothing_projected_changed():
    listing, _ = replayed(desk.TICKETS, [read_record(record(5, ticket(1, views=1), ticket(1, views=2)))])
    assert len(listing["A"]) == 1


def test_memory_follows_entities_not_records():
    def peak(records):
        changes = (
            read_record(record(number, None, ticket(number % 20, priority=number)))
            for number in range(records)
        )
        tracemalloc.start()
        replayed(desk.TICKETS, changes)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    peak(10)
    assert peak(5000) < 2 * peak(500)
