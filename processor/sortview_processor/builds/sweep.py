"""Deleting retired generations, once nothing can read or write them."""

from collections.abc import Callable, Collection, Iterator

from sortview.stored.catalog import owner
from sortview.values import Item
from sortview_processor.builds import lifecycle
from sortview_processor.builds.backfill import progress_pk
from sortview_processor.storage.dynamo import DynamoStore
from sortview_processor.storage.scan import PARALLEL_SEGMENTS, Pace, Page, drain, scan_segment


def due(store: DynamoStore) -> list[int]:
    """The numbers of the retired generations whose time has come."""
    generations, now = store.catalog().generations, store.now()
    return [
        each.number for each in generations if each.state == "retired" and lifecycle.sweep_time(each) <= now
    ]


def wait(store: DynamoStore) -> float | None:
    """The seconds until every retired generation is due, so that one scan takes all. None if none is."""
    times = [lifecycle.sweep_time(each) for each in store.catalog().generations if each.state == "retired"]
    return max(max(times) - store.now(), 0) if times else None


def sweep(store: DynamoStore, pace: Pace, advance: Callable[[int], object] = lambda items: None) -> int:
    """Delete the generations that are due. Returns how many there were."""
    if numbers := due(store):
        segments = range(PARALLEL_SEGMENTS)
        tasks = (sweep_segment(store, numbers, segment, len(segments), pace) for segment in segments)
        drain(tasks, lambda page: advance(len(page.items)), store.workers)
        forget(store, numbers)
    return len(numbers)


def sweep_segment(
    store: DynamoStore,
    numbers: Collection[int],
    segment: int,
    segments: int,
    pace: Pace,
    after: Item | None = None,
) -> Iterator[Page]:
    """Delete these generations' items, yielding the keys of each page that went."""
    generations = store.catalog().generations
    doomed = {each.number for each in generations if each.number in numbers and each.state == "retired"}
    spent = {progress_pk(each.build) for each in generations if each.number in doomed}
    spent -= {progress_pk(each.build) for each in generations if each.number not in doomed}
    for items, resume_after in scan_segment(store, segment, segments, pace, after):
        keys = [
            {"pk": item["pk"], "sk": item["sk"]}
            for item in items
            if item["pk"]["S"] in spent or ((found := owner(item["pk"]["S"])) and found.number in doomed)
        ]
        store.delete_all(keys)
        yield Page(keys, resume_after)


def forget(store: DynamoStore, numbers: Collection[int]) -> None:
    """The last step, so that an interrupted sweep is taken up by the next."""
    store.change_catalog(lambda catalog: lifecycle.forget(catalog, numbers))
