"""What a deploy asks for: the bundled definitions, on the stream that the template names."""

import os
from pathlib import Path
from typing import NamedTuple

from sortview.definitions.model import Definition, load_definitions
from sortview.dynamo.table import Table
from sortview.errors import SortviewError
from sortview_processor.builds.lifecycle import Source
from sortview_processor.storage.source import describe_source


class Release(NamedTuple):
    definitions: dict[str, Definition]
    """Every projection that the table is to hold; any other is to be pruned."""
    source: Source


def bundled_definitions() -> dict[str, Definition]:
    return load_definitions(Path(os.environ.get("LAMBDA_TASK_ROOT", ""), "projections", "definitions.toml"))


def attached_source(store: Table) -> Source:
    """The source, provided that the stack reads its current stream. Any other would bring no changes."""
    stream = os.environ["SORTVIEW_STREAM"]
    source = describe_source(Table(stream.split("/")[1], store.client))
    if source.stream != stream:
        raise SortviewError(
            f"{stream} is not the current stream of table {source.name}; "
            f"deploy with SourceStreamArn={source.stream}"
        )
    return source


def pruned_names(parameter: str) -> set[str]:
    return {name.strip() for name in parameter.split(",")} - {""}


def read_release(store: Table) -> Release:
    """Prune lists names because a stack remembers its parameters: a flag would stay on for every deploy."""
    definitions = bundled_definitions()
    settled = definitions.keys() | pruned_names(os.environ.get("SORTVIEW_PRUNE", ""))
    kept = {
        each.name: Definition.from_text(each.definition, each.name)
        for each in store.catalog().active  # Oldest first, so a build under way wins.
        if each.name not in settled
    }
    return Release(definitions | kept, attached_source(store))
