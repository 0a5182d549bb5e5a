"""A model of a GSI's delay on AWS, which no emulator has. Nothing measured in a run enters it."""

from dataclasses import dataclass
from itertools import pairwise
from math import prod
from statistics import fmean

# Milliseconds after a write, and the share of reads that are fresh by then; straight lines between.
# The first three are published. The last is our reading of AWS's "a fraction of a second".
CURVE = ((0, 0.965), (10, 0.995), (100, 0.997), (1000, 1.0))
_PHASES = 200


@dataclass(frozen=True)
class GsiModel:
    added_ms: int = 0

    def fresh(self, after_ms: float) -> float:
        """The chance that a write is in the index this long after it was acknowledged."""
        if (after_ms := after_ms - self.added_ms) < 0:
            return 0
        for (early, low), (late, high) in pairwise(CURVE):
            if after_ms < late:
                return low + (high - low) * (after_ms - early) / (late - early)
        return 1

    def lag_ms(self, share: float) -> float:
        """The time by which this share of writes is in the index."""
        for (early, low), (late, high) in pairwise(CURVE):
            if share <= high:
                return self.added_ms + early + (late - early) * max(share - low, 0) / (high - low)
        return self.added_ms + CURVE[-1][0]

    def stale_share(self, rate: int) -> float:
        """The chance that a read at a random moment lacks one of a steady run of independent writes."""
        gap = 1000 / rate
        if self.added_ms >= gap:  # The latest write is always still on its way.
            return 1
        earlier = range(int(CURVE[-1][0] / gap) + 2)
        moments = (gap * (phase + 0.5) / _PHASES for phase in range(_PHASES))
        return 1 - fmean(prod(self.fresh(moment + gap * back) for back in earlier) for moment in moments)

    def __str__(self) -> str:
        points = ", ".join(f"{share:.1%} within {ms} ms" for ms, share in CURVE[1:-1])
        added = f", each delayed {self.added_ms:,} ms more by --gsi-lag" if self.added_ms else ""
        return f"published figures for AWS ({CURVE[0][1]:.1%} of writes visible at once, {points}){added}"
