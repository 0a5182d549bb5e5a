"""`sortview local`."""

import signal
from contextlib import suppress
from typing import Annotated

import typer

from sortview.errors import SortviewError
from sortview_processor.cli.terminal import note, say

# Left in a shell, these would outrank the settings, or send a real token to the engine.
_OVERRIDING = (
    "AWS_PROFILE",
    "AWS_DEFAULT_PROFILE",
    "AWS_SESSION_TOKEN",
    "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS",
    "AWS_ENDPOINT_URL_DYNAMODB",
    "AWS_ENDPOINT_URL_DYNAMODB_STREAMS",
)


def local(
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="The port on 127.0.0.1; 0 for any free one.")
    ] = 0,
) -> None:
    """Run a local DynamoDB with streams (MiniStack) until Ctrl-C, and print the settings that reach it.

    It listens on loopback only, and keeps nothing when it stops.

    \b
    Example:
      sortview local --port 4566 > local.env    # Then, in another shell: . ./local.env
    """
    from sortview_processor import emulator

    for name in ("SIGINT", "SIGTERM", "SIGHUP"):  # By default the last two would leave the engine running.
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.default_int_handler)
    with suppress(KeyboardInterrupt), emulator.running_engine(port) as engine:
        settings = emulator.aws_settings(engine.endpoint)
        settings["AWS_REGION"] = settings["AWS_DEFAULT_REGION"]  # The name that other languages' SDKs read.
        say(f"unset {' '.join(_OVERRIDING)}")
        for name, value in settings.items():
            say(f"export {name}={value}")
        note(f"MiniStack is at {engine.endpoint} (process {engine.process.pid}). Ctrl-C stops it.")
        status = engine.process.wait()
        raise SortviewError(f"the local engine stopped, with status {status}; start it again")
