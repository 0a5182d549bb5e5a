"""The step of `sam build`: python -m sortview_processor.packaging DEFINITIONS ZIP ARCHITECTURE...

`sam deploy` may choose another Runtime than the build saw, so this artifact serves every one.
"""

import sys
from pathlib import Path

from sortview.errors import SortviewError
from sortview_processor.packaging.artifact import build
from sortview_processor.packaging.targets import RUNTIMES, Target


def main(definitions: str, out: str, *architectures: str) -> None:
    targets = [Target.named(runtime, each) for runtime in RUNTIMES for each in architectures]
    artifact = build(Path(definitions), targets)
    Path(out).write_bytes(artifact.code)
    if artifact.uncompiled:  # SAM shows the stderr of a build only when it fails.
        print(
            f"No bytecode for {', '.join(artifact.uncompiled)}: functions with such a Runtime start slower. "
            "To compile for one, put it on PATH and build again."
        )


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except SortviewError as error:
        sys.exit(f"error: {error}")
