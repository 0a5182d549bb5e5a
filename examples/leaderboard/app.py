"""A leaderboard: the top 100, my rank, five either side, and page 40."""

from pathlib import Path

from sortview.testing import Fake

fake = Fake(Path(__file__).parent / "definitions.toml", key=["player"])
for n in range(1200):
    fake.put(
        {"player": f"p{n}", "season": 12, "region": "eu", "stats": {"score": n * 37 % 1000}, "reachedAt": n}
    )
board, me = fake.open("board"), {"player": "p421"}


def spell(items):
    return " ".join(f"{each['player']}:{each['stats']['score']}" for each in items)


top = board.query(12, "eu", limit=100).items
print("Top 100:", spell(top[:3]), "…", spell(top[-1:]))
print("My rank:", board.position(12, "eu", key=me) + 1, "of", board.count(12, "eu"))
print("Around me:", spell(board.around(12, "eu", key=me, count=5).items))
page = board.query(12, "eu", offset=39 * 25, limit=25).items
print("Page 40:", spell(page[:3]), "…", spell(page[-1:]))
