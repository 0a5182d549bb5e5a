"""A source table and its projection table on a live engine, driven as a user and Lambda would drive them."""

import os
import uuid
from types import SimpleNamespace

import sortview as library
from sortview.dynamo import aws
from sortview_processor.handler import handler
from sortview_processor.storage.dynamo import DynamoStore
from sortview_processor.storage.scan import scan_pages
from sortview_processor.stream.poller import StreamReader
from tests.support.command import sortview
from tests.support.events import as_delivered, wire
from tests.support.interference import clock_ahead


def lambda_context(seconds=60):
    return SimpleNamespace(get_remaining_time_in_millis=lambda: seconds * 1000)


class Site:
    def __init__(self, client, folder):
        self.client = client
        self.folder = folder
        self.source = f"source-{uuid.uuid4().hex[:8]}"
        self.table = self.source.replace("source", "projections")

    @property
    def store(self):
        """A new one each time, as a store's clock remembers the replies that it has seen."""
        return DynamoStore(self.table, self.client)

    def create_source(self, view="NEW_AND_OLD_IMAGES", **keys):
        """`keys` gives each key attribute's type, such as PK="S"."""
        keys = keys or {"PK": "S"}
        self.key_names = list(keys)
        created = self.client.create_table(
            TableName=self.source,
            KeySchema=[
                {"AttributeName": n, "KeyType": k} for n, k in zip(keys, ("HASH", "RANGE"), strict=False)
            ],
            AttributeDefinitions=[
                {"AttributeName": name, "AttributeType": kind} for name, kind in keys.items()
            ],
            BillingMode="PAY_PER_REQUEST",
            **({"StreamSpecification": {"StreamEnabled": True, "StreamViewType": view}} if view else {}),
        )
        self.stream = created["TableDescription"].get("LatestStreamArn")
        self._reader = StreamReader(aws.connect("dynamodbstreams"), self.stream)
        return self

    def key(self, item):
        return wire({name: item[name] for name in self.key_names})

    def put(self, *items):
        for item in items:
            self.client.put_item(TableName=self.source, Item=wire(item))

    def delete(self, item):
        self.client.delete_item(TableName=self.source, Key=self.key(item))

    def move(self, old, new):
        self.client.transact_write_items(
            TransactItems=[
                {"Delete": {"TableName": self.source, "Key": self.key(old)}},
                {"Put": {"TableName": self.source, "Item": wire(new)}},
            ]
        )

    def run(self, command, *arguments):
        return sortview(command, "--table", self.table, *arguments)

    def apply(self, definitions, *arguments):
        (path := self.folder / "definitions.toml").write_text(definitions)
        return self.run(
            "apply", "--source", self.source, "-d", path, "--create-table", "--rate", 0, *arguments
        )

    def start(self, definitions):
        """Apply as if a moment ago: records stamped in the very second of registration count as old."""
        with clock_ahead(-2):
            result = self.apply(definitions)
        assert result.code == 0, result.err
        self.records()
        return self

    def records(self):
        """What the stream has gained since the last call. Not delivering them loses them."""
        found = []
        while batches := self._reader.poll():
            found += [as_delivered(raw) for batch in batches for raw in batch]
        return found

    def invoke(self, records, seconds=60):
        os.environ["SORTVIEW_TABLE"] = self.table
        return handler({"Records": records}, lambda_context(seconds))

    def drain(self):
        assert self.invoke(self.records()) == {"batchItemFailures": []}

    def listing(self, name, *partition):
        return library.open(self.table, name, client=self.client).query(*partition).items

    def stored(self, prefix=""):
        return [
            item
            for page in scan_pages(self.store)
            for item in page.items
            if item["pk"]["S"].startswith(prefix)
        ]
