"""Filling building generations from a scan of the source, resumably.

Rule 8: the generation is registered first, so the stream covers whatever the scan does not see.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from sortview.dynamo.table import Table
from sortview.stored.catalog import Catalog, Generation
from sortview.stored.rows import Listed
from sortview.values import Item, read_item, to_json
from sortview_processor.builds.examiner import Examiner
from sortview_processor.builds.fit import Fit
from sortview_processor.engine.changes import Job, from_scan, placed
from sortview_processor.engine.commit import commit
from sortview_processor.storage.dynamo import DynamoStore
from sortview_processor.storage.notes import note_damaged
from sortview_processor.storage.scan import Pace, scan_segment


class Progress(NamedTuple):
    """How far one segment has got. Everything up to `after` is committed."""

    scanned: int = 0
    after: Item | None = None
    done: bool = False
    fits: Mapping[int, Fit] = {}  # By generation.


def builds(catalog: Catalog) -> dict[int, int]:
    """The unfinished builds, each with its number of segments."""
    return {each.build: each.segments for each in catalog.generations if each.state == "building"}


def progress(table: Table, build: int, segments: int) -> list[Progress]:
    found = table.items(_progress_key(build, segment) for segment in range(segments))
    saved = {int(item["sk"]["S"]): _read_progress(item) for item in found}
    return [saved.get(segment, Progress()) for segment in range(segments)]


def fit_of(generation: Generation, segments: Sequence[Progress]) -> Fit | None:
    """What its build has seen. None if the build recorded nothing."""
    fits = [each.fits[generation.number] for each in segments if generation.number in each.fits]
    return sum(fits, Fit()) if fits else None


def backfill_segment(store: DynamoStore, build: int, segment: int, pace: Pace) -> Iterator[int]:
    """Work through a segment from where it last stopped, yielding the size of each page once it is saved.

    The caller may stop at any yield. It ends when the segment is done, or nothing needs the build.
    """
    key = _progress_key(build, segment)
    saved = _read_progress(store.item(key))
    if saved.done or not (generations := _building(store.catalog(), build)):
        return
    fillers = {each.number: _Filler(each, saved.fits.get(each.number, Fit())) for each in generations}
    source, scanned = store.beside(generations[0].followed.table), saved.scanned
    for page in scan_segment(source, segment, generations[0].segments, pace, saved.after):
        if not (generations := _building(catalog := store.catalog(), build)):
            return  # Superseded, or published by another `apply`.
        items = list(map(read_item, page.items))
        jobs = [job for each in generations for job in fillers[each.number].jobs(items, catalog)]
        outcome = commit(store, jobs).check()
        note_damaged(store, outcome.damaged)
        for plan in outcome.committed:
            if plan.writes and len(live := plan.writes[-1].entry.live) > 1:
                earlier = len(live) - len(plan.job.changes)  # A lone one was not doubled when it was met.
                examiner = fillers[plan.job.generation.number].examiner
                examiner.add_doubled([slot.key for slot in live.values()], earlier if earlier > 1 else 0)
        scanned += len(items)
        fits = {str(number): filler.fit().to_data() for number, filler in fillers.items()}
        state: Item = {
            "scanned": {"N": str(scanned)},
            "done": {"BOOL": page.resume_after is None},
            "fit": {"S": to_json(fits).decode()},
        }
        position = {"after": {"M": page.resume_after}} if page.resume_after else {}
        # Two workers may share a segment. Either one's position is true, but done must stay done.
        ours = store.put_if(
            key | state | position, "attribute_not_exists(pk) OR done = :was", {"BOOL": False}
        )
        yield len(items)
        if not ours:
            return


class _Filler:
    """One generation's share of a segment."""

    def __init__(self, generation: Generation, earlier: Fit) -> None:
        self.examiner = Examiner(generation.projection)
        self._generation = generation
        self._earlier = earlier
        self._served = 0

    def jobs(self, items: list[Item], catalog: Catalog) -> list[Job]:
        scanned = []
        for item, change in placed(self._generation, items):
            self.examiner.add(change.key, item, change.placement)
            scanned.append(change)
        served = catalog.find(self._generation.name, "ready")
        if served and served.text != self._generation.text:
            self._served += sum(isinstance(change.placement, Listed) for _, change in placed(served, items))
        return from_scan(self._generation, scanned)

    def fit(self) -> Fit:
        return self._earlier + self.examiner.fit() + Fit(served=self._served)


def _building(catalog: Catalog, build: int) -> list[Generation]:
    return [each for each in catalog.generations if each.build == build and each.state == "building"]


def progress_pk(build: int) -> str:
    return f"build#{build}"


def _progress_key(build: int, segment: int) -> Item:
    return {"pk": {"S": progress_pk(build)}, "sk": {"S": f"{segment:04}"}}


def _read_progress(item: Item | None) -> Progress:
    if not item:
        return Progress()
    fits = json.loads(item["fit"]["S"]) if "fit" in item else {}
    return Progress(
        int(item["scanned"]["N"]),
        item.get("after", {}).get("M"),
        item["done"]["BOOL"],
        {int(number): Fit.from_data(data) for number, data in fits.items()},
    )
