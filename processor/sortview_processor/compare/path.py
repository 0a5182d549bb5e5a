"""One design at work in its tables: writing a change, and listing, counting and ranking the team."""

from __future__ import annotations

from functools import partial
from itertools import cycle
from typing import TYPE_CHECKING

from sortview.definitions.loading import parse_definitions
from sortview.dynamo import aws
from sortview.dynamo.table import Table, as_items
from sortview.errors import AwsError, SortviewError
from sortview.reading.listing import Listing
from sortview.reading.selection import Ask, select
from sortview.reading.storage import read_all
from sortview.stored.stretch import Query
from sortview.values import Item, from_plain
from sortview_processor.builds import apply
from sortview_processor.builds.lifecycle import Release
from sortview_processor.compare.designs import Design, ticket_in
from sortview_processor.compare.meter import INDEX_KEY
from sortview_processor.compare.place import INDEX, Place
from sortview_processor.compare.workload import TEAM, StatusChange, Ticket, Workload
from sortview_processor.storage.dynamo import DynamoStore
from sortview_processor.storage.scan import Pace
from sortview_processor.storage.source import describe_source
from sortview_processor.stream.consumer import consume
from sortview_processor.stream.poller import StreamReader

if TYPE_CHECKING:
    from types_boto3_dynamodb.type_defs import DeleteTypeDef, QueryInputTypeDef, TransactWriteItemTypeDef


class Path:
    """A listing that is read from the source table, or from its index."""

    def __init__(self, design: Design, place: Place, workload: Workload) -> None:
        self.design, self.workload, self.meter = design, workload, place.meter
        self._client, self._table = place.client, place.prefix + design.name
        self._translated = partial(aws.translated, f"table {self._table}")
        # Delete and Put take turns to go first. The crashes have their own turns, so both orders get some.
        self._turns = {crashing: cycle((1, -1)) for crashing in (False, True)}
        self._written = 0  # In stream records.

    def load(self, tickets: list[Ticket]) -> None:
        self._transact([{"Put": {"TableName": self._table, "Item": self.design.item(t)}} for t in tickets])

    def write(self, change: StatusChange) -> bool:
        """False if the writer died part of the way, and never acknowledged the change."""
        old, new = self.design.item(change.old), self.design.item(change.new)
        key = self.design.key(change.old)
        if not self.design.guarded:
            return self._move_unguarded(key, new, crashing=change in self.workload.crashes)
        if self.design.moves:
            self._move(key, old, new)
        else:
            self._update(key, {name: value for name, value in new.items() if value != old[name]})
        return True

    def refusal(self) -> str:
        """What the engine says to an UpdateItem that sets a key."""
        try:
            self._update(self.design.key(self.workload.own), {"SK": {"S": "elsewhere"}})
        except AwsError as error:
            if error.code != "ValidationException":
                raise
            return str(error).partition(" failed with ")[2]
        raise SortviewError("this endpoint let UpdateItem change a key, as DynamoDB never does; use another")

    def poll(self) -> None:
        """There is no stream to follow."""

    def caught_up(self) -> bool:
        return True

    def read(self) -> list[Ticket]:
        return self._between("STATUS#", "STATUS#~", consistent=not self.design.indexed)

    def count(self, status: str) -> int:
        return len(self._between(f"STATUS#{status}#", f"STATUS#{status}#~"))

    def rank(self, ticket: Ticket) -> int | None:
        return len(self._between("STATUS#", ticket.status_key)) - 1

    def _between(self, low: str, high: str, consistent: bool = False) -> list[Ticket]:
        partition, sort = INDEX_KEY if self.design.indexed else ("PK", "SK")
        request: QueryInputTypeDef = {
            "TableName": self._table,
            "KeyConditionExpression": f"{partition} = :pk AND {sort} BETWEEN :low AND :high",
            "ExpressionAttributeValues": {":pk": {"S": TEAM}, ":low": {"S": low}, ":high": {"S": high}},
            "ConsistentRead": consistent,
        }
        if self.design.indexed:
            request["IndexName"] = INDEX
        tickets: list[Ticket] = []
        while True:
            with self._translated():
                page = self._client.query(**request)
            tickets += map(ticket_in, as_items(page["Items"]))
            if "LastEvaluatedKey" not in page:
                return tickets
            request["ExclusiveStartKey"] = page["LastEvaluatedKey"]

    def _update(self, key: Item, changed: Item) -> None:
        with self._translated():
            self._client.update_item(
                TableName=self._table,
                Key=key,
                UpdateExpression="SET " + ", ".join(f"#{name} = :{name}" for name in changed),
                ExpressionAttributeNames={f"#{name}": name for name in changed},
                ExpressionAttributeValues={f":{name}": value for name, value in changed.items()},
                ReturnValues="ALL_NEW",  # For the meter.
            )
        self._written += 1

    def _move(self, key: Item, old: Item, new: Item) -> None:
        """The conditions stop two writers from moving one ticket to two places."""
        delete: DeleteTypeDef = {
            "TableName": self._table,
            "Key": key,
            "ConditionExpression": "version = :was",
            "ExpressionAttributeValues": {":was": old["version"]},
        }
        absent = "attribute_not_exists(PK)"
        self._transact(
            [
                {"Delete": delete},
                {"Put": {"TableName": self._table, "Item": new, "ConditionExpression": absent}},
            ]
        )

    def _move_unguarded(self, key: Item, new: Item, crashing: bool) -> bool:
        halves = [partial(self._client.delete_item, Key=key), partial(self._client.put_item, Item=new)]
        first, second = halves[:: next(self._turns[crashing])]
        with self._translated():
            first(TableName=self._table)
            if not crashing:
                second(TableName=self._table)
        return not crashing

    def _transact(self, actions: list[TransactWriteItemTypeDef]) -> None:
        with self._translated():
            self._client.transact_write_items(TransactItems=actions)
        self._written += len(actions)


class Projected(Path):
    """Built while the source is empty, so that every row comes by the stream, through the handler's code."""

    def __init__(self, design: Design, place: Place, workload: Workload) -> None:
        super().__init__(design, place, workload)
        self._store = DynamoStore(f"{self._table}-rows", place.client)
        source = describe_source(Table(self._table, place.client)).source
        definitions = parse_definitions(f'[tickets]\ninclude = ["subject", "version"]{design.definition}')
        apply.run(self._store, Release(definitions, source), Pace(0))
        self._stream = StreamReader(place.streams, source.stream)
        self._listing = Listing[dict[str, object]](self._store, "tickets")
        (branch,) = select(self._store.catalog().ready("tickets"), Ask((TEAM,))).branches
        self._rows = Query(branch.rows, consistent=True)
        self._applied = 0

    def poll(self) -> None:
        for batch in self._stream.poll():
            consume(self._store, list(batch)).check()
            self._applied += len(batch)

    def caught_up(self) -> bool:
        return self._applied >= self._written

    def read(self) -> list[Ticket]:
        if self.design.fresh:
            page = self._listing.query(TEAM, fresh=[{"PK": self.workload.own.key}])
            return [ticket_in(from_plain(item)["M"]) for item in page.items]
        # As they are stored: the reader would hide a doubled row.
        return [ticket_in(row["item"]["M"]) for row in read_all(self._store.query, self._rows)]

    def count(self, status: str) -> int:
        return self._listing.count(TEAM, match={"status": status}, consistent=False)

    def rank(self, ticket: Ticket) -> int | None:
        return self._listing.position(TEAM, key={"PK": ticket.key}, consistent=False)
