"""`sortview package`, with no network. `make test-deploy` runs it with the real dependencies."""

import ast
import io
import os
import subprocess
import sys
import zipfile
from pathlib import Path
from unittest import mock

import pytest

from sortview_processor.packaging import artifact, bytecode, dependencies
from sortview_processor.packaging.targets import RUNTIMES
from sortview_processor.packaging.template import parse
from sortview_processor.packaging.trimming import SERVICES
from tests.support import desk
from tests.support.command import sortview

RUNNING = f"python3.{sys.version_info.minor}"
OTHER = next(each for each in RUNTIMES if each != RUNNING)


@pytest.fixture
def fetch():
    files = {"library.py": b"ANSWER = 1\n", "botocore/data/endpoints.json": b'{"partitions": []}'}
    with mock.patch.object(artifact, "dependencies", return_value=files) as fetch:
        yield fetch


@pytest.fixture
def package(tmp_path):
    def run(*options, definitions=desk.TICKETS, out="out"):
        (path := tmp_path / "mine.toml").write_text(definitions)
        return sortview("package", "-d", path, "--out", tmp_path / out, *options)

    return run


def archive(folder):
    return zipfile.ZipFile(io.BytesIO((folder / "code.zip").read_bytes()))


@pytest.mark.parametrize(
    ("options", "definitions", "said"),
    [
        ((), desk.TICKETS.replace("sort", "srot"), "did you mean 'sort'?"),
        (("--runtime", "3.13"), desk.TICKETS, "choose from python3.11, "),
        (("--architecture", "aarch64"), desk.TICKETS, "choose x86_64 or arm64"),
    ],
    ids=["definitions", "runtime", "architecture"],
)
def test_bad_input_is_refused_before_anything_is_built(package, fetch, tmp_path, options, definitions, said):
    result = package(*options, definitions=definitions)
    assert (result.code, fetch.called, (tmp_path / "out").exists()) == (2, False, False)
    assert said in result.err


@pytest.mark.usefixtures("fetch")
def test_it_replaces_its_own_template_but_never_the_applications(package, tmp_path):
    (tmp_path / "template.yaml").write_text("Resources: {}")
    assert "give --out a folder of its own" in package("--runtime", OTHER, out=".").err
    assert (tmp_path / "template.yaml").read_text() == "Resources: {}"
    with mock.patch.object(artifact, "interpreter", return_value=None):
        assert [package().code, package().code] == [0, 0]


def test_a_failed_download_gives_the_installers_words_and_a_remedy(package, tmp_path):
    failing = [sys.executable, "-c", "import sys; sys.exit('no route to the index')"]
    with mock.patch.object(dependencies, "_installer", return_value=failing):
        result = package()
    assert (result.code, (tmp_path / "out").exists()) == (2, False)
    assert "(no route to the index); check the network" in result.err


@pytest.mark.usefixtures("fetch")
def test_the_same_input_gives_the_same_bytes_whatever_pythons_settings(package, tmp_path):
    package("--runtime", RUNNING, out="first")
    os.environ |= {"PYTHONOPTIMIZE": "2", "PYTHONPYCACHEPREFIX": str(tmp_path), "PYTHONHASHSEED": "7"}
    package("--runtime", RUNNING, out="second")
    for name in ("code.zip", "template.yaml"):
        assert (tmp_path / "first" / name).read_bytes() == (tmp_path / "second" / name).read_bytes()
    assert {each.date_time for each in archive(tmp_path / "first").infolist()} == {(1980, 1, 1, 0, 0, 0)}


@pytest.mark.usefixtures("fetch")
def test_python_runs_the_shipped_bytecode_and_not_the_source(package, tmp_path):
    assert "no bytecode" not in package("--runtime", RUNNING).err
    archive(tmp_path / "out").extractall(task := tmp_path / "task")
    (task / "library.py").write_text("ANSWER = 2\n")
    command = [sys.executable, "-E", "-c", "import library; print(library.ANSWER)"]
    assert subprocess.check_output(command, cwd=task) == b"1\n"
    assert len(list(task.rglob("*.pyc"))) == len(list(task.rglob("*.py")))


@pytest.mark.usefixtures("fetch")
def test_with_no_working_interpreter_for_the_runtime_it_ships_source_and_says_so(package, tmp_path):
    (shim := tmp_path / OTHER).write_text("#!/bin/sh\nexit 127\n")
    shim.chmod(0o755)
    os.environ["PATH"] = str(tmp_path)
    result = package("--runtime", OTHER)
    assert (result.code, f"Put {OTHER} on PATH" in result.err) == (0, True)
    code = archive(tmp_path / "out")
    assert [name for name in code.namelist() if name.endswith(".pyc")] == []
    assert code.read("projections/definitions.toml").decode() == desk.TICKETS


def test_an_interpreter_on_the_path_is_found(tmp_path):
    (tmp_path / RUNNING).symlink_to(Path(sys.executable).resolve())
    os.environ["PATH"] = str(tmp_path)
    with mock.patch.object(sys, "executable", ""):
        assert bytecode.interpreter(RUNNING) == str(tmp_path / RUNNING)


@pytest.mark.usefixtures("fetch")
def test_the_artifact_has_the_handler_of_every_function(package, tmp_path):
    with mock.patch.object(artifact, "interpreter", return_value=None):
        package()
    resources = parse((tmp_path / "out/template.yaml").read_text())["Resources"].values()
    handlers = [
        each["Properties"]["Handler"] for each in resources if each["Type"] == "AWS::Lambda::Function"
    ]
    modules = {each.removesuffix(".handler").replace(".", "/") + ".py" for each in handlers}
    assert modules - set(archive(tmp_path / "out").namelist()) == set()


def shipped_syntax():
    sources = (content for name, content in artifact.own_code().items() if name.endswith(".py"))
    return [node for source in sources for node in ast.walk(ast.parse(source))]


def test_the_shipped_code_connects_to_no_service_whose_data_is_left_out():
    named = set()
    for node in shipped_syntax():
        match node:
            case ast.Call(
                func=ast.Attribute(attr="connect" | "client" | "create_client") | ast.Name(id="connect"),
                args=[ast.Constant(value=str(service)), *_],
            ):
                named.add(service)
    assert {"s3", "stepfunctions"} <= named <= SERVICES


def test_the_shipped_code_imports_none_of_what_is_left_out():
    imported = set()
    for node in shipped_syntax():
        if isinstance(node, ast.ImportFrom):
            imported |= {f"{node.module}.{each.name}" for each in node.names}
    left_out = tuple(each.removesuffix(".py").strip("/").replace("/", ".") for each in artifact.LEFT_OUT)
    assert "sortview.errors.SortviewError" in imported
    assert [name for name in imported if name.startswith(left_out)] == []
