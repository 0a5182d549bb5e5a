import pytest

from sortview.dynamo import aws
from sortview_processor.compare.designs import DESIGNS
from sortview_processor.compare.path import Path, Projected
from sortview_processor.compare.place import Place
from sortview_processor.compare.workload import Workload


@pytest.fixture
def place(client):
    made = Place(aws.connect)
    yield made
    made.delete()


@pytest.fixture
def path(place):
    """One design at work, in empty tables."""

    def make(name, tickets=3, changes=3, listing=3):
        (design,) = (each for each in DESIGNS if each.name == name)
        place.create(design.tables())
        workload = Workload(tickets, changes, 200, 0, 1, listing)
        return (Projected if design.definition else Path)(design, place, workload)

    return make
