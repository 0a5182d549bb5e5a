"""The stand-in's operations. Each returns its reply, and how long after its request that is due."""

import re
import threading
from bisect import bisect_left, bisect_right
from collections import defaultdict

import orjson

from benchmarks.standin import STREAM, model
from benchmarks.standin.model import PLAIN, TRANSACTION, latency
from benchmarks.standin.table import Table
from benchmarks.standin.writes import worked_out

_KEY_CONDITION = re.compile(r"\S+ = (\S+)(?: AND sk (?:BETWEEN (\S+) AND|<=) (\S+))?")


class Engine:
    def __init__(self):
        self._lock = threading.Lock()
        self._arrived = 0.0
        self.Load(Tables={}, Records=[])

    def answer(self, operation, body, arrived):
        """The status and body of the reply, and when it is due."""
        with self._lock:
            self._arrived = arrived
            try:
                reply, seconds = getattr(self, operation)(**orjson.loads(body))
            except (AttributeError, KeyError, TypeError, ValueError) as error:
                reply, seconds = {"__type": "StandInRefused", "message": repr(error)}, 0
            due = arrived + seconds * self._waiting
            if seconds:
                self._calls.append((arrived, due))
        return 400 if "__type" in reply else 200, orjson.dumps(reply), due

    # What the harness asks.

    def Load(self, Tables, Records):
        """Any other table is there too, empty, with the keys pk and sk."""
        self._tables = defaultdict(Table, {name: Table(*table) for name, table in Tables.items()})
        self._records = Records
        self.Save()
        return self.Model()

    def Save(self):
        self._unsaved = []
        return {}, 0

    def Restore(self):
        for write in reversed(self._unsaved):
            write.table.set(write.key, write.old)
        return self.Save()

    def Model(self, Latency=False, Capacity=False, Contention=False):
        """Also sets the meter to nothing. Only transactions meet capacity and contention."""
        self._waiting = Latency
        self._capacity = model.Capacity() if Capacity else None
        self._contention = model.Contention() if Contention else None
        self._calls, self._reads, self._written, self._wasted = [], [], [], []
        return {}, 0

    def Dump(self, TableName, Prefix=""):
        table = self._tables[TableName]
        keys = sorted((key for key in table.addresses() if key[0].startswith(Prefix)), key=lambda key: key[1])
        return {"Items": [orjson.Fragment(table.get(key)) for key in keys]}, 0

    def Meter(self, Prefix=""):
        """Sizes are measured only now, to keep that work out of the run. `Puts` are those under `Prefix`."""

        def units(writes):
            return sum(price * model.write_units(write.old, write.new) for price, write in writes)

        return {
            "Calls": self._calls,
            "WriteUnits": units(self._written) + units(self._wasted),
            "WastedUnits": units(self._wasted),
            "Puts": sum(bool(write.new) and write.key[0].startswith(Prefix) for _, write in self._written),
            "ItemsRead": sum(len(texts) for texts, _ in self._reads),
            "ReadUnits": sum(
                model.read_units(sum(map(model.size_of, texts)), consistent)
                for texts, consistent in self._reads
            ),
        }, 0

    # What the contenders ask: reads.

    def GetItem(self, TableName, Key, ConsistentRead=False):
        found = self._get(self._tables[TableName], [Key], ConsistentRead)
        return {"Item": found[0]} if found else {}, latency(PLAIN, 1)

    def BatchGetItem(self, RequestItems):
        ((name, wanted),) = RequestItems.items()
        found = self._get(self._tables[name], wanted["Keys"], wanted.get("ConsistentRead"))
        return {"Responses": {name: found}, "UnprocessedKeys": {}}, latency(PLAIN, len(wanted["Keys"]))

    def Query(self, TableName, KeyConditionExpression, ExpressionAttributeValues, **options):
        names = _KEY_CONDITION.fullmatch(KeyConditionExpression).groups()
        pk, low, high = (name and ExpressionAttributeValues[name]["S"] for name in names)
        keys = (table := self._tables[TableName]).partition(pk)
        end = bisect_right(keys, (pk, high)) if high else len(keys)
        options.pop("ExpressionAttributeNames", None)
        return self._page(table, keys, bisect_left(keys, (pk, low or "")), end, **options)

    def Scan(self, TableName, Segment=0, TotalSegments=1, **options):
        keys = (table := self._tables[TableName]).segment(Segment, TotalSegments)
        return self._page(table, keys, 0, len(keys), **options)

    def _get(self, table, wanted, consistent):
        texts = [table.get(key) for key in _distinct([table.key(key) for key in wanted], 100)]
        self._reads += [([text] if text else [], consistent) for text in texts]
        return [orjson.Fragment(text) for text in texts if text]

    def _page(
        self,
        table,
        keys,
        start,
        end,
        Limit=None,
        ExclusiveStartKey=None,
        ScanIndexForward=True,
        ConsistentRead=False,
        ProjectionExpression=None,
    ):
        if ExclusiveStartKey and ScanIndexForward:
            start = bisect_right(keys, table.key(ExclusiveStartKey))
        elif ExclusiveStartKey:
            end = bisect_left(keys, table.key(ExclusiveStartKey))
        places, texts, size, reply = range(start, end)[:: 1 if ScanIndexForward else -1], [], 0, {}
        for place in places:
            texts.append(text := table.get(keys[place]))
            size += len(text)
            if len(texts) == Limit or size >= model.PAGE_BYTES:
                reply["LastEvaluatedKey"] = table.wire_key(keys[place])
                break
        self._reads.append((texts, ConsistentRead))  # Whole items are billed, whatever is returned.
        if name := ProjectionExpression:
            part = table.key_names.index(name)
            reply["Items"] = [{name: {"S": keys[place][part]}} for place in places[: len(texts)]]
        else:
            reply["Items"] = list(map(orjson.Fragment, texts))
        return reply, latency(PLAIN, len(texts))

    # Writes.

    def PutItem(self, **put):
        (write,) = self._worked_out([put], 1)
        if not write.allowed:
            return {"__type": "ConditionalCheckFailedException"}, latency(PLAIN, 1)
        self._make([write], price=1)
        return {}, latency(PLAIN, 1)

    def BatchWriteItem(self, RequestItems):
        ((name, requests),) = RequestItems.items()
        actions = [body | {"TableName": name} for each in requests for body in each.values()]
        self._make(self._worked_out(actions, 25), price=1)
        return {"UnprocessedItems": {}}, latency(PLAIN, len(actions))

    def TransactWriteItems(self, TransactItems, ClientRequestToken):
        writes = self._worked_out([body for each in TransactItems for body in each.values()], 100)
        seconds, codes = latency(TRANSACTION, len(writes)), [self._reason(write) for write in writes]
        if set(codes) != {"None"}:
            billed = [write for write, code in zip(writes, codes, strict=True) if code != model.THROTTLED]
            self._wasted += [(2, write) for write in billed]
            reasons = [{"Code": code} for code in codes]
            return {"__type": "TransactionCanceledException", "CancellationReasons": reasons}, seconds
        if self._contention:
            held = [(write.table, write.key) for write in writes]
            self._contention.hold(held, self._arrived + seconds * self._waiting)
        self._make(writes, price=2)
        return {}, seconds

    def _reason(self, write):
        table, key, old, new, allowed = write
        now = self._arrived
        if self._capacity and not self._capacity.take((table, key[0]), 2 * model.write_units(old, new), now):
            return model.THROTTLED
        if self._contention and self._contention.is_held((table, key), now):
            return model.CONFLICT
        return "None" if allowed else "ConditionalCheckFailed"

    def _worked_out(self, actions, limit):
        writes = [worked_out(self._tables[action["TableName"]], action) for action in actions]
        _distinct([(write.table, write.key) for write in writes], limit)
        return writes

    def _make(self, writes, price):
        for write in writes:
            write.table.set(write.key, write.new)
            self._written.append((price, write))
        self._unsaved += writes

    # The source's description, and its stream.

    def DescribeTable(self, TableName):
        table = self._tables[TableName]
        description = {
            "TableName": TableName,
            "KeySchema": [{"AttributeName": name} for name in table.key_names],
            "ItemCount": len(table.addresses()),
            "StreamSpecification": {"StreamEnabled": True, "StreamViewType": "NEW_AND_OLD_IMAGES"},
            "LatestStreamArn": STREAM,
        }
        return {"Table": description}, latency(PLAIN, 0)

    def DescribeStream(self, StreamArn):
        description = {"StreamStatus": "DISABLED", "Shards": [{"ShardId": "closed"}]}
        return {"StreamDescription": description}, latency(PLAIN, 0)

    def GetShardIterator(self, **_):
        return {"ShardIterator": "0"}, latency(PLAIN, 0)

    def GetRecords(self, ShardIterator):
        start = int(ShardIterator)
        page = self._records[start : start + 1000]
        more = {"NextShardIterator": str(start + 1000)} if start + 1000 < len(self._records) else {}
        return {"Records": page, **more}, latency(PLAIN, len(page))


def _distinct(keys, limit):
    if not 0 < len(set(keys)) == len(keys) <= limit:
        raise ValueError(f"a request takes 1 to {limit} distinct keys")
    return keys
