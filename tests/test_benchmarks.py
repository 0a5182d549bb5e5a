"""The benchmarks run and check their results. Nothing here is timed."""

from unittest import mock

import pytest

from benchmarks.__main__ import main
from benchmarks.baselines import HandWritten
from sortview_processor import handler

ACKNOWLEDGED = {"batchItemFailures": []}


def test_every_contender_gets_the_right_result(capsys):
    assert main(["--quick"]) == 0
    assert "| Fan-out" in capsys.readouterr().out


@pytest.mark.parametrize(
    "contender", [(handler, "handler"), (HandWritten, "batch_writer"), (HandWritten, "per_record")]
)
def test_a_contender_that_skips_its_work_fails_the_run(contender, capsys):
    with mock.patch.object(*contender, return_value=ACKNOWLEDGED):
        assert main(["--quick", "moves"]) == 1
    assert "wrong result in moves" in capsys.readouterr().err
