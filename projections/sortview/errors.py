"""Everything sortview raises on purpose. Each message gives the cause and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches


class SortviewError(Exception):
    """The base of every sortview error."""


class DefinitionError(SortviewError):
    """A definition is invalid, or does not fit its source table."""


class MisfitError(DefinitionError):
    """A new or changed definition fits the data so badly that it is not served until it is accepted."""


class RecordError(SortviewError):
    """A stream record, or a file of them, cannot be read."""


class CatalogError(SortviewError):
    """The projection table is not one that this call may use."""


class UnknownProjectionError(SortviewError):
    """The table holds no projection of that name."""


class NotReadyError(SortviewError):
    """The projection has no complete listing to serve."""


class StaleError(NotReadyError):
    """The source's stream was switched off or replaced, so the listing can never catch up."""


class QueryError(SortviewError):
    """The arguments do not describe a part of this listing."""


class CursorError(QueryError):
    """The cursor is damaged, is from another query, or points into a retired generation."""


class RejectedError(SortviewError):
    """The item cannot be stored as a row, so it will not be listed."""


class WaitTimeoutError(SortviewError, TimeoutError):
    """The listing did not catch up with the source item in time."""


class AwsError(SortviewError):
    """A call to AWS failed. `code` is the service's error code; the SDK's error is the cause."""

    def __init__(self, message: str, code: str = "", *, transient: bool = False) -> None:
        super().__init__(message)
        self.code = code
        self.transient = transient


def suggest(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown name: the near miss, or else every choice."""
    known = {choice.lower(): choice for choice in choices}
    if close := get_close_matches(word.lower(), known, n=1, cutoff=0.55):
        return f"did you mean {known[close[0]]!r}?"
    return f"choose from {', '.join(known.values())}"
