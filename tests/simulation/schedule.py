"""One schedule: rounds in which everything happens at once, each followed by a drain and the oracle."""

import gc
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from unittest import mock

import sortview
import sortview.reading.listing
from sortview.dynamo import clock
from sortview.errors import SortviewError
from sortview.stored.catalog import Source as Followed
from sortview_processor import runtime
from sortview_processor.builds import apply, lifecycle, sweep
from sortview_processor.drift import repair, sieve, verify
from sortview_processor.engine import pacing, packing, steps
from sortview_processor.engine.records import read_record
from sortview_processor.storage.dynamo import DynamoStore
from sortview_processor.storage.scan import Pace
from sortview_processor.storage.source import describe_source
from tests.simulation.dynamo import CAPACITY, PROJECTIONS, SOURCE, Dynamo
from tests.simulation.mapping import Mapping, Settings
from tests.simulation.oracle import REJECTED, VIEWS, key_of, ticket_of
from tests.simulation.promises import Promises, definition_of, owner, plain_row
from tests.simulation.questions import Question
from tests.simulation.scheduler import EPOCH, Broken, Killed, Scheduler, virtual
from tests.simulation.source import TEAMS, Source, Style, wire

REAL_MAX_ACTIONS = 100
DAY = 24 * 3600
SETTLE = 10
SCALE = 150  # Capacity and the pacer's rates are divided by this, so that a few writes reach them.
COUNTED_ACTIONS = 5  # An entry, a Delete, a Put and two tallies.


class Schedule:
    def __init__(self, seed, trace=None):
        scheduler = self.scheduler = Scheduler(seed, trace)
        self.chance, self.pick = scheduler.chance, scheduler.random.choice
        pick = self.pick
        # A true fan-out is slow to run, so most schedules reach rule 10 by shrinking the transaction.
        large = self.chance(0.002)
        self.max_actions = REAL_MAX_ACTIONS if large else pick([3, 5, 6, 8, *[REAL_MAX_ACTIONS] * 2])
        self.views = [view for view in VIEWS if view.bands is None or self.max_actions >= COUNTED_ACTIONS]
        self.wanted = self._choose_views()
        self.scale = SCALE if not large and self.chance(0.2) else 1
        scheduler.skews = pick([(0,), (-600, 0, 600)])
        self.dynamo = Dynamo(scheduler, self.max_actions)
        self.seen = self.dynamo.seen
        self.seen["large fan-out"] += large
        style = Style(
            tickets=1 if large else pick([1, 1, 2, 3, 5]),
            moving=pick([0, 0.5, 1]),
            stages=pick([2, 3, 12]),
            members=160 if large else pick([2, 4]),
            tasks=120 if large else pick([2, 4]),
            busy=self.wanted[0].busy,
            images=pick(["NEW_AND_OLD_IMAGES"] * 7 + ["NEW_IMAGE"] * 3 + ["KEYS_ONLY", "OLD_IMAGE"]),
        )
        self.seen[style.images] += 1
        self.source = Source(scheduler, self.dynamo, style)
        self.promises = Promises(scheduler, self.dynamo, self.source)
        settings = Settings(
            batch_size=pick([1, 3, 10]),
            timeout=pick([3, 10, 60]),
            lag=pick([0.1, 1, 5]),
            duplicates=pick([0, 0.2, 0.6]),
            discards=pick([0, 0, 0, 0.4]),
        )
        self.workers = pick([1, 1, DynamoStore.workers])
        self.mapping = Mapping(scheduler, self.seen, settings, self._store, self._discarded)
        self.source.on_record = self.mapping.poll
        self.failure_keys = []
        self.tampered = False
        scheduler.note(self.wanted, style, settings, f"actions={self.max_actions} workers={self.workers}")

    def run(self):
        source, scheduler = self.source, self.scheduler
        source.switch_stream(self.chance(0.5))  # If it is on already, TRIM_HORIZON brings these writes.
        self.mapping.paused_until = self.pick([0, 3, 20])
        # Nothing else runs yet, so that the stream still holds these writes when the first build starts.
        for _ in range(self.pick([0, 1, 2, 3, 8])):
            source.write(pause=False)
        if source.stream and self.chance(0.1):
            self.seen["old stream"] += 1
            scheduler.now += 1000
            self.mapping.paused_until += 1000
        self.promises.settle()
        if not source.stream:
            source.switch_stream(True)
        if self.chance(0.4):
            self._settle()
        self._round()
        while self.chance(0.15):
            scheduler.now += self.pick([10, 1100, 8 * DAY])
            self._round()
        if self.chance(0.3):  # A key that is wrongly held live shows only once the greater one has gone.
            source.delete_some()
            self._settle()
        if self.chance(0.2):
            self._alone(self._verify_clean)
        return self.seen

    def _round(self):
        dynamo, pick, draw = self.dynamo, self.pick, self.scheduler.random.random
        dynamo.latency, dynamo.stalls = pick([0.02, 0.1, 0.5]), pick([0, 0.02, 0.08])
        dynamo.fault_rate, dynamo.faults_left = pick([0, 0.05, 0.2]), 25
        dynamo.capacity = CAPACITY / self.scale
        span = pick([1, 5, 20])
        actors = [(self._write, 1)] * pick([2, 2, 3, 3, 4, 4, 6, 6, 10, 20]) + [
            (self._apply, 0.1 if self.promises.catalog.revision else 1),
            (self._apply, 0.1),
            (self._redefine, 0.15),
            (self._redefine, 0.05),
            (self._read, 0.3),
            (self._read, 0.1),
            (self._read_own_write, 0.12),
            (self._verify_live, 0.15),
            (self._refresh_all, 0.12),
            (self._tamper, 0.12),
            (self._expire, 1),
            (self._throttle, 0.05),
            (self._restart_stream, 0.03),
        ]
        for actor, share in actors:
            if self.chance(share):
                self.scheduler.spawn(actor.__name__[1:], self._fallible(actor), draw() * span)
        self.scheduler.run()
        dynamo.calm()
        self._settle()

    def _fallible(self, actor):
        """Under faults a command may stop with an error of ours, or be killed. Any other error is a crash."""

        def run():
            with suppress(SortviewError, Killed):
                actor()

        return run

    def _alone(self, actor):
        self.scheduler.spawn(actor.__name__[1:], actor)
        self.scheduler.run()

    def _settle(self):
        self.scheduler.run()
        self._alone(self._finish)

    def _finish(self):
        """Do only what an operator is told to: without an alarm there is no repair to hide a fault."""
        store, catalog = self._store(), self.promises.catalog
        release = self._release(Followed(SOURCE, ("PK", "SK"), self.source.stream))
        if any(step.action != "keep" for step in lifecycle.register(catalog, release, 0)[1]) or any(
            each.state == "building" or (each.state == "retired" and self.chance(0.5))
            for each in catalog.generations
        ):
            self._apply()
        generations, kinds = self.promises.catalog.active, set()

        def mend(subjects):
            kinds.update(fault.kind for subject in subjects for fault in subject.faults)
            repair.repair(store, subjects)

        if self.tampered or (self.failure_keys and self.chance(0.5)):
            self.seen["full repair"] += 1
            verify.verify_all(store, generations, mend, Pace(0), SETTLE)
        elif self.failure_keys:
            self.seen["keyed repair"] += 1
            verify.verify_keys(store, generations, self.failure_keys, mend, Pace(0), SETTLE)
        if "miscounted" in kinds:
            if not self.tampered:
                raise Broken("late is not wrong", "a tally that nobody touched was called wrong")
            self.seen["rebuild for a tally"] += 1
            self._apply(rebuild=True)
        self.tampered, self.failure_keys = False, []
        self.promises.settle()
        view, listings = self.pick(list(self.promises.check_drained(self.wanted).items()))
        question = Question(self.scheduler, self.seen, view, listings)
        question.ask(sortview.open(PROJECTIONS, view.name, client=self.dynamo))

    def _store(self):
        store = DynamoStore(PROJECTIONS, self.dynamo)
        store.workers = self.workers
        return store

    def _pace(self):
        return Pace(self.pick([0, 0, 8]))  # Eight items a second is two a page.

    def _choose_views(self):
        views = {view.name: view for view in (self.pick(self.views) for _ in range(1 + self.chance(0.15)))}
        return list(views.values())

    def _release(self, source, rebuild=False):
        definitions = {view.name: definition_of(view) for view in self.wanted}
        return lifecycle.Release(definitions, source, prune=True, rebuild=rebuild, accept=definitions)

    def _write(self):
        self.source.write()

    def _apply(self, rebuild=False):
        store = self._store()
        release = self._release(describe_source(store.beside(SOURCE)).source, rebuild)
        if self.chance(0.1):
            apply.run(store, release, self._pace())
        else:  # The rehearsal is slow, and writes nothing.
            apply.register(store, release)
            apply.build(store, self._pace())
            apply.publish(store, release)
        sweep.sweep(store, Pace(0))

    def _redefine(self):
        self.seen["redefinition"] += 1
        name = self.wanted[0].name
        variant = self.pick([view for view in self.views if view.name == name])
        self.wanted = self.pick([self._choose_views(), [variant], self.wanted[:1]])
        self._apply(rebuild=self.chance(0.5))
        if self.chance(0.3):
            self.scheduler.sleep(1100)  # Long enough to sweep, perhaps under a slow reader.
            self._apply()
            self._apply(rebuild=self.chance(0.5))

    def _restart_stream(self):
        self.seen["new stream"] += 1
        self.source.switch_stream(False)
        self.scheduler.sleep(self.scheduler.random.random())
        self.source.switch_stream(True)
        self._apply()

    def _read(self):
        view = self.pick(self.wanted)
        partitions = [*view.listings(self.source.items), *TEAMS[:1]]
        self._read_through(view.name, self.pick(partitions), self.pick([0, 1, 6, 1300]))

    def _read_through(self, name, partition, pause):
        """A whole listing, by cursors or by one iterator, with a pause after each part."""
        listing, reverse = sortview.open(PROJECTIONS, name, client=self.dynamo), self.chance(0.3)
        self.scheduler.sleep(self.pick([0, pause]))
        if self.chance(0.5):
            calls, rows = [[]], listing.iterate(partition, reverse=reverse)
            self.scheduler.sleep(pause)
            calls[0] += rows
        else:
            limit = self.pick([1, 2, None])
            page = listing.query(partition, reverse=reverse, limit=limit)
            calls = [page.items]
            while page.cursor:
                self.scheduler.sleep(pause)
                page = listing.query(partition, reverse=reverse, limit=limit, cursor=page.cursor)
                calls.append(page.items)
        self.promises.check_read(self.scheduler.process.queried, calls, reverse)

    def _read_own_write(self):
        """With `fresh` at once, or without after `wait_for`, a key shows as it was written or later."""
        view, source = self.pick(self.wanted), self.source
        source.write()
        if not source.history:
            return
        key, waits = self.pick(list(source.history)), self.chance(0.5) and not view.identity
        listing = sortview.open(PROJECTIONS, view.name, client=self.dynamo)
        given, first = dict(zip(("PK", "SK"), key, strict=True)), len(source.history[key]) - 1
        versions = source.history[key]
        partitions = sorted({name for each in versions for name in each.rows(view)} - {REJECTED}) or TEAMS
        if waits:
            listing.wait_for(given, timeout=10)
        items = listing.query(self.pick(partitions), fresh=[] if waits else [given]).items
        self.promises.check_own_write(self.scheduler.process.queried, key, first, items, waits)
        self.seen["awaited write" if waits else "fresh read"] += 1

    def _verify_live(self):
        store, started, repairs = self._store(), self.scheduler.now, self.chance(0.7)
        settle = self.pick([0, SETTLE])  # With none, a repair races the stream over what is merely late.

        def report(subjects):
            for subject in subjects:
                self.promises.check_report(subject, started, settle)
            if repairs:
                self.seen["live repair"] += bool(subjects)
                repair.repair(store, subjects)

        if ready := [generation for generation in store.catalog().active if generation.state == "ready"]:
            verify.verify_all(store, ready, report, self._pace(), settle)

    def _verify_clean(self):
        def report(subjects):
            faults = [fault for subject in subjects for fault in subject.faults]
            if any(fault.kind not in ("rejected", "doubled") for fault in faults):
                raise Broken("verify is clean", faults)

        verify.verify_all(self._store(), self.promises.catalog.active, report, Pace(0), SETTLE)

    def _discarded(self, versions):
        keys = [wire({"PK": version.key[0], "SK": version.key[1]}) for version in versions]
        self.promises.lost.update(ticket_of(version.key) for version in versions)
        self.failure_keys += keys

        def _refresh():
            records = [read_record(version.record) for version in versions]
            repair.refresh_records(self._store(), records, self._pace(), self.scheduler.now + 60)
            self.seen["refresh"] += 1
            for key in keys:
                self.failure_keys.remove(key)

        if self.chance(0.6):
            self.scheduler.spawn("refresh", self._fallible(_refresh), self.scheduler.random.random() * 5)

    def _refresh_all(self):
        """Old failure files, mended again and again while their keys are being written."""
        store = self._store()
        for _ in range(5):
            keys = [wire({"PK": pk, "SK": sk}) for pk, sk in self.source.history]
            repair.refresh(store, store.catalog().active, keys).check()

    def _throttle(self):
        self.dynamo.throttled_until = self.scheduler.now + self.pick([2, 15])

    def _expire(self):
        table = self.promises.table
        for address in table.addresses():
            expires = table.get(address).get("expires")
            if expires and int(expires["N"]) < EPOCH + self.scheduler.now and self.chance(0.8):
                self.seen["expiry"] += 1
                self.scheduler.note("expires", *address)
                table.set(address, None)

    def _tamper(self):
        """Someone edits the projection table by hand."""
        table, kind = self.promises.table, self.pick(["row", "row", "ledger", "tally"])
        served = {(kind, generation.number) for generation in self.promises.catalog.active}
        if not (addresses := [address for address in table.addresses() if owner(address[0])[:2] in served]):
            return
        item = table.get(address := self.pick(addresses))
        if kind == "row":
            ticket = ticket_of(key_of(plain_row(item)))
            altered = item | {"item": {"M": item["item"]["M"] | {"extra": {"S": "by hand"}}}}
            edits = {"deletes": None, "alters": altered, "restores": item}
        elif kind == "ledger":
            ticket = int(address[0][-1])
            edits = {"damages": item | {"entry": {"S": item["entry"]["S"][:-1]}}}
        else:
            ticket = None
            edits = {"deletes": None, "alters": item | {"n": {"N": "7"}}, "restores": item}
        self.promises.damaged.add((owner(address[0])[1], ticket))
        self.tampered = True
        self.seen[f"tampered {kind}"] += 1
        self.scheduler.note(how := self.pick(list(edits)), *address)
        if how == "restores":
            self.scheduler.sleep(self.pick([1, 10]))
        table.set(address, edits[how])


class _Silent:
    def __getattr__(self, name):
        return lambda *given, **named: None


_RATES = [(pacing, name) for name in ("FIRST_RATE", "LEAST_RATE", "GAIN", "FORGOTTEN_RATE")]


@contextmanager
def simulator():
    """Yields a function that runs the schedule of a seed, and returns a count of what happened in it."""
    running = None
    rates = {
        (module, name): getattr(module, name) for module, name in [*_RATES, (packing, "TRANSACTION_UNITS")]
    }
    sizes = {
        (module, name): getattr(module, name)
        for module, name in [(steps, "MAX_ACTIONS"), (packing, "MIN_ACTIONS")]
    }

    def run(seed, trace=None):
        nonlocal running
        running = Schedule(seed, trace)
        for constant, rate in rates.items():
            setattr(*constant, rate / running.scale)
        for constant, size in sizes.items():
            setattr(*constant, min(size, running.max_actions))
        try:
            return running.run()
        except Broken:
            raise
        except Exception as error:
            raise Broken("no crash", repr(error)) from error

    with virtual(lambda: running.scheduler), ExitStack() as stack:
        for constant, real in (rates | sizes).items():
            stack.callback(setattr, *constant, real)
        edges = {"logger": _Silent(), "publish": _Silent().publish}
        edges["projection_store"] = lambda: running.scheduler.process.store
        stack.enter_context(mock.patch.multiple(runtime, **edges))
        stack.enter_context(mock.patch.object(sieve, "BUCKETS", 8))  # So few that entities share them.
        stack.enter_context(mock.patch.object(clock, "read_date", lru_cache(4096)(clock.read_date)))
        gc.freeze()  # Or each full collection walks all that is imported.
        stack.callback(gc.unfreeze)
        yield run
