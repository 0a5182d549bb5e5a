import os

import pytest

from sortview_processor.storage.creation import create
from tests.support import desk


@pytest.fixture
def bundle(site):
    """Sets the functions' environment, as the template would. Call it to bundle other definitions."""

    def write(definitions):
        (site.folder / "projections/definitions.toml").write_text(definitions)

    site.create_source()
    create(site.store)
    (site.folder / "projections").mkdir()
    write(desk.TICKETS)
    os.environ |= {
        "LAMBDA_TASK_ROOT": str(site.folder),
        "SORTVIEW_TABLE": site.table,
        "SORTVIEW_STREAM": site.stream,
        "SORTVIEW_RATE": "0",
    }
    return write
