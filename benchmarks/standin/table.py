"""One table. Items are kept as JSON text, which is small, and is what a reply needs."""

import zlib
from collections import defaultdict

import orjson


class Table:
    """A key is a pair of texts, the second empty where the table has no sort key."""

    def __init__(self, key_names=("pk", "sk"), items=()):
        self.key_names = key_names
        self._partitions = defaultdict(dict)
        self._ordered, self._segments = {}, {}
        for item in items:
            self.set(self.key(item), orjson.dumps(item))

    def key(self, item):
        names = self.key_names
        return item[names[0]]["S"], item[names[1]]["S"] if len(names) > 1 else ""

    def wire_key(self, key):
        return {name: {"S": text} for name, text in zip(self.key_names, key, strict=False)}

    def get(self, key):
        return self._partitions[key[0]].get(key[1])

    def set(self, key, text):
        """None deletes."""
        if text:
            self._partitions[key[0]][key[1]] = text
        else:
            self._partitions[key[0]].pop(key[1], None)
        self._ordered.pop(key[0], None)
        self._segments.clear()

    def addresses(self):
        return [(pk, sk) for pk, partition in self._partitions.items() for sk in partition]

    def partition(self, pk):
        """Its keys, in order."""
        if pk not in self._ordered:
            self._ordered[pk] = [(pk, sk) for sk in sorted(self._partitions[pk])]
        return self._ordered[pk]

    def segment(self, number, total):
        """Its keys, in order."""
        if total not in self._segments:
            segments = self._segments[total] = [[] for _ in range(total)]
            for key in sorted(self.addresses()):
                segments[zlib.crc32(key[0].encode()) % total].append(key)
        return self._segments[total][number]
