"""Compiled projections from a few lines of TOML."""

from sortview.definitions.loading import parse_definitions
from sortview.stored.catalog import Generation, Source, marked
from sortview.values import from_plain

STREAM = "arn:aws:dynamodb:us-east-1:123456789012:table/Tickets/stream/2027-01-01T00:00:00.000"


def generation(toml, keys=None, table_format=2):
    """A scratch one, unless it is given the key names of a source."""
    ((name, definition),) = parse_definitions(
        toml if toml.lstrip().startswith("[") else f"[p]\n{toml}"
    ).items()
    text = marked(definition.to_text()) if table_format == 2 else definition.to_text()
    return Generation(name, 1, text, keys and Source("Tickets", keys, STREAM), registered=0, state="ready")


def place(toml, item, keys=("PK",), table_format=2):
    image = from_plain(item)["M"]
    projection = generation(toml, table_format=table_format).projection
    return projection.stand({name: image[name] for name in keys}, image)


def partitions(placement):
    return [seat.partition for seat in placement.rows]


def only_row(placement):
    (row,) = {row.stamp: row for row in placement.rows.values()}.values()
    return row
