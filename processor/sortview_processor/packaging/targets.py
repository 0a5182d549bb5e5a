"""Where the functions can run."""

from typing import NamedTuple

from sortview.errors import SortviewError

RUNTIMES = ("python3.11", "python3.12", "python3.13", "python3.14")
MACHINES = {"x86_64": "x86_64", "arm64": "aarch64"}
"""Lambda's name for each architecture, and the one in a wheel's tag."""


class Target(NamedTuple):
    runtime: str
    architecture: str

    @classmethod
    def named(cls, runtime: str, architecture: str) -> "Target":
        if runtime not in RUNTIMES:
            raise SortviewError(f"the stack has no runtime {runtime!r}; choose from {', '.join(RUNTIMES)}")
        if architecture not in MACHINES:
            raise SortviewError(f"Lambda has no architecture {architecture!r}; choose x86_64 or arm64")
        return cls(runtime, architecture)

    @property
    def version(self) -> str:
        return self.runtime.removeprefix("python")

    @property
    def machine(self) -> str:
        return MACHINES[self.architecture]
