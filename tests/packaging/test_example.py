import subprocess
import sys
from pathlib import Path


def test_the_example_applications_own_tests_pass():
    command = [sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    folder = Path(__file__).parents[2] / "examples/application"
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
