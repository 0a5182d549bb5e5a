"""One Put, Delete or Update, worked out but not yet made."""

import operator
from decimal import Decimal
from typing import NamedTuple

import orjson

from benchmarks.standin.table import Table


class Write(NamedTuple):
    table: Table
    key: tuple[str, str]
    old: bytes | None
    new: bytes | None
    allowed: bool  # By its condition.


def worked_out(table, action):
    key = table.key(action.get("Item") or action["Key"])
    old = table.get(key)
    new = _added(action, old) if "UpdateExpression" in action else action.get("Item")
    return Write(table, key, old, new and orjson.dumps(new), _holds(action, old))


def _added(action, old):
    verb, _, terms = action["UpdateExpression"].partition(" ")
    if verb != "ADD":
        raise ValueError("an update can only ADD")
    item = orjson.loads(old) if old else dict(action["Key"])
    for name, value in map(str.split, terms.split(",")):
        amount = Decimal(action["ExpressionAttributeValues"][value]["N"])
        item[name] = {"N": f"{amount + Decimal(item[name]['N'] if name in item else 0):f}"}
    return item


_COMPARISONS = {"=": operator.eq, "<=": lambda stored, given: Decimal(stored["N"]) <= Decimal(given["N"])}


def _holds(action, old):
    if "ConditionExpression" not in action:
        return True
    terms = action["ConditionExpression"].split(" OR ")
    if old is None:
        return "attribute_not_exists(pk)" in terms
    item, values = orjson.loads(old), action.get("ExpressionAttributeValues")
    comparisons = [term.split() for term in terms if term != "attribute_not_exists(pk)"]
    return any(name in item and _COMPARISONS[sign](item[name], values[to]) for name, sign, to in comparisons)
