"""The steps of the state machine: what `sortview apply` does, cut into slices that fit a Lambda.

Each is safe to repeat. Its result is the input of the next, and holds no more than a cursor.
"""

import math
import os
import time
from collections.abc import Callable
from typing import Any

from sortview_processor.builds import apply, backfill, lifecycle, sweep
from sortview_processor.handler import logger, projection_store
from sortview_processor.stack.release import bundled_definitions, read_release
from sortview_processor.storage.dynamo import DynamoStore
from sortview_processor.storage.scan import PARALLEL_SEGMENTS, Pace

LAST_PAGE_SECONDS = 120  # No page is begun this close to the timeout.

State = dict[str, Any]
OutOfTime = Callable[[], bool]


def handler(event: State, context: Any) -> State:
    def out_of_time() -> bool:
        return bool(context.get_remaining_time_in_millis() < LAST_PAGE_SECONDS * 1000)

    store, state = projection_store(), event.get("state", {})
    match event["step"]:
        case "register":
            return _register(store)
        case "backfill":
            return _backfill(store, state, out_of_time)
        case "publish":
            return _publish(store, state)
        case "sweep":
            return _sweep(store, state, out_of_time)
    raise ValueError(f"no step is named {event['step']!r}")


def _rate() -> float:
    return float(os.environ["SORTVIEW_RATE"])


def _register(store: DynamoStore) -> State:
    release = read_release(store)
    for step in apply.register(store, release.definitions, release.source, prune=True):
        logger.info("Planned", extra=step._asdict())
    builds = backfill.builds(store.catalog())
    segments = [
        {"build": build, "segment": segment}
        for build, count in builds.items()
        for segment, progress in enumerate(backfill.progress(store, build, count))
        if not progress.done
    ]
    return {"builds": list(builds), "segments": segments}


def _backfill(store: DynamoStore, state: State, out_of_time: OutOfTime) -> State:
    pace = Pace(_rate() / PARALLEL_SEGMENTS)  # The machine's Map runs that many of these at once.
    pages = backfill.backfill_segment(store, state["build"], state["segment"], pace)
    return state | {"done": not any(out_of_time() for _ in pages)}


def _publish(store: DynamoStore, state: State) -> State:
    for build in state["builds"]:
        backfill.publish(store, build)
    apply.check_served(store.catalog(), bundled_definitions(), os.environ["SORTVIEW_STREAM"])
    return {}


def _sweep(store: DynamoStore, state: State, out_of_time: OutOfTime) -> State:
    """Go on with a sweep, begin one, or say how long to wait for one. The catalog decides, not the Wait."""
    if numbers := state.get("numbers") or [each.number for each in sweep.due(store.catalog())]:
        for _, after in sweep.sweep_segment(store, numbers, 0, 1, Pace(_rate()), state.get("after")):
            if after and out_of_time():
                return {"done": False, "wait": 0, "numbers": numbers, "after": after}
        sweep.forget(store, numbers)
        logger.info("Swept", extra={"generations": numbers})
    # Waiting for the last of them saves a scan of the table.
    times = [lifecycle.sweep_time(each) for each in store.catalog().generations if each.state == "retired"]
    return {"done": not times, "wait": max(math.ceil(max(times, default=0) - time.time()), 0)}
