"""examples/application, in a folder of its own, with sortview installed from a wheel. IAM is enforced."""

import json
import os
import re
import shutil
import subprocess
import zipfile

import pytest

from sortview.dynamo import aws
from sortview_processor.packaging.template import parse
from tests.deploy.project import ARCHITECTURE, ROOT, RUNTIME, Project, Stack, eventually, invoke, tool
from tests.support.command import sortview
from tests.support.events import wire

MAKE = ["make", f"SORTVIEW={ROOT}", f"RUNTIME={RUNTIME}", f"ARCHITECTURE={ARCHITECTURE}"]
TARGET = ["--runtime", RUNTIME, "--architecture", ARCHITECTURE]
TRANSFORM = """
import json, sys
from samtranslator.translator.transform import transform
from samtranslator.yaml_helper import yaml_parse

template = yaml_parse(sys.stdin.read())
template["Globals"]["Function"]["CodeUri"] = "s3://bucket/key"
json.dump(transform(template, {}, None), sys.stdout)
"""


@pytest.fixture(scope="module")
def application(engine, tmp_path_factory):
    folder = tmp_path_factory.mktemp("application")
    made = shutil.ignore_patterns(".*", "build", "requirements.txt")
    shutil.copytree(ROOT / "examples/application", folder, ignore=made, dirs_exist_ok=True)
    application = Project(folder, engine)
    application.run(*MAKE, "deploy")
    return application


@pytest.fixture
def stack(application, client):
    return Stack("tasks")


def put(stack, owner, **priorities):
    for title, priority in priorities.items():
        task = {
            "PK": f"{owner}#{title}",
            "title": title,
            "owner": owner,
            "state": "todo",
            "priority": priority,
        }
        aws.connect().put_item(TableName=stack.outputs["Tasks"], Item=wire(task))


def lists(stack, owner, *titles):
    return eventually(
        lambda: invoke(stack.outputs["Worklist"], {"owner": owner}).get("titles") == list(titles)
    )


def ascending(definitions):
    return definitions.replace("descending = true", "descending = false")


def typescript(name, folder):
    """Check the types of the block of docs/adopting.md that is headed with this file name, and compile it."""
    page = (ROOT / "docs/adopting.md").read_text(encoding="utf-8")
    (folder / f"{name}.ts").write_text(re.search(rf"```ts\n(// {name}.ts\n.*?)```", page, re.DOTALL)[1])
    (folder / "node_modules").symlink_to(modules := ROOT / ".venv-node/node_modules")
    options = ["--strict", "--skipLibCheck", "--module", "nodenext", "--types", "node"]
    command = [modules / ".bin/tsc", *options, f"{name}.ts"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def node(program, folder, **settings):
    return json.loads(subprocess.check_output(["node", "-e", program], cwd=folder, env=os.environ | settings))


def test_a_wheel_with_pip_packages_the_same_bytes_as_the_checkout_with_uv(application, tmp_path):
    assert sortview("package", "-d", application.definitions, "--out", tmp_path, *TARGET).code == 0
    for name in ("code.zip", "template.yaml"):
        same = (tmp_path / name).read_bytes() == (application.folder / "build/sortview" / name).read_bytes()
        assert same, name


def test_it_packages_for_arm64_on_any_machine(application, tmp_path):
    options = ["--runtime", "python3.14", "--architecture", "arm64"]
    application.run(".venv/bin/sortview", "package", "--out", tmp_path, *options)
    with zipfile.ZipFile(tmp_path / "code.zip") as code:
        binaries = {name.partition(".")[2] for name in code.namelist() if name.endswith(".so")}
    assert binaries == {"cpython-314-aarch64-linux-gnu.so"}


def test_the_packaged_template_passes_lint_and_has_the_functions_that_sam_would_make(application):
    path = application.folder / "build/sortview/template.yaml"
    application.run(tool("sam", "cfn-lint"), path, "--ignore-checks", "W3002")  # It warns of any local Code.
    command = [tool("engine", "python"), "-c", TRANSFORM]
    by_sam = json.loads(subprocess.check_output(command, input=(ROOT / "template.yaml").read_bytes()))[
        "Resources"
    ]
    ours = parse(path.read_text())["Resources"]
    assert {re.sub("(?<=Version).*", "", name) for name in by_sam.keys() ^ ours.keys()} == {
        "SampleTable",
        "DeployFunctionVersion",
        "DeployFunctionAliaslive",
    }
    for name in (name for name in ours if name.endswith("Function")):
        expected = by_sam[name]["Properties"]
        del expected["Tags"]
        expected |= {"Code": "code.zip", "Runtime": RUNTIME, "Architectures": [ARCHITECTURE]}
        expected["Environment"]["Variables"]["SORTVIEW_STREAM"] = {"Ref": "SourceStreamArn"}
        assert ours[name]["Properties"] == expected


def test_its_function_reads_the_listing(stack):
    put(stack, "ana", call=9, file=1, write=5)
    assert lists(stack, "ana", "call", "write", "file")


def test_the_query_function_answers_with_items_or_a_typed_error(stack):
    put(stack, "bo", plan=3)
    assert lists(stack, "bo", "plan")
    request = {"operation": "query", "projection": "tasks_by_owner", "partition": ["bo"]}
    answer = invoke(stack.outputs["QueryFunction"], request)
    assert ([item["title"] for item in answer["items"]], answer["cursor"]) == (["plan"], None)
    answer = invoke(stack.outputs["QueryFunction"], request | {"projection": "tasks"})
    assert answer["error"]["type"] == "UnknownProjectionError"


def test_the_manuals_typescript_reads_through_the_query_function(stack, tmp_path):
    put(stack, "cy", read=3)
    assert lists(stack, "cy", "read")
    typescript("tasks", tmp_path)
    program = "require('./tasks').tasks('cy').then(page => console.log(JSON.stringify(page)))"
    page = node(program, tmp_path, QUERY_FUNCTION=stack.outputs["QueryFunction"], AWS_REGION="us-east-1")
    assert [item["title"] for item in page["items"]] == ["read"]


def test_the_manuals_cdk_stack_synthesises_with_every_resource_and_the_code_as_an_asset(
    application, tmp_path
):
    shutil.copytree(application.folder / "build/sortview", tmp_path / "build/sortview")
    typescript("app", tmp_path)
    subprocess.run(["node", "app.js"], cwd=tmp_path, env=os.environ | {"CDK_OUTDIR": "out"}, check=True)
    (nested,) = (tmp_path / "out").glob("*.nested.template.json")
    made = json.loads(nested.read_text())["Resources"]
    packaged = parse((tmp_path / "build/sortview/template.yaml").read_text())["Resources"]
    assert made.keys() == packaged.keys()
    (asset,) = (tmp_path / "out").glob("asset.*.zip")
    codes = [each["Properties"]["Code"] for each in made.values() if each["Type"] == "AWS::Lambda::Function"]
    assert [each["S3Key"] for each in codes] == [asset.name.removeprefix("asset.")] * 5
    lint = [
        tool("sam", "cfn-lint"),
        nested,
        tmp_path / "out/Tasks.template.json",
        "--non-zero-exit-code",
        "error",
    ]
    application.run(*lint)


def test_a_package_deployed_as_a_stack_of_its_own_is_rebuilt_when_its_definitions_change(
    engine, site, tmp_path
):
    folder = tmp_path / "alone"
    shutil.copytree(ROOT / "examples/application/projections", folder / "projections")
    alone = Project(folder, engine)
    site.create_source().put(
        *({"PK": str(each), "owner": "di", "state": "todo", "priority": each} for each in (1, 2))
    )

    def deploy(definitions, order):
        alone.definitions.write_text(definitions)
        assert sortview("package", "-d", alone.definitions, "--out", folder, *TARGET).code == 0
        outputs = alone.deploy("alone", f"SourceStreamArn={site.stream}").outputs
        query = ["query", "tasks_by_owner", "di", "--table", outputs["ProjectionTable"], "--json"]
        assert eventually(lambda: [line["item"]["PK"] for line in sortview(*query).lines] == order)
        return outputs

    assert deploy(alone.original, ["2", "1"]) == deploy(ascending(alone.original), ["1", "2"])


def test_the_nested_stack_is_rebuilt_when_the_applications_definitions_change(application, stack):
    """It comes last, since it changes the application."""
    put(stack, "ed", call=9, file=1)
    application.definitions.write_text(ascending(application.original))
    try:
        application.run(*MAKE, "deploy")
    except AssertionError:
        if "Requested attribute Arn does not exist in schema" in Stack("tasks").reasons:
            pytest.xfail("in updating a nested stack, MiniStack 1.5.33 forgets its unchanged resources' ARNs")
        raise
    assert Stack("tasks").outputs == stack.outputs
    assert lists(stack, "ed", "file", "call")
