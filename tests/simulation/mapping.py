"""Lambda's event source mapping: what it redelivers, splits, abandons and runs twice."""

from types import SimpleNamespace
from typing import NamedTuple

from sortview.errors import SortviewError
from sortview_processor.handler import handler
from tests.simulation.scheduler import Broken, Killed

MAX_FAILURES = 200


class Settings(NamedTuple):
    batch_size: int
    timeout: float
    lag: float
    duplicates: float  # The share of invocations that also run as a stale worker.
    discards: float  # The share of failed batches that it gives up on.


class Mapping:
    def __init__(self, scheduler, seen, settings, new_store, on_discard):
        self.scheduler = scheduler
        self.seen = seen
        self.settings = settings
        self.new_store = new_store
        self.on_discard = on_discard
        self.paused_until = 0
        self._warm = []

    def poll(self, shard):
        """A child shard waits until its parent is drained."""
        if shard.polled or (shard.parent and not shard.parent.drained):
            return
        shard.polled = True
        self.scheduler.spawn("poller", lambda: self._drain(shard))

    def _drain(self, shard):
        scheduler = self.scheduler
        while shard.waiting:
            lag = scheduler.random.random() * self.settings.lag
            scheduler.sleep(lag + max(self.paused_until - scheduler.now, 0))
            self._deliver(shard.waiting)
        shard.polled = False
        for child in shard.children:
            self.poll(child)

    def _deliver(self, waiting):
        """One batch from the head of a shard, until Lambda is finished with all of it."""
        parts, failures = [waiting[: self.scheduler.random.randint(1, self.settings.batch_size)]], 0
        while parts:
            part = parts.pop()
            done = self._invoke(part)
            del waiting[:done]
            for version in part[:done]:
                version.acknowledged = self.scheduler.now
            if not (rest := part[done:]):
                continue
            if (failures := failures + 1) > MAX_FAILURES:
                raise Broken("progress", f"a shard is stuck at {rest[0].record}")
            self.scheduler.sleep(0.02 * (failures - 1) ** 2)  # Lambda backs off.
            if self.scheduler.chance(self.settings.discards):
                self._count("discard")
                self.on_discard(rest)
                del waiting[: len(rest)]
            elif len(rest) > 1 and self.scheduler.chance(0.5):
                self._count("bisection")
                parts += [rest[len(rest) // 2 :], rest[: len(rest) // 2]]
            else:
                self._count("resumption" if done else "redelivery")
                # A retry may be topped up with what has arrived since.
                parts.append(rest if parts else waiting[: max(len(rest), self.settings.batch_size)])

    def _invoke(self, batch):
        """How many records Lambda takes as done."""
        scheduler = self.scheduler
        if scheduler.chance(self.settings.duplicates):
            # An earlier, perhaps shorter, delivery that Lambda lost touch with. Nobody hears its reply.
            self._count("stale worker")
            earlier = batch[: scheduler.random.randint(1, len(batch))]
            self._start("stale worker", earlier, scheduler.random.random() ** 2 * 20)
        task = self._start("invocation", batch, 0)
        if not scheduler.wait([task], self.settings.timeout).done:
            self._count("timeout")
            return 0
        if (reply := task.result()) is None or scheduler.chance(self.settings.discards / 3):
            return 0
        numbers = [version.record["dynamodb"]["SequenceNumber"] for version in batch]
        failed = [numbers.index(each["itemIdentifier"]) for each in reply["batchItemFailures"]]
        return min(failed, default=len(batch))

    def _start(self, name, batch, after):
        scheduler = self.scheduler
        process = scheduler.new_process(name, after, batch=batch)
        process.dies_at = process.started + self.settings.timeout
        context = SimpleNamespace(
            get_remaining_time_in_millis=lambda: (process.dies_at - scheduler.now) * 1e3
        )

        def run():
            process.store = self._warm.pop() if self._warm else self.new_store()
            scheduler.note("starts", *(f"{version.key[1]}:v{version.index}" for version in batch))
            try:
                reply = handler({"Records": [version.record for version in batch]}, context)
            except Killed:
                return None
            except SortviewError:
                reply = None
            except Broken:
                raise
            except Exception as error:
                raise Broken("no crash", repr(error)) from error
            scheduler.note("replies", reply)
            self._warm.append(process.store)
            return reply

        return scheduler.submit(process, run, after)

    def _count(self, event):
        self.seen[event] += 1
        self.scheduler.note("!", event)
