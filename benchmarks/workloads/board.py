"""A leaderboard with normally distributed scores."""

import random
from dataclasses import dataclass

from benchmarks.workloads.workload import Workload, moment

SEASON = "s12"


@dataclass(frozen=True)
class Board(Workload):
    more: str = ""  # A further line of the definition.

    def toml(self):
        return f"""[board]
        partition = "season"
        sort = [{{ by = "score", descending = true }}, "reachedAt"]
        include = ["id", "name"]
        {self.more}
        """

    def order(self, row):
        return -row["score"], row["reachedAt"]

    def rows(self, item):
        yield "board", item["season"], {name: item[name] for name in ("id", "name", "score", "reachedAt")}


def board(players, games):
    """In each game another player gains up to 2,000 points."""
    chance = random.Random(8)
    before = [
        {
            "PK": f"PLAYER#{number}",
            "id": number,
            "season": SEASON,
            "name": f"Player {number}",
            "score": max(round(chance.gauss(50_000, 15_000)), 0),
            "reachedAt": moment(number),
        }
        for number in range(players)
    ]
    changes = [
        (old, old | {"score": old["score"] + chance.randint(1, 2_000), "reachedAt": moment(players + game)})
        for game, old in enumerate(chance.sample(before, games))
    ]
    return Board(before, changes)
