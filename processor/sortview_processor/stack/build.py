"""The steps of the state machine: those of `builds.apply`, cut into slices that fit a Lambda.

Each is safe to repeat. Its result is the input of the next, and holds no more than a cursor.
"""

import math
from collections.abc import Callable
from typing import Any

from sortview_processor import runtime
from sortview_processor.builds import apply, backfill, misfits, sweep
from sortview_processor.engine.pacing import Pacer
from sortview_processor.stack.release import read_release
from sortview_processor.storage.dynamo import DynamoStore
from sortview_processor.storage.scan import PARALLEL_SEGMENTS, Pace

LAST_PAGE_SECONDS = 120  # No page is begun this close to the timeout.

State = dict[str, Any]
OutOfTime = Callable[[], bool]


def handler(event: State, context: Any) -> State:
    def out_of_time() -> bool:
        return bool(context.get_remaining_time_in_millis() < LAST_PAGE_SECONDS * 1000)

    store, state = runtime.projection_store(), event.get("state", {})
    match event["step"]:
        case "register":
            return _register(store)
        case "backfill":
            return _backfill(store, state, out_of_time)
        case "publish":
            return _publish(store)
        case "sweep":
            return _sweep(store, state, out_of_time)
    raise ValueError(f"no step is named {event['step']!r}")


def _register(store: DynamoStore) -> State:
    for step in apply.register(store, read_release(store)):
        runtime.logger.info("Planned", extra=step._asdict())
    return {"segments": [each._asdict() for each in apply.unfinished(store)]}


def _backfill(store: DynamoStore, state: State, out_of_time: OutOfTime) -> State:
    # The machine's Map runs that many of these at once, so each takes its share of the limits.
    settings = runtime.settings()
    paced = DynamoStore(store.name, store.client, Pacer(settings.build_units / PARALLEL_SEGMENTS))
    pages = backfill.backfill_segment(
        paced, state["build"], state["segment"], Pace(settings.rate / PARALLEL_SEGMENTS)
    )
    return state | {"done": not any(out_of_time() for _ in pages)}


def _publish(store: DynamoStore) -> State:
    for generation, fit in apply.publish(store, read_release(store)):
        runtime.logger.info("Published", extra={"fit": misfits.report(generation.projection, fit)})
    return {}


def _sweep(store: DynamoStore, state: State, out_of_time: OutOfTime) -> State:
    """Go on with a sweep, begin one, or say how long to wait for one. The catalog decides, not the Wait."""
    if numbers := state.get("numbers") or sweep.due(store):
        for page in sweep.sweep_segment(
            store, numbers, 0, 1, Pace(runtime.settings().rate), state.get("after")
        ):
            if page.resume_after and out_of_time():
                return {"done": False, "wait": 0, "numbers": numbers, "after": page.resume_after}
        sweep.forget(store, numbers)
        runtime.logger.info("Swept", extra={"generations": numbers})
    wait = sweep.wait(store)
    return {"done": wait is None, "wait": math.ceil(wait or 0)}
