"""The benchmarks run and check their results, and the stand-in follows its model. Nothing here is timed."""

from unittest import mock

import orjson
import pytest

from benchmarks.__main__ import TABLES, main
from benchmarks.baselines import FINISHED, FirstDraft, Tuned
from benchmarks.cases import operating
from benchmarks.standin.engine import Engine
from sortview import Listing, Page
from sortview_processor import handler
from sortview_processor.storage.transaction import Transaction


def test_every_contender_gets_the_right_result(capsys):
    assert main(["--quick"]) == 0
    printed = capsys.readouterr().out
    assert all(table.TITLE in printed for table in TABLES)


@pytest.mark.parametrize(
    ("case", "owner", "name", "answer"),
    [
        ("moves", handler, "handler", FINISHED),
        ("moves", Tuned, "safe", FINISHED),
        ("moves", Tuned, "blind", FINISHED),
        ("moves", FirstDraft, "batch_writer", FINISHED),
        ("moves", FirstDraft, "per_record", FINISHED),
        ("merged", Listing, "query", Page([], None)),
        ("tab-counts", Listing, "count", 0),
        ("verify", operating, "verify_all", []),
    ],
)
def test_a_contender_that_skips_its_work_fails_the_run(case, owner, name, answer, capsys):
    with mock.patch.object(owner, name, return_value=answer):
        assert main(["--quick", case]) == 1
    assert f"wrong result in {case}" in capsys.readouterr().err


def test_right_rows_without_their_tallies_fail_the_run():
    actions = Transaction.actions

    def rows_only(*arguments):
        return [action for action in actions(*arguments) if "Update" not in action]

    with mock.patch.object(Transaction, "actions", rows_only):
        assert main(["--quick", "counted-moves"]) == 1


def ask(engine, operation, at=0, **request):
    return orjson.loads(engine.answer(operation, orjson.dumps(request), at)[1])


def transact(engine, at, *keys, size=0):
    """Put an item under each "pk/sk". Gives the reasons if the transaction is cancelled."""
    pairs = (key.split("/") for key in keys)
    items = [{"pk": {"S": pk}, "sk": {"S": sk}, "body": {"S": "x" * size}} for pk, sk in pairs]
    actions = [{"Put": {"TableName": "T", "Item": item}} for item in items]
    reply = ask(engine, "TransactWriteItems", at, TransactItems=actions, ClientRequestToken="")
    return [reason["Code"] for reason in reply.get("CancellationReasons", ())]


def test_a_partition_key_saves_up_one_second_and_a_throttled_action_is_not_billed():
    ask(engine := Engine(), "Model", Capacity=True)
    size = 249 * 1024  # 500 units in a transaction.
    assert transact(engine, 0, "a/1", "a/2", size=size) == []
    assert transact(engine, 0.4, "b/1", "a/3", size=size) == ["None", "ThrottlingError"]
    assert transact(engine, 0.6, "a/3", size=size) == []
    meter = ask(engine, "Meter")
    assert (meter["WriteUnits"], meter["WastedUnits"], meter["Puts"]) == (2000, 500, 3)
    assert transact(engine, 60, "a/4", "a/5", "a/6", size=size) == ["None", "None", "ThrottlingError"]


def test_a_transaction_holds_its_items_until_its_reply_is_due():
    ask(engine := Engine(), "Model", Latency=True, Contention=True)
    assert transact(engine, 0, "a/1") == []
    assert transact(engine, 0.023, "a/2", "a/1") == ["None", "TransactionConflict"]
    assert transact(engine, 0.024, "a/2", "a/1") == []
    assert ask(engine, "Meter")["WastedUnits"] == 4


def test_a_query_is_billed_for_its_whole_items_together_and_a_batch_for_each():
    transact(engine := Engine(), 0, *(f"a/{number}" for number in range(9)), size=1500)
    values = {":pk": {"S": "a"}, ":low": {"S": "2"}, ":high": {"S": "7"}}
    reply = ask(
        engine,
        "Query",
        TableName="T",
        KeyConditionExpression="pk = :pk AND sk BETWEEN :low AND :high",
        ExpressionAttributeValues=values,
        ScanIndexForward=False,
        ProjectionExpression="sk",
    )
    assert reply["Items"] == [{"sk": {"S": sk}} for sk in "765432"]
    assert ask(engine, "Meter")["ReadUnits"] == 1.5
    keys = [{"pk": {"S": "a"}, "sk": {"S": sk}} for sk in ("1", "2", "absent")]
    ask(engine, "BatchGetItem", RequestItems={"T": {"Keys": keys, "ConsistentRead": True}})
    assert ask(engine, "Meter")["ReadUnits"] == 1.5 + 3
