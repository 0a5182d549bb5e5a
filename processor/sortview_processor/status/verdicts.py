"""The verdicts of `status`, from what was seen. Nothing here calls AWS or reads the clock."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from sortview.stored.catalog import Generation
from sortview_processor.builds import gate, misfits
from sortview_processor.builds.backfill import Progress, fit_of
from sortview_processor.status.telemetry import PERIOD_SECONDS, Activity, Consumer

BEHIND_SECONDS = 60
METRIC_DELAY_SECONDS = 300  # A minute's figures can take some minutes to reach CloudWatch.

Verdict = Literal["ok", "problem", "unknown"]


class Check(NamedTuple):
    check: str
    verdict: Verdict
    state: str  # A word or two from a fixed list, for scripts.
    detail: str
    facts: Mapping[str, object] = {}


def unknown(check: str, why: object, **facts: object) -> Check:
    return Check(check, "unknown", "unknown", str(why), facts)


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def served(generations: Sequence[Generation]) -> Check:
    """Whether a projection can be read. `generations` are its own, oldest first."""
    newest = generations[-1]
    ready = next((each for each in generations if each.state == "ready"), None)
    facts = {"projection": newest.name, "generation": ready and ready.number}
    serving = f"generation {ready.number} is served" if ready else "queries raise an error"
    if newest.unreadable:
        detail = f"{serving}; generation {newest.number} was retired: {newest.note}"
        return Check("projection", "problem", "unreadable", detail, facts)
    if ready and ready.stale:
        detail = (
            f"queries raise an error, as generation {ready.number} has lost its stream; deploy or apply again"
        )
        return Check("projection", "problem", "stale", detail, facts)
    if ready:
        return Check("projection", "ok", "ready", serving, facts)
    if newest.state == "building":
        return Check("projection", "problem", "building", f"{serving} until it is built", facts)
    return Check("projection", "ok", "removed", newest.note, facts)


def building(generation: Generation, segments: Sequence[Progress], items: int) -> Check:
    scanned, done = sum(each.scanned for each in segments), sum(each.done for each in segments)
    detail = (
        f"generation {generation.number}: {scanned:,}{f' of about {items:,}' * (items > scanned)} items, "
        f"{done} of {len(segments)} segments; if that stands still, `sortview apply` resumes it"
    )
    facts = {"projection": generation.name, "generation": generation.number, "scanned": scanned}
    if done == len(segments) and (seen := fit_of(generation, segments)) and gate.is_held(seen):
        detail = (
            f"generation {generation.number} lists {seen.listed:,} items, "
            f"and the one being served {seen.served:,}; "
            f"correct the definition, or accept it with {gate.token(generation)}"
        )
        return Check("build", "problem", "held", detail, facts)
    return Check("build", "ok", "running", detail, facts)


def fit(generation: Generation, segments: Sequence[Progress]) -> Iterator[Check]:
    """As its build saw it. A misfit is no problem of the table's health: it may be meant."""
    if seen := fit_of(generation, segments):
        facts = {"projection": generation.name, "listed": seen.listed, "left_out": dict(seen.left_out)}
        yield Check("fit", "ok", "built", misfits.summary(seen), facts)
        for each in misfits.misfits(generation.projection, seen)[: misfits.SHOWN]:
            facts = {
                "projection": generation.name,
                "kind": each.kind,
                "field": each.field,
                "count": each.items,
            }
            yield Check("misfit", "ok", "noted", str(each), facts)


def stream(generations: Sequence[Generation], current: str) -> Check:
    if not (left := {each.name for each in generations if each.followed.stream != current}):
        return Check("stream", "ok", "current", current, {"stream": current})
    following = {each.name for each in generations if each.followed.stream == current}
    remedy = "its build on the new one is not ready" if left <= following else "deploy or apply again"
    detail = f"the source has a new stream, so {', '.join(sorted(left))} gets no changes; {remedy}"
    return Check("stream", "problem", "replaced", detail, {"stream": current})


def consuming(consumer: Consumer | None) -> Check:
    if consumer is None:
        detail = "no Lambda function feeds this table from the stream; deploy one (`follow` cannot be seen)"
        return Check("consumer", "problem", "absent", detail)
    facts = {"function": consumer.function}

    def problem(state: str, detail: str) -> Check:
        return Check("consumer", "problem", state, f"{consumer.function}: {detail}", facts)

    if not consumer.running:  # Whoever it feeds: a running one would have been chosen before it.
        return problem("stopped", f"its mapping is {consumer.state}, and must be Enabled")
    if consumer.doubt:
        why = f"{consumer.function} reads the stream, perhaps for another table: {consumer.doubt}"
        return unknown("consumer", why, **facts)
    if consumer.last_result.startswith("PROBLEM"):
        return problem("failing", f"{consumer.last_result}; read its log")
    if not consumer.reports_failures:
        return problem("lossy", "unfinished batches are lost; set ReportBatchItemFailures on its mapping")
    if consumer.filtered:
        return problem("lossy", "filtered records are lost; remove FilterCriteria from its mapping")
    detail = f"{consumer.function}, last result: {consumer.last_result or 'none yet'}"
    return Check("consumer", "ok", "enabled", detail, facts)


def lag(activity: Activity, consumer: Consumer, registered: float, now: float) -> Check:
    """Idle and dead both lack invocations, and a write that changes nothing is billed but makes no record.

    So a consumer is stalled only if the source was written, and something is seen to keep it from running.
    """

    def late(verdict: Verdict, state: str, seconds: float, detail: str) -> Check:
        left = max(consumer.record_seconds - seconds, 0)
        fate = f"records expire in {duration(left)}" if left else "records have expired; verify --repair"
        facts = {"behind_seconds": round(seconds, 3), "expires_in_seconds": round(left)}
        return Check("lag", verdict, state, f"{detail}; {fate}", facts)

    invoked = max((minute for minute, count in activity.invocations.items() if count), default=0)
    written = [minute for minute, units in activity.writes.items() if units]
    # The backfill covers writes before registration. A minute's slack allows for the two metrics' clocks.
    waiting = [minute for minute in written if minute > max(invoked + PERIOD_SECONDS, registered)]
    if waiting and (waited := now - min(waiting)) > METRIC_DELAY_SECONDS:
        detail = f"the source was written {duration(waited)} ago, and the function has not run since"
        throttled = any(count and minute > invoked for minute, count in activity.throttles.items())
        if throttled or not consumer.running or consumer.last_result.startswith("PROBLEM"):
            return late("problem", "stalled", waited, detail + ", as Lambda throttles it" * throttled)
        return Check("lag", "ok", "idle", f"{detail}; its mapping is well, so those writes changed nothing")
    minute, age = max(activity.ages.items(), default=(0, 0))
    if now - minute <= METRIC_DELAY_SECONDS:
        if age > BEHIND_SECONDS:
            return late("problem", "behind", age, f"{duration(age)} behind")
        return late("ok", "keeping up", age, f"{duration(age)} behind")
    if waiting or invoked > minute + PERIOD_SECONDS:
        return unknown("lag", "CloudWatch has no IteratorAge for the latest activity; ask again in 5 minutes")
    if age > BEHIND_SECONDS:
        why = f"{duration(age)} behind when it last ran, {duration(now - minute)} ago; it may have caught up"
        return unknown("lag", why)
    if not activity.writes:
        return unknown("lag", "CloudWatch has no write figures for the source, so idle and dead look alike")
    last = f"{duration(now - max(written))} ago" if written else "over a day ago"
    return Check("lag", "ok", "idle", f"nothing is waiting; the source was last written {last}")
