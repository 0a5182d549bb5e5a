"""How well items fit a definition: counts and sightings, in bounded memory. `misfits` puts them in words."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Kind = Literal[
    "present",  # Some item has the field.
    "near",  # An attribute differs from the field only by letter case, _ or -.
    "like",  # An attribute is spelled much as the field is.
    "inside",  # The field's path leads into a list.
    "readable",
    "unreadable",
    "typed",  # The variant is a stored type.
    "numeral",  # Text that is a number. The variant is the length of its whole part.
    "wordy",  # Text that is not.
    "cut",
    "unranked",
    "hidden",
    "by type",
    "unmatched",
    "ambiguous",
    "rejected",
    "doubled",
]


class Topic(NamedTuple):
    kind: Kind
    subject: str
    variant: str = ""


@dataclass(slots=True)
class Sighting:
    count: int
    key: str  # Of the first item that showed it.


@dataclass
class Fit:
    listed: int = 0
    left_out: Counter[str] = field(default_factory=Counter)  # By reason.
    sightings: dict[Topic, Sighting] = field(default_factory=dict)
    served: int = 0
    """In a rebuild: how many of the same items the definition being served lists."""

    @property
    def items(self) -> int:
        return self.listed + self.left_out.total()

    def see(self, topic: Topic, key: str, count: int = 1) -> None:
        self.sightings.setdefault(topic, Sighting(0, key)).count += count

    def __add__(self, other: "Fit") -> "Fit":
        total = Fit(
            self.listed + other.listed, self.left_out + other.left_out, {}, self.served + other.served
        )
        for topic, sighting in (*self.sightings.items(), *other.sightings.items()):
            total.see(topic, sighting.key, sighting.count)
        return total

    def to_data(self) -> dict[str, object]:
        sightings = [[*topic, each.count, each.key] for topic, each in self.sightings.items()]
        return {
            "listed": self.listed,
            "left_out": dict(self.left_out),
            "sightings": sightings,
            "served": self.served,
        }

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Fit":
        sightings = {
            Topic(kind, subject, variant): Sighting(count, key)
            for kind, subject, variant, count, key in data["sightings"]
        }
        return cls(data["listed"], Counter(data["left_out"]), sightings, data["served"])
