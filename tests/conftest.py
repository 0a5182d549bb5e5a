import os
from contextlib import ExitStack
from unittest import mock

import pytest
from hypothesis import HealthCheck, settings

from sortview.dynamo import aws
from sortview_processor.emulator import local_environment, ministack
from tests.support.site import Site

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--mutant", help="break one rule of the protocol first")


def pytest_configure(config):
    if name := config.getoption("--mutant"):
        from tests.simulation.mutants import MUTANTS

        broken = ExitStack()
        broken.enter_context(MUTANTS[name].applied())
        config.add_cleanup(broken.close)


@pytest.fixture(autouse=True)
def _no_real_aws():
    """A test that forgets its engine meets a closed loopback port, never an account."""
    with mock.patch.dict(os.environ, local_environment("http://127.0.0.1:9"), clear=True):
        os.environ.pop("SORTVIEW_TABLE", None)
        yield


@pytest.fixture(scope="session")
def engine():
    with ministack() as endpoint:
        yield endpoint


@pytest.fixture
def client(engine, _no_real_aws):
    os.environ["AWS_ENDPOINT_URL"] = engine
    return aws.connect()


@pytest.fixture
def site(client, tmp_path):
    """A source table and a projection table on MiniStack, under names of their own."""
    return Site(client, tmp_path)
