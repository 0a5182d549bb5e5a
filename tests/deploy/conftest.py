import pytest

from sortview_processor.emulator import ministack
from tests.deploy.project import Checkout, tool


@pytest.fixture(scope="session")
def engine():
    """This one transforms SAM templates, and holds every function to its IAM role."""
    with ministack(tool("engine", "python"), AUTH="true") as endpoint:
        yield endpoint


@pytest.fixture(scope="session")
def project(engine, tmp_path_factory):
    project = Checkout(tmp_path_factory.mktemp("project"), engine)
    project.build()
    return project
