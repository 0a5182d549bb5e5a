"""One ticket in one table that has both a GSI and a projection, watched through all three."""

import time
from collections import deque
from typing import NamedTuple

from sortview_processor.compare.designs import index_view, table_view
from sortview_processor.compare.trial import READ_SECONDS, SETTLE_SECONDS, Path, background, prepare
from sortview_processor.compare.workload import FIRST_TICKET, Change, Ticket

LANES = ("base item", "GSI", "projection")
TICKET = Ticket(FIRST_TICKET, "open", 0)
# The second and third fall between two polls of the stream, to show them folded into one.
STORY = ((0.1, "pending"), (0.56, "open"), (0.66, "solved"), (1.1, "open"))


class Moment(NamedTuple):
    ms: float
    written: Ticket | None
    shown: tuple[list[Ticket], ...]  # By lane.


def watch(path: Path) -> list[Moment]:
    """The moments at which anything changed. One thread writes and reads, so no write splits a moment."""
    base, index = table_view(path.source, TICKET.key), index_view(path.source)
    prepare(path, [TICKET], index)
    story, ticket = deque(STORY), TICKET
    moments: list[Moment] = []
    with background(path.follower) as loops:
        began = time.monotonic()
        while time.monotonic() < began + SETTLE_SECONDS:
            loops.check()
            written = None
            if moments and story and time.monotonic() >= began + story[0][0]:
                due, status = story.popleft()
                written = Ticket(ticket.number, status, ticket.version + 1)
                path.write(Change(due, ticket, written))
                ticket = written
            ms = 1000 * (time.monotonic() - began)
            indexed, projected = (
                index.read(),
                path.view.read(),
            )  # The index first: its window is the shortest.
            shown = (base.read(), indexed, projected)
            if written or not moments or shown != moments[-1].shown:
                moments.append(Moment(ms, written, shown))
            if not story and all(rows == [ticket] for rows in shown):
                break
            time.sleep(READ_SECONDS / 3)
    return moments
