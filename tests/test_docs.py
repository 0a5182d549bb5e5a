"""The manual is run as written, against the support desk on a local engine."""

import json
import re
import shlex
import textwrap
from pathlib import Path

import pytest

from sortview.definitions.loading import parse_definitions
from sortview_processor.emulator import ministack
from tests.support.command import sortview
from tests.support.site import Site

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.md")])


def blocks(page, language):
    found = re.findall(
        rf"^ *```{language}\n(.*?)^ *```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )
    return [textwrap.dedent(block) for block in found]


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    found = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("sortview ")]
    return [
        command for command in found if command[0] not in ("compare", "local", "package")
    ]  # Tested apart.


def pages_with(find):
    return pytest.mark.parametrize("page", [page for page in PAGES if find(page)], ids=lambda page: page.name)


@pytest.fixture
def engine():
    """One for each page, since the manual's tables have fixed names."""
    with ministack() as endpoint:
        yield endpoint


@pytest.fixture
def desk(client, tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    site = Site(client, tmp_path)
    site.source = "Tickets"
    site.create_source()
    lines = (ROOT / "examples/support-desk/events.jsonl").read_text().splitlines()
    for line in lines:
        client.put_item(TableName="Tickets", Item=json.loads(line)["dynamodb"]["NewImage"])
    assert sortview("apply", "--source", "Tickets", "--table", "Projections", "--create-table").code == 0
    monkeypatch.setenv("SORTVIEW_TABLE", "Projections")


@pages_with(commands)
@pytest.mark.usefixtures("desk")
def test_every_command_succeeds(page):
    for command in commands(page):
        result = sortview(*command)
        # No Lambda consumes this stream, which `status` rightly calls a problem.
        assert result.code == (1 if command[0] == "status" else 0), (command, result.err)


@pages_with(lambda page: blocks(page, "python"))
@pytest.mark.usefixtures("desk")
def test_every_python_block_runs(page):
    if page == ROOT / "README.md":
        inbox = sortview("apply", "--source", "Tickets", "-d", "examples/inbox/definitions.toml")
        assert inbox.code == 0, inbox.err
    for block in blocks(page, "python"):
        exec(block, {})


@pages_with(lambda page: blocks(page, "toml"))
def test_every_definition_is_valid(page):
    assert all(parse_definitions(block) for block in blocks(page, "toml"))


def test_the_readme_shows_the_real_definition():
    readme, example = ROOT / "README.md", ROOT / "examples/inbox"
    assert parse_definitions(blocks(readme, "toml")[0]) == parse_definitions(
        (example / "definitions.toml").read_text()
    )


@pages_with(bool)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
