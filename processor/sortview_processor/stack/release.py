"""What a deploy asks for: the bundled definitions, on the stream that the template names."""

from sortview.definitions.loading import load_definitions
from sortview.dynamo.table import Table
from sortview.errors import SortviewError
from sortview_processor import runtime
from sortview_processor.builds.lifecycle import Release
from sortview_processor.storage.source import SourceTable, describe_source


def attached_source(store: Table) -> SourceTable:
    """The source, provided that the stack reads its current stream. Any other would bring no changes."""
    stream = runtime.required(runtime.settings().stream, "SORTVIEW_STREAM")
    found = describe_source(store.beside(stream.partition(":table/")[2].partition("/")[0]))
    if found.source.stream != stream:
        raise SortviewError(
            f"{stream} is not the current stream of table {found.source.table}; "
            f"deploy with SourceStreamArn={found.source.stream}"
        )
    return found


def read_release(store: Table) -> Release:
    """Its definitions are all that the table is to hold: a projection is pruned only if Prune names it."""
    settings = runtime.settings()
    definitions = load_definitions(settings.code / "projections" / "definitions.toml")
    kept = {
        each.name: each.definition
        for each in store.catalog().active  # Oldest first, so a build under way wins.
        if each.name not in definitions.keys() | settings.prune
    }
    tokens = [each for each in settings.accept if ":" in each]  # A bare name would accept every later change.
    table = attached_source(store)
    return Release(definitions | kept, table.source, table.items, prune=True, accept=tokens)
