"""Compiled projections from a few lines of TOML."""

from sortview.definitions.model import parse_definitions
from sortview.stored.catalog import Catalog
from sortview.stored.keys import key_id
from sortview.values import read_item
from sortview_processor.builds.lifecycle import register_scratch
from tests.support.events import wire


def generation(toml):
    text = toml if toml.lstrip().startswith("[") else f"[p]\n{toml}"
    return register_scratch(Catalog(), parse_definitions(text)).generations[0]


def place(toml, item, keys=("PK",)):
    projection = generation(toml).projection
    image = read_item(wire(item))
    key = {name: image[name] for name in keys}
    return projection.place(projection.entity(key, key_id(key)) or "", key, image)
