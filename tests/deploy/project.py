"""Projects that the real SAM CLI builds and deploys."""

import json
import os
import platform
import shutil
import subprocess
import sys
import time
from pathlib import Path

from sortview.dynamo import aws
from sortview_processor.emulator import local_environment

ROOT = Path(__file__).parents[2]
# The emulator runs every function on this machine's Python, whatever the template says.
RUNTIME = f"python3.{sys.version_info.minor}"
ARCHITECTURE = "arm64" if platform.machine() == "aarch64" else "x86_64"


def tool(venv, name):
    """`make test-deploy` installs these."""
    return str(ROOT / f".venv-{venv}" / "bin" / name)


def eventually(look, seconds=90):
    deadline = time.monotonic() + seconds
    while not (seen := look()):
        assert time.monotonic() < deadline, f"still {seen!r} after {seconds} s"
        time.sleep(0.2)
    return seen


def invoke(function, request):
    reply = aws.connect("lambda").invoke(FunctionName=function, Payload=json.dumps(request))
    return json.load(reply["Payload"])


class Project:
    def __init__(self, folder, endpoint, **settings):
        self.folder = folder
        self.definitions = folder / "projections/definitions.toml"
        self.original = self.definitions.read_text()
        programs = [str(folder / ".bin"), str(Path(sys.executable).resolve().parent), os.environ["PATH"]]
        (folder / ".bin").mkdir()
        (folder / ".bin/sam").symlink_to(tool("sam", "sam"))
        self._environment = local_environment(endpoint) | settings
        self._environment |= {
            "SAM_CLI_TELEMETRY": "0",
            "SAM_CLI_POLL_DELAY": "0.2",
            "PATH": ":".join(programs),
        }

    def run(self, *command, succeeds=True):
        done = subprocess.run(command, cwd=self.folder, env=self._environment, capture_output=True, text=True)
        assert (done.returncode == 0) == succeeds, done.stdout + done.stderr[-2000:]
        return done.stdout + done.stderr

    def deploy(self, name, *parameters, succeeds=True):
        options = ["--resolve-s3", "--capabilities", "CAPABILITY_IAM", "--no-confirm-changeset"]
        overrides = ["--parameter-overrides", *parameters] if parameters else []
        self.run("sam", "deploy", "--stack-name", name, *options, *overrides, succeeds=succeeds)
        return Stack(name)


class Checkout(Project):
    """A copy of this repository."""

    def __init__(self, folder, endpoint):
        shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".*", "__pycache__"), dirs_exist_ok=True)
        architectures = " ".join(sorted({"x86_64", ARCHITECTURE}))
        super().__init__(folder, endpoint, VENV=sys.prefix, ARCHITECTURES=architectures)
        self.artifact = folder / ".aws-sam/build/StreamFunction"

    def build(self, definitions=None, succeeds=True):
        definitions, bundled = definitions or self.original, self.artifact / "projections/definitions.toml"
        if bundled.exists() and bundled.read_text() == definitions:
            return ""
        self.definitions.write_text(definitions)
        return self.run("sam", "build", succeeds=succeeds)


class Stack:
    def __init__(self, name):
        formation = aws.connect("cloudformation")
        (found,) = formation.describe_stacks(StackName=name)["Stacks"]
        self.name = name
        self.status = found["StackStatus"]
        self.outputs = {each["OutputKey"]: each["OutputValue"] for each in found.get("Outputs", ())}
        events = formation.describe_stack_events(StackName=name)["StackEvents"]
        self.reasons = " ".join(event.get("ResourceStatusReason", "") for event in events)

    def resources(self):
        """Each resource's physical id by its logical one."""
        found = aws.connect("cloudformation").describe_stack_resources(StackName=self.name)["StackResources"]
        return {each["LogicalResourceId"]: each["PhysicalResourceId"] for each in found}

    def builds(self):
        """The status of each execution of the state machine, oldest first."""
        found = aws.connect("stepfunctions").list_executions(stateMachineArn=self.outputs["BuildMachine"])
        return [each["status"] for each in sorted(found["executions"], key=lambda each: each["startDate"])]
