"""Read sorted listings that sortview keeps in step with a DynamoDB table.

tickets = sortview.open("Projections", "tickets_by_status")
page = tickets.query("TEAM#7", match={"status": "open"}, limit=50)
"""

from importlib import import_module
from typing import TYPE_CHECKING

from sortview.errors import (
    AwsError,
    CatalogError,
    CursorError,
    DefinitionError,
    NotReadyError,
    QueryError,
    RejectedError,
    SortviewError,
    StaleError,
    UnknownProjectionError,
    WaitTimeoutError,
)

if TYPE_CHECKING:
    from sortview.reading.listing import Listing, Page, any_of, open

__all__ = [
    "AwsError",
    "CatalogError",
    "CursorError",
    "DefinitionError",
    "Listing",
    "NotReadyError",
    "Page",
    "QueryError",
    "RejectedError",
    "SortviewError",
    "StaleError",
    "UnknownProjectionError",
    "WaitTimeoutError",
    "any_of",
    "open",
]


def __getattr__(name: str) -> object:
    # The reader loads on first use, so that `replay` and `--help` never pay for importing boto3.
    if name in __all__:
        return getattr(import_module("sortview.reading.listing"), name)
    if name in ("aio", "testing"):
        return import_module(f"sortview.{name}")
    raise AttributeError(f"module 'sortview' has no attribute {name!r}")
