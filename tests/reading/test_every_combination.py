"""Branches, shards, bounds, filters, fresh keys and tallies, in every combination, against plain Python."""

import random
from collections import Counter
from typing import NamedTuple

import pytest

from sortview import any_of
from tests.support.fakes import fake

TEAMS, STATES, NAMES = "ABC", ["new", "live", "done"], ["a", "a b", "ab", "b", "ba"]
COUNTS = ["", "count = true", 'count = "state"', 'count = { by = "score", step = 5 }', 'count = "name"']


class Row(NamedTuple):
    team: str
    ordinal: int
    item: dict


class World:
    """One definition, and the same in plain Python."""

    def __init__(self, chance):
        self.chance = chance
        self.each, self.falling, self.backwards = (chance.random() < 0.4 for _ in range(3))
        self.count = chance.choice(COUNTS)
        self.summed = bool(self.count) and chance.random() < 0.5
        self.expires = not self.count and chance.random() < 0.5
        self.fans_out = chance.random() < 0.5
        self.items = {}
        self.fake = fake(f"""
            {'each.part = "parts"' * self.each}
            {'let = { team = "part.team", score = "part.score" }' * self.each}
            partition = "team"
            sort = [
              {{ by = "state", rank = {STATES} }},
              {{ by = "score", descending = {str(self.falling).lower()} }},
              {{ by = "name", descending = {str(self.backwards).lower()} }},
            ]
            {self.count}
            {'sum = "score"' * self.summed}
            {'expires = "ttl"' * self.expires}
            {"shards = 3" * (chance.random() < 0.4)}
        """)
        for _ in range(chance.choice([3, 30, 60])):
            self.write()

    def write(self):
        chance, key = self.chance, {"PK": f"{self.chance.randrange(40):02}"}
        if chance.random() < 0.15:
            self.items.pop(key["PK"], None)
            self.fake.delete(key)
            return key

        def score():
            return chance.choice([None, *range(-6, 12)])

        item = key | {"state": chance.choice(STATES), "name": chance.choice(NAMES), "score": score()}
        item["team"] = (
            chance.sample(TEAMS, 2) if self.fans_out and chance.random() < 0.3 else chance.choice(TEAMS)
        )
        item["parts"] = [
            {"team": chance.choice(TEAMS), "score": chance.choice([1, score()])} for _ in range(3)
        ]
        item["ttl"] = chance.choice([None, 10**9, 4 * 10**9])
        self.items[key["PK"]] = item
        self.fake.put(item)
        return key

    def rows(self, item):
        parts = (
            item["parts"] if self.each else [{"team": team, "score": item["score"]} for team in item["team"]]
        )
        pairs = [(part["team"], part["score"]) for part in parts]
        ordinals = Counter()
        for team, score in pairs if self.summed else dict.fromkeys(pairs):
            row = {name: item[name] for name in ("PK", "state", "name", *["ttl"] * self.expires)} | {
                "score": score
            }
            yield Row(team, ordinals[team], {name: value for name, value in row.items() if value is not None})
            ordinals[team] += 1

    def places(self, item):
        """Each sort field as something that Python orders in the same way."""
        score, letters = item.get("score"), [ord(letter) for letter in item["name"]]
        return {
            "state": STATES.index(item["state"]),
            "score": 99 if score is None else -score if self.falling else score,
            "name": [*(-letter for letter in letters), 0] if self.backwards else letters,
        }

    def listing(self, call):
        free = list(self.places({"state": "new", "name": ""}))[len(call.match) :]
        found = [
            row
            for item in self.items.values()
            for row in self.rows(item)
            if row.team in call.teams and row.item.get("ttl") != 10**9 and call.wants(self, row.item)
        ]
        found.sort(
            key=lambda row: (
                [self.places(row.item)[name] for name in free],
                row.item["PK"],
                row.ordinal,
                row.team,
            )
        )
        once = {(row.ordinal, *row.item.items()): row.item for row in found}
        return list(once.values())[:: -1 if call.reverse else 1]


class Call:
    def __init__(self, world):
        chance = world.chance
        self.teams = chance.sample(TEAMS, chance.randint(1, 3))
        self.reverse = chance.random() < 0.4
        choices = {"state": STATES, "score": [None, 1, 1, 2, 3, 4]}
        fields = list(choices)[: chance.randrange(3)]
        self.match = {name: chance.sample(choices[name], chance.randint(1, 3)) for name in fields}
        self.field, values = [("state", STATES), ("score", range(-7, 13)), ("name", NAMES)][len(fields)]
        self.place = lambda value: world.places({"state": "new", "name": ""} | {self.field: value})[
            self.field
        ]
        ends = sorted(chance.choices(values, k=2), key=self.place)
        self.start, self.end = (end if chance.random() < 0.4 else None for end in ends)
        self.prefix = chance.choice([None, "", "a", "a ", "b"]) if self.field == "name" else None

    def wants(self, world, item):
        value = item.get(self.field)
        return (
            all(item.get(name) in values for name, values in self.match.items())
            and (self.start is None or (value is not None and self.place(value) >= self.place(self.start)))
            and (self.end is None or (value is not None and self.place(value) <= self.place(self.end)))
            and (self.prefix is None or value.startswith(self.prefix))
        )

    def __call__(self, method, **more):
        match = {name: any_of(*values) for name, values in self.match.items()}
        return method(
            any_of(*self.teams), match=match, start=self.start, end=self.end, prefix=self.prefix, **more
        )


def worlds(seeds):
    for seed in seeds:
        world = World(random.Random(seed))
        for _ in range(8):
            yield world, world.fake.open("p"), Call(world)


SEEDS = pytest.mark.parametrize("first", range(0, 200, 50))


@SEEDS
def test_pages_are_full_and_in_order_forwards_and_back(first):
    for world, listing, call in worlds(range(first, first + 50)):
        chance, limit = world.chance, world.chance.choice([1, 2, 7])
        keep = chance.choice([None, lambda item: item["name"] != "ab"])
        with world.fake.lagging():
            fresh = [world.write() for _ in range(chance.choice([0, 0, 5]))]
            expected = list(filter(keep, world.listing(call)))
            options = {"reverse": call.reverse, "keep": keep, "fresh": fresh}
            assert list(call(listing.iterate, **options)) == expected
            offset = chance.randrange(len(expected) + 2)
            at_offset = call(listing.query, limit=limit, offset=offset, **options)
            assert at_offset.items == expected[offset : offset + limit]
            if at_offset.previous:
                assert call(listing.query, cursor=at_offset.previous, **options).items == expected[:offset]
            pages = [call(listing.query, limit=limit, **options)]
            while pages[-1].cursor:
                pages.append(call(listing.query, limit=limit, cursor=pages[-1].cursor, **options))
            assert [page.items for page in pages] == [
                expected[at : at + limit] for at in range(0, len(expected) or 1, limit)
            ]
            page = pages.pop()
            while page.previous:
                page = call(listing.query, limit=limit, cursor=page.previous, **options)
                assert page == pages.pop()
            assert pages == []


@SEEDS
def test_counts_sums_and_positions_are_those_of_the_rows_with_or_without_a_tally(first):
    for world, listing, call in worlds(range(first, first + 50)):
        expected = world.listing(call)
        assert call(listing.count) == len(expected)
        assert call(listing.sum, field="score") == sum(item.get("score", 0) for item in expected)
        values = [item.get(call.field) for item in expected[:: -1 if call.reverse else 1]]
        if call.field == "score" and "step" in world.count:
            values = [value and value // 5 * 5 for value in values]
        assert list(call(listing.counts).items()) == list(Counter(values).items())
        keys = [item["PK"] for item in expected]
        for key in [*keys[:: max(len(keys) // 4, 1)], "07"]:
            at = keys.index(key) if key in keys else None
            assert call(listing.position, key={"PK": key}, reverse=call.reverse) == at
            near = call(listing.around, key={"PK": key}, count=2, reverse=call.reverse)
            assert near.items == ([] if at is None else expected[max(at - 2, 0) : at + 3])
            if near.cursor:
                assert (
                    call(listing.query, cursor=near.cursor, reverse=call.reverse).items == expected[at + 3 :]
                )
