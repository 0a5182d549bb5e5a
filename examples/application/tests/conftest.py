from pathlib import Path

import pytest


@pytest.fixture
def definitions():
    return Path(__file__).parents[1] / "projections/definitions.toml"
