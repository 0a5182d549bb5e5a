"""Answering CloudFormation, whatever happens: without an answer a stack hangs.

Only the standard library is imported up here, so that even a broken artifact gets its answer out.
"""

import json
import time
import traceback
import urllib.request
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

ANSWER_SECONDS = 30  # Kept back from the timeout.
REASON_BYTES = 1_200  # A whole answer may have 4,096, and JSON escapes make text longer.
PAUSES = (1, 2, 4)


def handler(event: dict[str, Any], context: Any) -> None:
    pool = ThreadPoolExecutor(1)
    work = pool.submit(_carry_out, event)
    pool.shutdown(wait=False)
    reason = ""
    if not wait([work], context.get_remaining_time_in_millis() / 1000 - ANSWER_SECONDS).done:
        reason = "AWS did not answer in time; deploy again"
    elif error := work.exception():
        traceback.print_exception(error)
        reason = f"{type(error).__name__}: {error}"
    # A Delete that failed would leave a stack that cannot be removed.
    _answer(event, "" if event["RequestType"] == "Delete" else reason)


def _carry_out(event: dict[str, Any]) -> None:
    from sortview_processor.stack import deployment

    if event["RequestType"] == "Delete":
        deployment.stop_builds(event)
        return
    try:
        deployment.deploy(event)
    except Exception:
        # The release rolled back to may no longer fit, as when its stream is gone. Failing would jam the
        # stack in UPDATE_ROLLBACK_FAILED, and what is served has not changed.
        if event["RequestType"] == "Create" or not deployment.is_rolling_back(event):
            raise
        traceback.print_exc()


def _answer(event: dict[str, Any], failure: str) -> None:
    answer = {name: event[name] for name in ("RequestId", "StackId", "LogicalResourceId")} | {
        # CloudFormation makes one up after a cancelled Create, and takes any other for a replacement.
        "PhysicalResourceId": event.get("PhysicalResourceId", "sortview"),
        "Status": "FAILED" if failure else "SUCCESS",
        "Reason": failure.encode(errors="replace")[:REASON_BYTES].decode(errors="ignore"),
    }
    # The URL is signed for an empty content type.
    request = urllib.request.Request(
        event["ResponseURL"], json.dumps(answer).encode(), {"Content-Type": ""}, method="PUT"
    )
    for pause in (*PAUSES, None):
        try:
            with urllib.request.urlopen(request, timeout=5):
                return
        except OSError:
            if pause is None:
                raise
            time.sleep(pause)
