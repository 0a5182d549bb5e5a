"""A copy of the checkout, built and deployed by the real SAM CLI."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

from sortview.dynamo import aws
from sortview_processor.emulator import local_environment

ROOT = Path(__file__).parents[2]


def tool(venv, name):
    """`make test-deploy` installs these."""
    return str(ROOT / f".venv-{venv}" / "bin" / name)


def eventually(look, seconds=90):
    deadline = time.monotonic() + seconds
    while not (seen := look()):
        assert time.monotonic() < deadline, f"still {seen!r} after {seconds} s"
        time.sleep(0.2)
    return seen


class Project:
    def __init__(self, folder, endpoint):
        self.folder = folder
        self.artifact = folder / ".aws-sam/build/StreamFunction"
        self._definitions = folder / "projections/definitions.toml"
        shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".*", "__pycache__"), dirs_exist_ok=True)
        self.original = self._definitions.read_text()
        self._environment = local_environment(endpoint) | {
            "SAM_CLI_TELEMETRY": "0",
            "SAM_CLI_POLL_DELAY": "0.5",
            "VENV": sys.prefix,
            "HOST_WHEELS": "1",  # The emulator runs the artifact on this machine.
        }

    def sam(self, *arguments, succeeds=True):
        command = [tool("sam", "sam"), *arguments]
        done = subprocess.run(command, cwd=self.folder, env=self._environment, capture_output=True, text=True)
        assert (done.returncode == 0) == succeeds, done.stdout + done.stderr[-2000:]
        return done.stdout

    def build(self, definitions=None):
        definitions = definitions or self.original
        if not self.artifact.exists() or definitions != self._definitions.read_text():
            self._definitions.write_text(definitions)
            self.sam("build")

    def deploy(self, name, *parameters, succeeds=True):
        options = ["--resolve-s3", "--capabilities", "CAPABILITY_IAM", "--no-confirm-changeset"]
        overrides = ["--parameter-overrides", *parameters] if parameters else []
        self.sam("deploy", "--stack-name", name, *options, *overrides, succeeds=succeeds)
        return Stack(name)


class Stack:
    def __init__(self, name):
        formation = aws.connect("cloudformation")
        (found,) = formation.describe_stacks(StackName=name)["Stacks"]
        self.status = found["StackStatus"]
        self.outputs = {each["OutputKey"]: each["OutputValue"] for each in found.get("Outputs", ())}
        events = formation.describe_stack_events(StackName=name)["StackEvents"]
        self.reasons = " ".join(event.get("ResourceStatusReason", "") for event in events)

    def builds(self):
        """The status of each execution of the state machine, oldest first."""
        found = aws.connect("stepfunctions").list_executions(stateMachineArn=self.outputs["BuildMachine"])
        return [each["status"] for each in sorted(found["executions"], key=lambda each: each["startDate"])]
