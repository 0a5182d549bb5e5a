"""The first release's stack, built from the git history by its own code, then updated to this one."""

import io
import subprocess
import sys
import tarfile

import pytest

from sortview_processor.storage.dynamo import DynamoStore
from tests.deploy.desk import shows, ticket
from tests.deploy.project import ROOT, Project, eventually

FIRST_RELEASE = "25b7fb7"


def test_an_upgrade_from_the_first_release_keeps_its_table_and_rebuilds_nothing(
    project, engine, site, tmp_path
):
    history = subprocess.run(["git", "archive", FIRST_RELEASE], cwd=ROOT, capture_output=True)
    if history.returncode:
        pytest.skip("this copy has no git history; tests/packaging pins what would replace the table")
    with tarfile.open(fileobj=io.BytesIO(history.stdout)) as files:
        files.extractall(tmp_path / "old", filter="data")
    old = Project(tmp_path / "old", engine, VENV=sys.prefix, HOST_WHEELS="1")
    old.run("sam", "build")
    site.create_source().put(ticket(1), ticket(2, priority=2))
    attached = f"SourceStreamArn={site.stream}"
    stack = old.deploy("upgraded", attached)
    assert eventually(lambda: stack.builds() == ["SUCCEEDED"])
    before, store = stack.resources(), DynamoStore(stack.outputs["ProjectionTable"])
    numbers = [each.number for each in store.catalog().generations]

    project.build(old.original)
    stack = project.deploy("upgraded", attached)
    assert eventually(lambda: stack.builds() == ["SUCCEEDED"] * 2)
    kept = {name: each for name, each in before.items() if not name.startswith("DeployFunctionVersion")}
    assert stack.resources().items() >= kept.items()
    assert [each.number for each in store.catalog().generations] == numbers
    site.put(ticket(3, priority=3))
    assert shows(stack, 3, 2, 1)
