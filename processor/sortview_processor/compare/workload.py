"""The seeded support desk that every path is given: one team, whose tickets keep changing status."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import NamedTuple

TEAM = "TEAM#7"
FIRST_TICKET = 10_000  # Every number has five digits, so that text and numbers sort alike.
STATUSES = ("open", "pending", "solved")
HOT_TICKETS = 3
CRASHES = 4
WATCHED_SECONDS = 2.5


class Ticket(NamedTuple):
    number: int
    status: str
    version: int  # Rises with every change, so a reader can tell an old "open" from a new one.

    @property
    def key(self) -> str:
        return f"TICKET#{self.number}"

    @property
    def status_key(self) -> str:
        return f"STATUS#{self.status}#{self.key}"


class StatusChange(NamedTuple):
    due: float  # Seconds from the start.
    old: Ticket
    new: Ticket


def _new_tickets(places: range) -> list[Ticket]:
    return [Ticket(FIRST_TICKET + n, STATUSES[n % len(STATUSES)], 0) for n in places]


@dataclass(frozen=True)
class Workload:
    tickets: int
    changes: int
    rate: int
    hot: int  # The percentage of changes aimed at the hottest tickets. The rest fall on any ticket.
    seed: int
    listing: int = 0  # The tickets that the team grows to afterwards, to be counted and ranked.

    @cached_property
    def start(self) -> list[Ticket]:
        return _new_tickets(range(self.tickets))

    @cached_property
    def added(self) -> list[Ticket]:
        return _new_tickets(range(self.tickets, self.listing))

    @cached_property
    def end(self) -> list[Ticket]:
        """After every change and addition, in the listing's order."""
        history = [*self.start, *(change.new for change in self.schedule), *self.added]
        return sorted({ticket.number: ticket for ticket in history}.values(), key=lambda t: t.status_key)

    @cached_property
    def schedule(self) -> list[StatusChange]:
        random = Random(self.seed)
        desk = self.start.copy()
        changes = []
        for count in range(self.changes):
            among = min(HOT_TICKETS, self.tickets) if random.randrange(100) < self.hot else self.tickets
            old = desk[index := random.randrange(among)]
            status = random.choice([each for each in STATUSES if each != old.status])
            desk[index] = Ticket(old.number, status, old.version + 1)
            changes.append(StatusChange(count / self.rate, old, desk[index]))
        return changes

    @cached_property
    def own(self) -> Ticket:
        """The ticket whose changes count as the reader's own: the busiest while the timeline watches."""
        early = Counter(change.new.number for change in self.schedule if change.due < WATCHED_SECONDS)
        return self.start[early.most_common(1)[0][0] - FIRST_TICKET]

    @cached_property
    def crashes(self) -> list[StatusChange]:
        """Where the unguarded writer dies, in order.

        Each is its ticket's last change: a lost ticket gets no more, and the paths must have equal work.
        """
        last = list({change.new.number: change for change in self.schedule}.values())
        return sorted(Random(self.seed).sample(last, min(CRASHES, len(last))))

    def __str__(self) -> str:
        return (
            f"{self.changes:,} status changes to {self.tickets:,} tickets at {self.rate:,} a second, "
            f"{self.hot}% aimed at the hottest {min(HOT_TICKETS, self.tickets)}, seed {self.seed}"
        )
