"""A stand-in for the DynamoDB client. Each call takes virtual time, and may go wrong as AWS's can."""

import re
from collections import Counter
from email.utils import formatdate
from functools import lru_cache
from math import inf
from zlib import crc32

from botocore.exceptions import ClientError, ReadTimeoutError

from tests.simulation.scheduler import EPOCH, Broken, Killed

SOURCE, PROJECTIONS = "Tickets", "Projections"
REPLICA_LAG = 2  # Seconds for which a read that is not consistent may miss a write.
CAPACITY = 1_000
UNITS = 2  # What a transaction pays for an item. Every item here is taken to be under 1 KB.

_TERM = re.compile(r"attribute_(not_)?exists\((\S+)\)|(\S+) (=|<>) (:\w+)")
_KEY_CONDITIONS = {
    "pk = :pk": {":pk"},
    "pk = :pk AND sk <= :high": {":pk", ":high"},
    "pk = :pk AND sk BETWEEN :low AND :high": {":pk", ":low", ":high"},
}


def _error(code, operation, status=400, **more):
    response = {"Error": {"Code": code, "Message": code}, "ResponseMetadata": {"HTTPStatusCode": status}}
    return ClientError(response | more, operation)


@lru_cache(maxsize=4096)
def _dated(second):
    return {"HTTPHeaders": {"date": formatdate(EPOCH + second, usegmt=True)}}


def _holds(request, item):
    if not (condition := request.get("ConditionExpression")):
        return True
    names, values = request.get("ExpressionAttributeNames", {}), request.get("ExpressionAttributeValues")

    def term(text):
        absent, subject, left, sign, right = _TERM.fullmatch(text).groups()
        if subject:
            return (names.get(subject, subject) in item) != bool(absent)
        return (item.get(names.get(left, left)) == values[right]) == (sign == "=")

    return any(all(map(term, each.split(" AND "))) for each in condition.split(" OR "))


def _result(action, old):
    """The item that an action of a transaction leaves."""
    if "UpdateExpression" not in action:
        return action.get("Item")
    item = dict(old or action["Key"])
    for term in action["UpdateExpression"].removeprefix("ADD ").split(", "):
        name, value = term.split()
        added = int(action["ExpressionAttributeValues"][value]["N"])
        item[name] = {"N": str(added + int(item[name]["N"] if name in item else 0))}
    return item


def _require(legal, what):
    """DynamoDB would answer ValidationException. No legal item may lead to that, so the schedule fails."""
    if not legal:
        raise Broken("valid requests", what)


class Items:
    """One table, with text keys."""

    def __init__(self, scheduler, *key_names):
        self.scheduler = scheduler
        self.key_names = key_names
        self.partitions = {}
        self._replaced = {}

    def address(self, item):
        return item[self.key_names[0]]["S"], item[self.key_names[1]]["S"]

    def get(self, address, consistent=True):
        if not consistent:
            at, old = self._replaced.get(address, (-inf, None))
            if self.scheduler.now - at < REPLICA_LAG and self.scheduler.chance(0.5):
                return old
        return self.partitions.get(address[0], {}).get(address[1])

    def set(self, address, item):
        self._replaced[address] = (self.scheduler.now, self.get(address))
        partition = self.partitions.setdefault(address[0], {})
        partition[address[1]] = item
        if item is None:
            del partition[address[1]]
            if not partition:
                del self.partitions[address[0]]

    def addresses(self):
        return [(pk, sk) for pk, partition in self.partitions.items() for sk in partition]


class Dynamo:
    def __init__(self, scheduler, max_actions):
        self.scheduler = scheduler
        self.max_actions = max_actions
        self.tables = {SOURCE: Items(scheduler, "PK", "SK"), PROJECTIONS: Items(scheduler, "pk", "sk")}
        self.stream = None  # The source's.
        self.on_commit = None  # Told the (address, old item, new item) of each atomic write.
        self.seen = Counter()
        self.units = Counter()  # Write units of transactions, "used" or "wasted".
        self._held = {}  # The process whose transaction is in flight on each item.
        self._credit = {}  # For each partition key, the write units that it had left, and when.
        self.calm()

    def calm(self):
        self.latency = self.stalls = self.fault_rate = self.faults_left = self.throttled_until = 0
        self.capacity = inf  # Write units a second for each partition key, with one second's burst.

    def _fault(self, kind, weight=1):
        if self.faults_left and self.scheduler.random.random() < self.fault_rate * weight:
            self.faults_left -= 1
            self.seen[kind] += 1
            self.scheduler.note("!", kind)
            return True
        return False

    def _travel(self):
        if self.latency:
            draw = self.scheduler.random.random
            self.scheduler.sleep(draw() ** 2 * 20 if draw() < self.stalls else draw() * self.latency)

    def _call(self, operation, effect, writes=False):
        """A request that was sent still lands if its sender dies meanwhile."""
        scheduler = self.scheduler
        process = scheduler.process
        if scheduler.now >= process.dies_at:
            raise Killed
        self._travel()
        if (writes and scheduler.now < self.throttled_until) or self._fault("throttle", 0.3):
            raise _error("ProvisionedThroughputExceededException", operation)
        reply = effect()
        reply["ResponseMetadata"] = _dated(int(scheduler.now))
        if self._fault("crash", 0.6 if writes else 0.1):
            process.dies_at = -inf
        self._travel()
        if scheduler.now >= process.dies_at:
            raise Killed
        if writes and self._fault("lost reply"):
            if scheduler.chance(0.5):
                raise ReadTimeoutError(endpoint_url="simulated")
            raise _error("InternalServerError", operation, 500)
        return reply

    def _table(self, name):
        if name == SOURCE:
            self.scheduler.process.read_source = True
        return self.tables[name]

    def _write(self, table, changes, transaction=False):
        done = [(address, table.get(address), item) for address, item in changes]
        for address, item in changes:
            table.set(address, item)
            self.scheduler.note("put" if item else "delete", address, item or "")
        self.on_commit(done, transaction)

    def describe_table(self, TableName):
        def effect():
            table = {
                "TableName": TableName,
                "KeySchema": [{"AttributeName": name} for name in self.tables[TableName].key_names],
            }
            if TableName == SOURCE and self.stream:
                table |= {"StreamSpecification": {"StreamEnabled": True}, "LatestStreamArn": self.stream}
            return {"Table": table}

        return self._call("DescribeTable", effect)

    def get_item(self, TableName, Key, ConsistentRead=False):
        def effect():
            table = self._table(TableName)
            self.scheduler.note("get", *table.address(Key))
            item = table.get(table.address(Key), ConsistentRead)
            return {"Item": item} if item else {}

        return self._call("GetItem", effect)

    def put_item(self, TableName, Item, **condition):
        table = self._table(TableName)

        def effect():
            if table.address(Item) in self._held:
                raise _error("TransactionConflictException", "PutItem")
            if not _holds(condition, table.get(table.address(Item)) or {}):
                raise _error("ConditionalCheckFailedException", "PutItem")
            self._write(table, [(table.address(Item), Item)])
            return {}

        reply = self._call("PutItem", effect, writes=True)
        # Unlike a transaction, a put has no token: botocore's retry of a lost reply runs it again.
        return self._call("PutItem", effect, writes=True) if self._fault("repeated put") else reply

    def batch_get_item(self, RequestItems):
        _require(0 < sum(len(each["Keys"]) for each in RequestItems.values()) <= 100, "1 to 100 keys a read")

        def effect():
            found, unprocessed = {}, {}
            partial, torn = self._fault("partial read"), self._fault("torn read")
            for name, request in RequestItems.items():
                table, keys = self._table(name), list(request["Keys"])
                _require(len(set(map(table.address, keys))) == len(keys), "one key twice in a read")
                self.scheduler.random.shuffle(keys)
                if partial:
                    served = self.scheduler.random.randrange(len(keys))
                    keys, unprocessed[name] = keys[:served], request | {"Keys": keys[served:]}
                found[name] = []
                for address in map(table.address, keys):
                    self.scheduler.note("get", *address)
                    if item := table.get(address, request.get("ConsistentRead")):
                        found[name].append(item)
                    if torn and self.scheduler.chance(1 / len(keys)):  # It is read-committed, not a snapshot.
                        self._travel()
            return {"Responses": found, "UnprocessedKeys": unprocessed}

        return self._call("BatchGetItem", effect)

    def batch_write_item(self, RequestItems):
        ((name, requests),) = RequestItems.items()
        table = self._table(name)
        addresses = [table.address(each["DeleteRequest"]["Key"]) for each in requests]
        _require(0 < len(set(addresses)) == len(addresses) <= 25, "1 to 25 distinct items a batch")

        def effect():
            served = self.scheduler.random.randrange(len(requests)) if self._fault("partial write") else 25
            for address in addresses[:served]:
                self._write(table, [(address, None)])
            return {"UnprocessedItems": {name: requests[served:]} if requests[served:] else {}}

        return self._call("BatchWriteItem", effect, writes=True)

    def transact_write_items(self, TransactItems):
        table = self.tables[PROJECTIONS]
        actions = [action.get("Put") or action.get("Delete") or action["Update"] for action in TransactItems]
        addresses = [table.address(action.get("Item") or action["Key"]) for action in actions]
        _require(0 < len(actions) <= self.max_actions, f"{len(actions)} actions in a transaction")
        _require(len(set(addresses)) == len(addresses), "one item twice in a transaction")

        def effect():
            codes = self._admit(addresses)
            if not any(codes):
                self._hold(addresses)
            for at, (action, address) in enumerate(zip(actions, addresses, strict=True)):
                if not codes[at] and not _holds(action, table.get(address) or {}):
                    codes[at] = "ConditionalCheckFailed"
                    self.seen["failed condition"] += 1
            if self._fault("conflict"):
                draw = self.scheduler.random
                codes[draw.randrange(len(codes))] = draw.choice(["TransactionConflict", "ThrottlingError"])
            self.units["wasted" if any(codes) else "used"] += UNITS * (
                len(codes) - codes.count("ThrottlingError")
            )
            if any(codes):
                self.scheduler.note("cancelled", *codes)
                reasons = [{"Code": code or "None"} for code in codes]
                raise _error(
                    "TransactionCanceledException", "TransactWriteItems", CancellationReasons=reasons
                )
            self.seen["commit"] += 1
            results = [
                (at, _result(each, table.get(at))) for at, each in zip(addresses, actions, strict=True)
            ]
            self.seen["step"] += any(item and "unfinished" in item for _, item in results)
            self._write(table, results, transaction=True)
            return {}

        return self._call("TransactWriteItems", effect, writes=True)

    def _admit(self, addresses):
        """For each action, the reason to cancel it, if any. One that is not throttled pays even so."""
        codes = [None] * len(addresses)
        if self.capacity < inf:
            now, capacity, left = self.scheduler.now, self.capacity, {}
            for pk, _ in addresses:
                credit, since = self._credit.get(pk, (capacity, now))
                left[pk] = min(credit + (now - since) * capacity, capacity)
            # At true scale a transaction always fits the burst, so a rested key takes a whole one here too.
            rested = {pk for pk, credit in left.items() if credit == capacity}
            for at, (pk, _) in enumerate(addresses):
                if left[pk] >= UNITS or pk in rested:
                    left[pk] = max(left[pk] - UNITS, 0)
                else:
                    codes[at] = "ThrottlingError"
            self._credit |= {pk: (credit, now) for pk, credit in left.items()}
            self.seen["hot listing"] += any(codes)
        for at, address in enumerate(addresses if self._held else ()):
            if holder := self._held.get(address):
                if holder is self.scheduler.process and address[0].startswith("tally#"):
                    raise Broken("own stripe", f"two transactions of one worker are on {address}")
                codes[at] = codes[at] or "TransactionConflict"
                self.seen["contention"] += 1
        return codes

    def _hold(self, addresses):
        if self.latency:
            self._held |= dict.fromkeys(addresses, self.scheduler.process)
            self.scheduler.sleep(self.scheduler.random.random() * self.latency)
            for address in addresses:
                del self._held[address]

    def _page(self, table, addresses, Limit=None, ConsistentRead=False):
        """DynamoDB may end a page anywhere, and says so even when nothing follows."""
        if addresses and self._fault("short page", 2):
            Limit = self.scheduler.random.randint(1, min(Limit or inf, len(addresses)))
        served = addresses[:Limit]
        self.scheduler.note("page", *served)
        reply = {"Items": [item for address in served if (item := table.get(address, ConsistentRead))]}
        if len(served) == Limit:
            reply["LastEvaluatedKey"] = {
                n: {"S": v} for n, v in zip(table.key_names, served[-1], strict=True)
            }
        return reply

    def scan(self, TableName, Segment=0, TotalSegments=1, ExclusiveStartKey=None, **options):
        def effect():
            table = self._table(TableName)
            after = table.address(ExclusiveStartKey) if ExclusiveStartKey else ()
            addresses = [
                (pk, sk)
                for pk, partition in table.partitions.items()
                if crc32(pk.encode()) % TotalSegments == Segment
                for sk in partition
                if (pk, sk) > after
            ]
            return self._page(table, sorted(addresses), **options)

        return self._call("Scan", effect)

    def query(self, TableName, KeyConditionExpression, ExpressionAttributeValues, **options):
        values = {name: value["S"] for name, value in ExpressionAttributeValues.items()}
        _require(_KEY_CONDITIONS.get(KeyConditionExpression) == values.keys(), KeyConditionExpression)
        pk, low, high = values[":pk"], values.get(":low", ""), values.get(":high", "\U0010ffff")
        _require(all(values.values()) and low <= high, f"a Query of {values}")
        self.scheduler.process.queried = pk
        forward, start = options.pop("ScanIndexForward", True), options.pop("ExclusiveStartKey", None)
        after, projected = start and start["sk"]["S"], options.pop("ProjectionExpression", None)
        _require(not start or low <= after <= high, "a start key outside the range")

        def effect():
            table = self._table(TableName)
            keys = sorted(
                (sk for sk in table.partitions.get(pk, ()) if low <= sk <= high), reverse=not forward
            )
            if start:
                keys = [sk for sk in keys if (sk > after if forward else sk < after)]
            reply = self._page(table, [(pk, sk) for sk in keys], **options)
            if projected:
                reply["Items"] = [{projected: item[projected]} for item in reply["Items"]]
            return reply

        return self._call("Query", effect)
