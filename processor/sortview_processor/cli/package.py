"""`sortview package`."""

from pathlib import Path
from typing import Annotated

import typer

from sortview.errors import SortviewError
from sortview_processor.cli import options
from sortview_processor.cli.terminal import counted, note


def package(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for template.yaml and code.zip.")],
    definitions: options.Definitions = options.DEFAULT_DEFINITIONS,
    runtime: Annotated[str, typer.Option(metavar="R", help="python3.11 to python3.14.")] = "python3.13",
    architecture: Annotated[str, typer.Option(metavar="A", help="x86_64 or arm64.")] = "x86_64",
) -> None:
    """Write the stack, with your definitions, for a SAM, CDK or Terraform application to deploy.

    It fetches the functions' dependencies with pip or uv, and makes no call to AWS.

    \b
    Example:
      sortview package -d projections/definitions.toml --out build/sortview
    """
    from sortview_processor.packaging import artifact, template
    from sortview_processor.packaging.targets import Target

    target, stack, code = Target.named(runtime, architecture), out / "template.yaml", out / template.CODE
    if stack.exists() and not stack.read_bytes().startswith(template.HEADING.encode()):
        raise SortviewError(f"{stack} is not one that this command wrote; give --out a folder of its own")
    built = artifact.build(definitions, [target])
    out.mkdir(parents=True, exist_ok=True)
    stack.unlink(missing_ok=True)  # If writing stops midway, no template is left naming other code.
    code.write_bytes(built.code)
    stack.write_bytes(template.plain(target, built.code).encode())
    note(
        f"Wrote {stack} and {code} ({len(built.code) / 1e6:.1f} MB): "
        f"{counted(len(built.projections), 'projection')}, for {runtime} on {architecture}."
    )
    if built.uncompiled:
        note(f"It has no bytecode, so functions start slower. Put {runtime} on PATH, or choose a --runtime.")
