"""A stand-in for DynamoDB that takes the modelled time to answer, and next to no processor time.

Tables are dicts. Each reply is due a set time after its request arrived, so the little work done here
hides inside the wait. It knows only the requests that the contenders make, and refuses any other.
Run as a script, it prints its port and serves until its stdin closes.
"""

import socketserver
import sys
import threading
import time
import zlib
from bisect import bisect_right
from math import ceil

import orjson

from sortview.values import item_size

PLAIN = (0.0075, 0.0001)  # Seconds a request, and an item.
TRANSACTION = (0.023, 0.00035)  # Seconds a request, and an action.
PAGE_BYTES = 2**20
STREAM = "arn:aws:dynamodb:us-east-1:123456789012:table/Tickets/stream/2027-01-01T00:00:00.000"


class Engine:
    """Each operation returns its reply, and how many items it is to be timed for."""

    def __init__(self):
        self.lock = threading.Lock()
        self.waiting = False
        self.key_names, self.tables, self.saved = {}, {}, {}
        self.records, self.calls, self.writes = [], [], []
        self.sorted = {}

    # What the harness asks.

    def Load(self, Tables, Records):
        self.key_names = {name: table["Keys"] for name, table in Tables.items()}
        self.saved = {
            name: {self._key(name, item): item for item in table["Items"]} for name, table in Tables.items()
        }
        self.records = Records
        return self.Restore(Waiting=False)

    def Save(self):
        self.saved = {name: table.copy() for name, table in self.tables.items()}
        return {}, 0

    def Restore(self, Waiting):
        self.tables = {name: table.copy() for name, table in self.saved.items()}
        self.waiting, self.calls, self.writes, self.sorted = Waiting, [], [], {}
        return {}, 0

    def Dump(self, TableName):
        return {"Items": list(self.tables[TableName].values())}, 0

    def Meter(self):
        units = sum(
            price * ceil(max(item_size(old or {}), item_size(new or {}), 1) / 1024)
            for price, old, new in self.writes
        )
        return {"Calls": self.calls, "WriteUnits": units}, 0

    # What the contenders ask.

    def GetItem(self, TableName, Key, **_):
        item = self.tables[TableName].get(self._key(TableName, Key))
        return {"Item": item} if item else {}, 1

    def BatchGetItem(self, RequestItems):
        ((name, wanted),) = RequestItems.items()
        keys = self._distinct([self._key(name, key) for key in wanted["Keys"]], 100)
        found = [item for key in keys if (item := self.tables[name].get(key))]
        return {"Responses": {name: found}, "UnprocessedKeys": {}}, len(keys)

    def PutItem(self, **put):
        return self._write([put], price=1, limit=1)

    def BatchWriteItem(self, RequestItems):
        ((name, requests),) = RequestItems.items()
        return self._write([body | {"TableName": name} for each in requests for body in each.values()], 1, 25)

    def TransactWriteItems(self, TransactItems, ClientRequestToken):
        return self._write([body for each in TransactItems for body in each.values()], price=2, limit=100)

    def Query(self, TableName, ExpressionAttributeValues, Limit=None, ExclusiveStartKey=None, **_):
        ((_, value),) = ExpressionAttributeValues.items()
        keys = self._sorted(TableName, value["S"], lambda key: key[0] == value["S"])
        return self._page(TableName, keys, Limit, ExclusiveStartKey)

    def Scan(self, TableName, Segment=0, TotalSegments=1, Limit=None, ExclusiveStartKey=None, **_):
        share = (Segment, TotalSegments)
        keys = self._sorted(TableName, share, lambda key: zlib.crc32(key[0].encode()) % share[1] == Segment)
        return self._page(TableName, keys, Limit, ExclusiveStartKey)

    def DescribeTable(self, TableName):
        table = {
            "TableName": TableName,
            "KeySchema": [{"AttributeName": name} for name in self.key_names[TableName]],
            "StreamSpecification": {"StreamEnabled": True, "StreamViewType": "NEW_AND_OLD_IMAGES"},
            "LatestStreamArn": STREAM,
        }
        return {"Table": table}, 0

    def DescribeStream(self, StreamArn):
        return {"StreamDescription": {"StreamStatus": "DISABLED", "Shards": [{"ShardId": "closed"}]}}, 0

    def GetShardIterator(self, **_):
        return {"ShardIterator": "0"}, 0

    def GetRecords(self, ShardIterator):
        start = int(ShardIterator)
        page = self.records[start : start + 1000]
        more = {"NextShardIterator": str(start + 1000)} if start + 1000 < len(self.records) else {}
        return {"Records": page, **more}, len(page)

    def _key(self, table, item):
        return tuple([item[name]["S"] for name in self.key_names[table]])

    def _distinct(self, keys, limit):
        if not 0 < len(set(keys)) == len(keys) <= limit:
            raise ValueError(f"a request takes 1 to {limit} distinct keys")
        return keys

    def _write(self, actions, price, limit):
        keys = [self._key(each["TableName"], each.get("Item") or each["Key"]) for each in actions]
        writes = list(zip(actions, self._distinct(keys, limit), strict=True))
        # No benchmark has a rival writer, so a lost condition is a fault.
        if not all(_holds(each, self.tables[each["TableName"]].get(key)) for each, key in writes):
            raise ValueError("a condition failed")
        for each, key in writes:
            table = self.tables[each["TableName"]]
            self.writes.append((price, table.pop(key, None), each.get("Item")))
            if "Item" in each:
                table[key] = each["Item"]
        self.sorted.pop(actions[0]["TableName"], None)
        return {"UnprocessedItems": {}}, len(actions)

    def _sorted(self, table, part, belongs):
        known = self.sorted.setdefault(table, {})
        if part not in known:
            known[part] = sorted(filter(belongs, self.tables[table]))
        return known[part]

    def _page(self, table, keys, limit, after):
        items, size = [], 0
        for key in keys[bisect_right(keys, self._key(table, after)) if after else 0 :]:
            item = self.tables[table][key]
            items.append(orjson.Fragment(text := orjson.dumps(item)))
            size += len(text)
            if len(items) == limit or size >= PAGE_BYTES:
                last = {name: item[name] for name in self.key_names[table]}
                return {"Items": items, "LastEvaluatedKey": last}, len(items)
        return {"Items": items}, len(items)

    def answer(self, operation, body, arrived):
        """The status and body of the reply, once it is due."""
        try:
            with self.lock:
                reply, items = getattr(self, operation)(**orjson.loads(body))
            status = 200
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            status, reply, items = 400, {"__type": "StandInRefused", "message": repr(error)}, 0
        text = orjson.dumps(reply)
        if self.waiting and operation not in ("Restore", "Dump", "Meter"):
            base, each = TRANSACTION if operation == "TransactWriteItems" else PLAIN
            time.sleep(max(arrived + base + each * items - time.monotonic(), 0))
            self.calls.append((arrived, time.monotonic()))
        return status, text


def _holds(action, old):
    if "ConditionExpression" not in action:
        return True
    for term in action["ConditionExpression"].split(" OR "):
        if term == "attribute_not_exists(pk)":
            if old is None:
                return True
        else:
            name, value = term.split(" = ")
            if old and old.get(name) == action["ExpressionAttributeValues"][value]:
                return True
    return False


class Connection(socketserver.StreamRequestHandler):
    """Just enough HTTP/1.1: http.server would spend more on the headers than the engine does in all."""

    disable_nagle_algorithm = True

    def handle(self):
        while self.rfile.readline():
            arrived = time.monotonic()
            headers = {}
            while line := self.rfile.readline().strip():
                name, _, value = line.decode().partition(": ")
                headers[name.lower()] = value
            body = self.rfile.read(int(headers["content-length"]))
            status, text = self.server.engine.answer(headers["x-amz-target"].split(".")[-1], body, arrived)
            head = f"HTTP/1.1 {status} -\r\nContent-Length: {len(text)}\r\nx-amz-crc32: {zlib.crc32(text)}"
            self.wfile.write(f"{head}\r\n\r\n".encode() + text)


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256
    engine = Engine()


if __name__ == "__main__":
    import gc

    gc.disable()  # A pause here would be charged to a contender.
    server = Server(("127.0.0.1", 0), Connection)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.server_address[1], flush=True)
    sys.stdin.read()
