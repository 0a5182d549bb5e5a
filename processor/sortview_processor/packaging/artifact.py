"""The one zip that every function runs, for both `sortview package` and `sam build`."""

import io
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import sortview
import sortview_processor
from sortview.definitions.loading import load_definitions
from sortview_processor.packaging.bytecode import compiled, interpreter
from sortview_processor.packaging.dependencies import dependencies
from sortview_processor.packaging.targets import Target
from sortview_processor.packaging.trimming import trimmed

DEFINITIONS = "projections/definitions.toml"
LEFT_OUT = tuple(f"sortview_processor/{each}" for each in ("cli/", "compare/", "emulator.py", "packaging/"))


class Artifact(NamedTuple):
    code: bytes
    projections: list[str]
    uncompiled: list[str]
    """The runtimes that got no bytecode, for want of an interpreter."""


def build(definitions: Path, targets: Sequence[Target]) -> Artifact:
    """One zip can serve several targets, since the names of compiled files keep them apart."""
    projections = list(load_definitions(definitions))
    files: dict[str, bytes] = {}
    for target in targets:
        files |= dependencies(target)
    files = trimmed(files) | own_code() | {DEFINITIONS: definitions.read_bytes()}
    uncompiled = []
    for runtime in sorted({target.runtime for target in targets}):
        if python := interpreter(runtime):
            files |= compiled(files, python)
        else:
            uncompiled.append(runtime)
    return Artifact(_zipped(files), projections, uncompiled)


def own_code() -> dict[str, bytes]:
    files = {}
    for package in (sortview, sortview_processor):
        folder = Path(package.__path__[0])
        for path in folder.rglob("*"):
            name = path.relative_to(folder.parent).as_posix()
            stray = "/__pycache__/" in name or "/." in name
            if path.is_file() and not stray and not name.startswith(LEFT_OUT):
                files[name] = path.read_bytes()
    return files


def _zipped(files: Mapping[str, bytes]) -> bytes:
    """Order, times and modes are fixed, so that the same files give the same bytes and deploy nothing."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in sorted(files):
            entry = zipfile.ZipInfo(name, date_time=(1980, 1, 1, 0, 0, 0))
            entry.create_system = 3  # Unix, or the mode would not count.
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, files[name], zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
