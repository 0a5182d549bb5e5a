"""A throwaway MiniStack on loopback, for `local`, `compare` and the tests."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.util import find_spec
from typing import Any, NamedTuple

from botocore.config import Config
from botocore.session import Session

from sortview.dynamo import aws, hooks
from sortview.errors import SortviewError

START_SECONDS = 60
_REMEDY = (
    "install sortview with its extra: pip install 'sortview[local] @ git+URL', with the URL that you "
    "installed it from, or in its checkout: pip install '.[local]'"
)


class Engine(NamedTuple):
    endpoint: str
    process: "subprocess.Popen[bytes]"


def free_port(wanted: int = 0) -> int:
    """The wanted port, or any for 0. Another server on it would be taken for the engine."""
    try:
        with socket.create_server(("127.0.0.1", wanted)) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise SortviewError(f"cannot listen on port {wanted}: {cause}; choose another --port") from error


def aws_settings(endpoint: str) -> dict[str, str]:
    """What makes an AWS SDK or command line reach the endpoint, and read no real credentials."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def local_environment(endpoint: str) -> dict[str, str]:
    """This process's environment, with every AWS setting replaced by ones that reach only the endpoint."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    return kept | aws_settings(endpoint) | {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}


def connect(endpoint: str, service: str = "dynamodb") -> Any:
    """As `aws.connect`, but for the endpoint alone: no AWS variable, file or proxy of the user's counts."""
    # A botocore setting is its name in a file, its environment variables, its default and its type.
    defaults = {name: (None, None, *setting[2:]) for name, setting in Session.SESSION_VARIABLES.items()}
    no_files = dict.fromkeys(("config_file", "credentials_file"), (None, None, os.devnull, None))
    session = Session(defaults | no_files)
    session.set_credentials("testing", "testing")
    config = aws.CONFIG.merge(Config(proxies={}))
    client = session.create_client(service, "us-east-1", endpoint_url=endpoint, config=config)
    hooks.install(client)
    return client


@contextmanager
def ministack(python: str = sys.executable, **settings: str) -> Iterator[str]:
    """Start the engine on any free port and give its endpoint; it is stopped on the way out."""
    with running_engine(0, python, **settings) as engine:
        yield engine.endpoint


@contextmanager
def running_engine(port: int, python: str = sys.executable, **settings: str) -> Iterator[Engine]:
    if python == sys.executable and not find_spec("ministack"):
        raise SortviewError(f"the local engine is not installed; {_REMEDY}")
    port = free_port(port)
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
        yield Engine(endpoint, engine)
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
    raise SortviewError(f"the local engine did not start; {_REMEDY}")
