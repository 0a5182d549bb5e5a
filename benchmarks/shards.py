"""Stream shards consumed side by side, each with a store of its own, as Lambda's environments have."""

import random
import time
from bisect import bisect_right
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from math import inf

from sortview_processor.storage.dynamo import DynamoStore
from sortview_processor.stream.consumer import consume

BATCH_SIZE = 1_000
POLL_SECONDS = 0.25  # How long Lambda leaves a shard that had no records.


class Shards:
    """Records arrive at random, `rate` a second in all. By default they are a backlog."""

    def __init__(self, projected, count, rate=inf):
        workload, chance = projected.workload, random.Random(8)
        self._table = projected.store.name
        self._shards = [_Shard(self._table, chance.uniform(0, POLL_SECONDS)) for _ in range(count)]
        arrivals = accumulate(chance.expovariate(rate) for _ in workload.changes)
        for (_, item), record, arrival in zip(workload.changes, workload.records(), arrivals, strict=True):
            shard = self._shards[item["id"] % count]
            shard.records.append(record)
            shard.arrivals.append(arrival)

    def run(self, seconds=inf):
        start = time.monotonic()
        with ThreadPoolExecutor(len(self._shards)) as pool:
            list(pool.map(lambda shard: shard.run(start, start + seconds), self._shards))

    def finish(self):
        """Apply whatever a run left, unpaced, so that the result can be checked."""
        store = DynamoStore(self._table)
        for shard in self._shards:
            for start in range(shard.done, len(shard.records), BATCH_SIZE):
                consume(store, shard.records[start : start + BATCH_SIZE]).check()


class _Shard:
    def __init__(self, table, first_pause):
        self._store = DynamoStore(table)
        self._pause = first_pause  # So that shards do not poll in step.
        self.records, self.arrivals, self.done = [], [], 0

    def run(self, start, deadline):
        while self.done < len(self.records) and (now := time.monotonic()) < deadline:
            arrived = bisect_right(self.arrivals, now - start)
            if batch := self.records[self.done : min(arrived, self.done + BATCH_SIZE)]:
                unfinished = consume(self._store, batch, deadline).unfinished
                if unfinished and deadline == inf:
                    raise unfinished.error
                self.done += unfinished.position if unfinished else len(batch)
            else:
                time.sleep(self._pause)
                self._pause = POLL_SECONDS
