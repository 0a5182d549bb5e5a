"""`sortview local`, as a process of its own."""

import os
import re
import signal
import socket
import subprocess
import sys
from unittest import mock

import pytest

from sortview_processor import emulator
from tests.support.command import COMMAND, sortview


@pytest.fixture
def local(tmp_path):
    """The running command, the file of its settings, and the engine's port and process id."""
    with (
        (settings := tmp_path / "local.env").open("w") as out,
        subprocess.Popen([COMMAND, "local"], stdout=out, stderr=subprocess.PIPE, text=True) as run,
    ):
        try:
            port, pid = re.search(r"127.0.0.1:(\d+) \(process (\d+)", run.stderr.readline()).groups()
            yield run, settings, int(port), int(pid)
        finally:
            run.terminate()


def test_its_settings_take_a_shell_to_the_engine_whatever_profile_it_had(local):
    _, settings, port, _ = local
    program = "import boto3; c = boto3.client('dynamodb'); "
    program += "print(c.meta.endpoint_url, c.list_tables()['TableNames'])"
    command = ["sh", "-c", '. "$0" && "$1" -c "$2"', settings, sys.executable, program]
    shown = subprocess.check_output(command, env=os.environ | {"AWS_PROFILE": "mine"}, text=True)
    assert shown == f"http://127.0.0.1:{port} []\n"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda each: each.name)
def test_stopping_it_stops_the_engine(local, stop):
    run, _, _, pid = local
    run.send_signal(stop)
    assert (run.wait(), run.stderr.read()) == (0, "")
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


def test_it_says_when_the_engine_has_died(local):
    run, _, _, pid = local
    os.kill(pid, signal.SIGKILL)
    assert (run.wait(), "the local engine stopped" in run.stderr.read()) == (2, True)


def test_a_port_in_use_is_refused():
    with socket.create_server(("127.0.0.1", 0)) as taken, mock.patch("signal.signal"):
        result = sortview("local", "--port", taken.getsockname()[1])
    assert (result.code, result.out, "choose another --port" in result.err) == (2, "", True)


def test_without_the_extra_it_gives_the_remedy_for_a_git_url_and_for_a_checkout():
    with mock.patch.object(emulator, "find_spec", return_value=None), mock.patch("signal.signal"):
        result = sortview("local")
    assert (result.code, "sortview[local] @ git+" in result.err) == (2, True)
    assert result.err.endswith("pip install '.[local]'\n")
