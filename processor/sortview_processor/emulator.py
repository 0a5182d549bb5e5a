"""A throwaway MiniStack on loopback, for `compare` and the tests."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.util import find_spec

from sortview.errors import SortviewError

START_SECONDS = 60


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def local_environment(endpoint: str) -> dict[str, str]:
    """This process's environment, with every AWS setting replaced by ones that reach only the endpoint."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    return kept | {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }


@contextmanager
def ministack(python: str = sys.executable, **settings: str) -> Iterator[str]:
    """Start the engine and give its endpoint; it is stopped on the way out."""
    if python == sys.executable and not find_spec("ministack"):
        raise SortviewError(
            "the local engine is not installed; from sortview's checkout, run: pip install '.[local]'"
        )
    port = free_port()
    endpoint = f"http://127.0.0.1:{port}"
    # Left alone, it binds every interface, opens more ports, and removes Docker containers with its label.
    confined = {
        "BIND_HOST": "127.0.0.1",
        "MINISTACK_HOST": "127.0.0.1",
        "GATEWAY_PORT": str(port),
        "IOT_MTLS_ENABLED": "0",
        "SFTP_ENABLED": "0",
        "DOCKER_HOST": "unix:///nonexistent",
        "LOG_LEVEL": "WARNING",
        "PERSIST_STATE": "0",  # A user's own MiniStack may keep state, which this one must not touch.
    }
    engine = subprocess.Popen(
        [python, "-m", "ministack"],
        env=local_environment(endpoint) | confined | settings,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    try:
        _await_port(engine, port)
        yield endpoint
    finally:
        engine.terminate()
        try:
            engine.wait(5)
        except subprocess.TimeoutExpired:
            engine.kill()
            engine.wait()


def _await_port(engine: "subprocess.Popen[bytes]", port: int) -> None:
    deadline = time.monotonic() + START_SECONDS
    while engine.poll() is None and time.monotonic() < deadline:
        with closing(socket.socket()) as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.03)
    raise SortviewError("the local engine did not start; reinstall it with: pip install '.[local]'")
