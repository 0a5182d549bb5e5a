import runpy
from pathlib import Path

import pytest

JOBS = sorted(path.parent for path in Path(__file__).parents[1].glob("examples/*/app.py"))


@pytest.mark.parametrize("job", JOBS, ids=lambda path: path.name)
def test_each_job_prints_what_is_expected(job, capsys):
    runpy.run_path(str(job / "app.py"))
    assert capsys.readouterr().out == (job / "expected.txt").read_text(encoding="utf-8")
