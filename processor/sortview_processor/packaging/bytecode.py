"""Compiling the artifact. Lambda cannot write bytecode, so what is not shipped is compiled at each start."""

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from sortview.errors import SortviewError

TASK_ROOT = "/var/task"

# Bytecode is stable only from a version's first final release.
_PROBE = """
import sys
if sys.implementation.name == "cpython" and sys.version_info.releaselevel == "final":
    print("python%d.%d" % sys.version_info[:2], sys.executable)
"""


def interpreter(runtime: str) -> str | None:
    """This Python or the one on PATH, if it is the runtime's. It is asked, since a pyenv shim may not run."""
    for candidate in filter(None, (sys.executable, shutil.which(runtime))):
        try:
            said = subprocess.run([candidate, "-I", "-S", "-c", _PROBE], capture_output=True).stdout
        except OSError:
            continue
        version, _, path = os.fsdecode(said).strip().partition(" ")
        if version == runtime:
            return path
    return None


def compiled(files: Mapping[str, bytes], python: str) -> dict[str, bytes]:
    """Each module's .pyc, unchecked: a zip keeps no exact times, and a hash check would read the source."""
    # A user's PYTHONOPTIMIZE or PYTHONPYCACHEPREFIX would put them where Lambda does not look.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    with TemporaryDirectory() as folder:
        for name, content in files.items():
            if name.endswith(".py"):
                (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
        options = ["-q", "--invalidation-mode", "unchecked-hash", "-s", folder, "-p", TASK_ROOT]
        done = subprocess.run(
            [python, "-S", "-P", "-m", "compileall", *options, folder],
            env=environment | {"PYTHONHASHSEED": "0"},
            capture_output=True,
            text=True,
            errors="replace",
        )
        if done.returncode:
            said = " ".join((done.stdout + done.stderr).split())[-600:]
            raise SortviewError(f"{python} cannot compile the functions ({said}); reinstall it and sortview")
        return {
            path.relative_to(folder).as_posix(): path.read_bytes() for path in Path(folder).rglob("*.pyc")
        }
