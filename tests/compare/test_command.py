import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from unittest import mock

import pytest

from sortview.errors import AwsError, SortviewError
from sortview_processor.compare import comparison
from sortview_processor.compare.place import Place, Shape
from tests.support.command import sortview

# The real entry point, which also names each process that it starts.
COMMAND = """
import subprocess, sys
from sortview_processor.cli import main
class Popen(subprocess.Popen):
    def __init__(self, *arguments, **settings):
        super().__init__(*arguments, **settings)
        print("child", self.pid, file=sys.stderr)
subprocess.Popen = Popen
main()
"""


@contextmanager
def running(*arguments):
    """A long comparison, once it is under way, and what it has said so far."""
    command = [sys.executable, "-c", COMMAND, "compare", "--changes", "5000", *arguments]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background job ignores it.
    ) as process:
        try:
            said = ""
            while "Running" not in said:
                line = process.stderr.readline()
                assert line, said
                said += line
            yield process, said
        finally:
            process.terminate()


def leftovers(client):
    pages = client.get_paginator("list_tables").paginate()
    return [name for page in pages for name in page["TableNames"] if name.startswith("sortview-compare-")]


def test_json_has_a_line_a_path_and_the_users_settings_are_neither_used_nor_touched(tmp_path):
    (broken := tmp_path / "config").write_text("[not a configuration")
    closed = "http://127.0.0.1:9"
    os.environ.update(dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"), str(broken)))
    os.environ.update(dict.fromkeys(("AWS_ENDPOINT_URL_DYNAMODB", "HTTP_PROXY", "http_proxy"), closed))
    os.environ.update(AWS_PROFILE="absent", AWS_USE_FIPS_ENDPOINT="true", NO_PROXY="", no_proxy="")
    before, during, compare = dict(os.environ), [], comparison.compare

    def watched(place, workload, model, advance):
        return compare(place, workload, model, lambda count: during.append(dict(os.environ)))

    with mock.patch.object(comparison, "compare", watched):
        sizes = ["--tickets", 6, "--changes", 12, "--listing", 200]
        result = sortview("compare", "--json", *sizes, "--rate", 100, "--gsi-lag", 900)
    assert result.code == 0, result.err
    assert during == [before] * 7 * 12
    assert dict(os.environ) == before
    assert [line["path"] for line in result.lines] == [
        *("key-move", "unguarded-move", "gsi", "projection"),
        *("projection-fresh", "projection-counted", "projection-of-moves"),
    ]
    move, unguarded, gsi, projection, fresh, counted, of_moves = result.lines
    assert fresh["own_stale_reads"] == 0 < min(fresh["stale_reads"], projection["own_stale_reads"])
    assert [line["path"] for line in result.lines if "tally" in line["write_units_by_part"]] == [
        counted["path"]
    ]
    assert counted["count"]["read_units"] < gsi["count"]["read_units"]
    assert "part of the key" in move["update_of_key"]
    assert (move["write_units_per_change"], move["dollars_per_million"]) == (4, 2.5)
    assert gsi["write_units_by_part"] == {"source": 1, "index": 2}
    for line in (move, gsi):
        assert (line["lag_ms"], line["stale_reads"]) == ({"p50": 0, "p99": 0}, 0)
    for line in (move, gsi, projection, fresh, counted, of_moves):
        assert (line["missing_reads"], line["duplicate_reads"], line["wrong_at_end"]) == (0, 0, 0)
    assert unguarded["wrong_at_end"] == unguarded["crashes"] == 4
    assert min(unguarded["missing_reads"], unguarded["duplicate_reads"]) > 0
    assert 1 < projection["write_units_per_change"] <= 7
    assert 4 < of_moves["write_units_per_change"] <= 10
    assert [line["path"] for line in result.lines if "modelled" in line] == ["gsi"]
    assert gsi["modelled"]["lag_ms"]["p50"] == 900


def test_aws_names_its_tables_models_nothing_and_deletes_them(client, tmp_path):
    page = tmp_path / "page.html"
    sizes = ["--tickets", 1, "--changes", 10, "--listing", 1]
    result = sortview("compare", "--aws", *sizes, "--rate", 1000, "--html", page)
    assert result.code == 0, result.err
    assert len(set(re.findall(r"sortview-compare-\w{8}-\S+", result.err))) == 11
    assert leftovers(client) == []
    for text in (result.out, page.read_text()):
        assert f"Measured on {client.meta.endpoint_url}" in text
        assert "modelled" not in text.split("</style>")[-1].lower()
        assert "On a listing this short, it saves nothing." in " ".join(text.split())
    assert "ValidationException" in result.out
    assert re.search(r"\n  projection-fresh +[ops]{75}\n", result.out)
    assert re.search(r"\n  unguarded-move +[ops!]{74}!\n", result.out)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
def test_a_signal_stops_the_engine(number):
    with running() as (process, said):
        engine = int(re.search(r"child (\d+)", said)[1])
        os.kill(engine, 0)
        process.send_signal(number)
        assert "Traceback" not in process.stderr.read()
        assert process.wait() == 128 + number
    with pytest.raises(ProcessLookupError):
        os.kill(engine, 0)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
def test_a_signal_deletes_the_aws_tables(client, number):
    with running("--aws") as (process, said):
        assert sorted(leftovers(client)) == sorted(re.findall(r"sortview-compare-\S+", said))
        process.send_signal(number)
        assert process.stderr.read() == "Deleted the tables.\n"
        assert process.wait() == 128 + number
    assert leftovers(client) == []


def test_a_failed_run_deletes_its_tables_even_if_signalled_during_each_deletion(client):
    delete = Place._delete

    def interrupted(*arguments):
        signal.raise_signal(signal.SIGTERM)
        delete(*arguments)

    with (
        mock.patch("sortview_processor.compare.comparison.compare", side_effect=AwsError("throttled")),
        mock.patch.object(Place, "_delete", interrupted),
    ):
        assert sortview("compare", "--aws").code == 128 + signal.SIGTERM
    assert leftovers(client) == []


def test_a_table_that_cannot_be_deleted_is_named_and_the_others_go(place):
    place.create({"kept": Shape(("PK",)), "other": Shape(("PK",))})
    kept = place.created[0]
    place.client.update_table(TableName=kept, DeletionProtectionEnabled=True)
    with pytest.raises(SortviewError, match=f"tables are left: {kept}; remove each"):
        place.delete()
    assert leftovers(place.client) == [kept]
    place.client.update_table(TableName=kept, DeletionProtectionEnabled=False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--aws", "--gsi-lag", 5], "drop one of them"),
        (["--html", "absent/page.html"], "cannot write absent/page.html"),
        (["--hot", 101], "--hot"),
        (["--changes", 0], "--changes"),
        (["--listing", 0], "--listing"),
    ],
)
def test_bad_input_is_refused_before_the_run(arguments, message):
    result = sortview("compare", *arguments)
    assert (result.code, result.out) == (2, "")
    assert message in result.err
    assert "Running" not in result.err


def test_a_missing_engine_is_explained_before_the_run():
    with mock.patch.dict(sys.modules, {"ministack": None}):
        result = sortview("compare")
    assert result.code == 2
    assert re.fullmatch(r"error: .*pip install '\.\[local\]'\n", result.err)
