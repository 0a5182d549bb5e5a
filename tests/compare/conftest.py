import pytest

from sortview_processor.compare.tables import Place


@pytest.fixture
def place(client):
    return Place()


@pytest.fixture
def create(place):
    created = []
    yield lambda **shapes: place.create(shapes, created).values()
    place.delete(created)
