"""Seeded writes to a source whose keys move, with a consumer that is always a little behind."""

import random

from sortview_processor.stream.consumer import consume
from tests.support import desk


class Traffic:
    def __init__(self, site, numbers, seed=0):
        self.site = site
        self.numbers = list(numbers)
        self.random = random.Random(seed)
        self.items = {number: desk.moved_ticket(number) for number in self.numbers[::2]}
        self.undelivered = []
        self.steps = 0
        site.put(*self.items.values())

    def step(self, *_):
        """Deliver all but the newest record, so that a move's halves part; then write again."""
        self._deliver(keep=1)
        self.steps += 1
        number, choice = self.random.choice(self.numbers), self.random.random()
        status, team = self.random.choice(desk.STATUSES), self.random.choice(desk.TEAMS)
        new = desk.moved_ticket(number, status, team, subject=f"step {self.steps}")
        old = self.items.pop(number, None)
        if old and choice < 0.25:
            self.site.delete(old)
            return
        if old and choice < 0.5:
            new = old | {"subject": new["subject"]}
        if old and self.site.key(old) != self.site.key(new):
            self.site.move(old, new)
        else:
            self.site.put(new)
        self.items[number] = new

    def _deliver(self, keep):
        self.undelivered += self.site.records()
        batch = self.undelivered[: max(len(self.undelivered) - keep, 0)]
        del self.undelivered[: len(batch)]
        consume(self.site.store, batch).check()

    def assert_listed(self, *others):
        """Once drained, the listings are the oracle's for these items and the `others`."""
        self._deliver(keep=0)
        for team in desk.TEAMS:
            expected = desk.expected_moved([*self.items.values(), *others], team)
            assert self.site.listing("moved", team) == expected
