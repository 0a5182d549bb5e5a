"""The functions' pinned dependencies, as wheels for Lambda whatever this machine is."""

import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from sortview.errors import SortviewError
from sortview_processor.packaging.targets import Target

PINS = Path(__file__).with_name("requirements.txt")

# These differ between installers and machines, and nothing reads them when a function runs.
_BOOKKEEPING = {".lock", "INSTALLER", "RECORD", "REQUESTED", "WHEEL"}


def dependencies(target: Target) -> dict[str, bytes]:
    """Each file's content by its path in the artifact."""
    with TemporaryDirectory() as folder:
        options = ["--quiet", "--no-deps", "--only-binary", ":all:", "--python-version", target.version]
        command = [*_installer(target), *options, "--target", folder, "--requirement", str(PINS)]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            said = " ".join(done.stderr.split())[-600:]
            raise SortviewError(
                f"cannot fetch the functions' dependencies for {target.runtime} on {target.architecture} "
                f"({said}); check the network and your package index settings"
            )
        found = {path.relative_to(folder): path for path in Path(folder).rglob("*") if path.is_file()}
        return {
            name.as_posix(): path.read_bytes()
            for name, path in found.items()
            if name.name not in _BOOKKEEPING and name.parts[0] not in ("bin", "Scripts")
        }


def _installer(target: Target) -> list[str]:
    """This environment's own installer comes first, since it is the one that knows the user's index.

    manylinux2014 is the newest kind of wheel that runs on python3.11's Amazon Linux 2.
    """
    uv = [
        "pip",
        "install",
        "--python",
        sys.executable,
        "--python-platform",
        f"{target.machine}-manylinux2014",
    ]
    if find_spec("uv"):
        return [sys.executable, "-m", "uv", *uv]
    if find_spec("pip"):
        platforms = [f"--platform={tag}_{target.machine}" for tag in ("manylinux2014", "manylinux_2_17")]
        return [sys.executable, "-m", "pip", "install", "--no-compile", "--no-user", *platforms]
    if program := shutil.which("uv"):
        return [program, *uv]
    raise SortviewError(f"packaging needs pip or uv; run: {sys.executable} -m ensurepip")
