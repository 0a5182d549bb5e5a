"""What every good command line does, tried on the installed command."""

import os
import pty
import signal
import subprocess
from contextlib import suppress
from importlib.metadata import version
from importlib.resources import files

import pytest

from sortview_processor.cli import app
from tests.support import desk
from tests.support.command import COMMAND, sortview
from tests.support.desk import ticket
from tests.support.events import json_lines, record


@pytest.fixture
def replay(tmp_path):
    """The command, for a recording long enough to get a progress bar."""
    (tmp_path / "d.toml").write_text(desk.TICKETS)
    records = (record(number, None, ticket(1, unlisted="x" * 1000)) for number in range(2500))
    (tmp_path / "e.jsonl").write_text(json_lines(records))
    return [COMMAND, "replay", "-d", tmp_path / "d.toml", tmp_path / "e.jsonl"]


def on_a_terminal(command, stream, **settings):
    ours, theirs = pty.openpty()
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, stream: theirs}
    shown = b""
    with subprocess.Popen(command, env={"TERM": "xterm", **settings}, **streams) as run:
        os.close(theirs)
        with suppress(OSError):  # How Linux ends a terminal's output.
            while more := os.read(ours, 4096):
                shown += more
    os.close(ours)
    assert run.returncode == 0
    return shown.decode()


def test_the_version_is_the_installed_one():
    assert sortview("--version").out == f"sortview {version('sortview')}\n"


@pytest.mark.parametrize("name", [each.callback.__name__ for each in app.registered_commands])
def test_each_commands_help_has_an_example(name):
    assert f"sortview {name} " in sortview(name, "--help").out.partition("Example")[2]


@pytest.mark.parametrize("package", ["sortview", "sortview_processor"])
def test_the_packages_declare_their_types(package):
    assert files(package).joinpath("py.typed").is_file()


def test_a_terminal_gets_styles_unless_no_color_is_set(replay):
    assert "\x1b[" in on_a_terminal(replay, "stdout")
    assert "\x1b" not in on_a_terminal(replay, "stdout", NO_COLOR="1")


def test_a_long_file_gets_a_progress_bar_only_on_a_terminal(replay):
    assert "Replaying" in on_a_terminal(replay, "stderr")
    assert b"Replaying" not in subprocess.run(replay, capture_output=True, check=True).stderr


def test_ctrl_c_leaves_no_traceback_and_no_partial_listing(replay):
    with subprocess.Popen(
        [*replay[:-1], "-"],
        **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background job ignores it.
    ) as run:
        run.stdin.write(replay[-1].read_bytes())  # More than a pipe holds, so the command is reading by now.
        run.stdin.flush()
        run.send_signal(signal.SIGINT)
        out, err = run.communicate()
    assert (run.returncode, out, err.strip()) == (130, b"", b"")
