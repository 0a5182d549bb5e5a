"""The gate: stopping a new or changed definition that would be served wrong, or nearly empty."""

from collections.abc import Collection, Iterable, Sequence

from sortview.errors import MisfitError
from sortview.stored.catalog import Generation
from sortview.stored.keys import digest
from sortview.values import Item
from sortview_processor.builds.examiner import Examiner
from sortview_processor.builds.fit import Fit
from sortview_processor.builds.misfits import ENOUGH, misfits, summary
from sortview_processor.engine.changes import from_scan, placed


def token(generation: Generation) -> str:
    """Bound to the definition's text, since a stack remembers its parameters."""
    return f"{generation.name}:{digest(generation.text.encode())[:8]}"


def fit_of(generation: Generation, items: Sequence[Item]) -> Fit:
    examiner, scanned = Examiner(generation.projection), []
    for item, change in placed(generation, items):
        examiner.add(change.key, item, change.placement)
        scanned.append(change)
    for job in from_scan(generation, scanned):
        if len(job.changes) > 1:
            examiner.add_doubled([change.key for change in job.changes])
    return examiner.fit()


def sample_refusal(fits: Iterable[tuple[Generation, Fit]], accept: Collection[str]) -> MisfitError | None:
    for generation, fit in fits:
        grave = [each for each in misfits(generation.projection, fit) if each.stops]
        if grave and not _is_accepted(generation, accept):
            return _refusal(generation, f"does not fit the source: {grave[0]}")
    return None


def check_build(generation: Generation, fit: Fit, accept: Collection[str]) -> None:
    if is_held(fit) and not _is_accepted(generation, accept):
        cause = f"is built but held: the definition being served lists {fit.served:,} items, and here"
        raise _refusal(generation, f"{cause} {summary(fit)}")


def is_held(fit: Fit) -> bool:
    return fit.served >= ENOUGH and fit.listed < fit.served / 10


def _is_accepted(generation: Generation, accept: Collection[str]) -> bool:
    return generation.name in accept or token(generation) in accept


def _refusal(generation: Generation, cause: str) -> MisfitError:
    return MisfitError(
        f"[{generation.name}] {cause}{'' if cause.endswith('?') else '.'} What is served is unchanged. "
        f"Correct the definition, or go on with --accept {generation.name} "
        f"(in the stack, Accept={token(generation)})"
    )
