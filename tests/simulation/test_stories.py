"""Schedules written out by hand, for races that seeds seldom give and for waste, which breaks no promise."""

from functools import partial
from unittest import mock

import pytest

from sortview_processor.builds import apply, lifecycle, sweep
from sortview_processor.drift import inspection, recount, repair, verify
from sortview_processor.engine.records import read_record
from sortview_processor.storage.dynamo import DynamoStore
from sortview_processor.storage.scan import Pace
from sortview_processor.storage.source import describe_source
from sortview_processor.stream.consumer import consume
from tests.simulation.dynamo import CAPACITY, PROJECTIONS, SOURCE, Dynamo
from tests.simulation.mutants import MUTANTS
from tests.simulation.oracle import VIEWS, key_of
from tests.simulation.promises import Promises, definition_of
from tests.simulation.scheduler import Scheduler, virtual
from tests.simulation.source import Source, Style, wire

PLAIN = next(view for view in VIEWS if view.name == "board" and view.bands is None)
COUNTED = next(view for view in VIEWS if view.name == "inbox" and view.bands == 0)
RANKED = next(view for view in VIEWS if view.successors)


class World:
    """Nothing happens in it unasked: a record reaches the handler only through `deliver`."""

    def __init__(self, scheduler, images):
        self.scheduler = scheduler
        self.dynamo = Dynamo(scheduler, 100)
        self.source = Source(scheduler, self.dynamo, Style(0, 0, 0, 0, 0, "", images))
        self.source.on_record = lambda shard: None
        self.source.switch_stream(True)
        self.promises = Promises(scheduler, self.dynamo, self.source)
        self.store = DynamoStore(PROJECTIONS, self.dynamo)

    def apply(self, *views):
        definitions = {view.name: definition_of(view) for view in views}
        followed = describe_source(self.store.beside(SOURCE)).source
        apply.run(self.store, lifecycle.Release(definitions, followed, prune=True), Pace(0))
        self.scheduler.sleep(2)  # A record of the very second of registration is old.

    def put(self, ticket=0, stage=0, **more):
        """Gives the record."""
        item = {"PK": "DESK#0", "SK": f"STAGE#{stage}#TICKET#{ticket}", "team": "red", "status": "open"}
        return self._write(key_of(item), item | {"members": ["m0"]} | more)

    def delete(self, stage=0):
        return self._write(("DESK#0", f"STAGE#{stage}#TICKET#0"), None)

    def _write(self, key, item):
        self.source.put(key, item)
        return self.source.history[key][-1].record

    def deliver(self, *records):
        consume(self.store, list(records)).check()

    def together(self, *batches):
        """A worker for each list of batches, at once. Gives the share of the write units that were wasted."""

        def work(own):
            store = DynamoStore(PROJECTIONS, self.dynamo)
            for batch in own:
                consume(store, batch).check()

        scheduler, units = self.scheduler, self.dynamo.units
        self.dynamo.latency, self.dynamo.on_commit = 0.02, lambda changes, transaction: None
        for task in [
            scheduler.submit(scheduler.new_process("worker"), partial(work, own)) for own in batches
        ]:
            task.result()
        return units["wasted"] / units.total()

    def before(self, method, action):
        """Run `action(request)` before each such call to DynamoDB."""
        real = getattr(self.dynamo, method)
        return mock.patch.object(self.dynamo, method, lambda **request: (action(request), real(**request))[1])


def tell(story, images="NEW_AND_OLD_IMAGES", skew=0):
    scheduler = Scheduler(0)
    scheduler.skews = (skew,)
    with virtual(lambda: scheduler):
        scheduler.spawn("story", lambda: story(World(scheduler, images)))
        scheduler.run()


def test_a_late_record_from_a_slow_registration_revives_nothing():
    def story(world):
        early = []

        def meanwhile(request):
            if not early:  # No generation is stored yet, so a handler would acknowledge both.
                world.scheduler.sleep(3)
                early.extend([world.put(), world.delete()])

        with world.before("put_item", meanwhile):
            world.apply(PLAIN)
        world.deliver(early[0])
        world.promises.check_drained([PLAIN])

    tell(story)


def test_a_late_record_cannot_undo_a_refresh_whatever_the_machines_clock_says():
    def story(world):
        world.apply(PLAIN)
        discarded = [world.put(), world.put(status="solved")]
        repair.refresh_records(world.store, list(map(read_record, discarded)), Pace(0))
        world.deliver(discarded[0])
        world.promises.check_drained([PLAIN])

    for skew in (0, -600, 600):
        tell(story, skew=skew)


def test_a_late_record_cannot_revive_a_key_whose_slot_was_let_go():
    def story(world):
        world.apply(RANKED)
        world.deliver(first := world.put())
        for stage in range(3):
            world.deliver(world.delete(stage), world.put(stage=stage + 1))
        world.deliver(world.delete(3))
        world.deliver(first)
        world.promises.check_drained([RANKED])

    tell(story)


def test_a_swept_generations_number_is_not_given_again():
    def story(world):
        world.apply(PLAIN, COUNTED)
        world.apply(PLAIN)
        world.scheduler.sleep(1100)
        assert sweep.sweep(world.store, Pace(0)) == 1
        world.apply(PLAIN, COUNTED)

    tell(story)


@pytest.mark.parametrize("images", ["NEW_AND_OLD_IMAGES", "KEYS_ONLY"])
def test_a_ranked_move_is_never_absent_however_its_delete_arrives(images):
    def story(world):
        world.apply(RANKED)
        world.deliver(stale := world.put(stage=0))
        world.deliver(world.put(stage=1), world.delete(0))
        world.scheduler.sleep(2)
        world.put(stage=2)
        world.deliver(stale, world.delete(1))
        world.promises.check_drained([RANKED])

    tell(story, images)


def test_verify_finds_a_lost_delete_that_a_greater_key_hides():
    def story(world):
        world.apply(RANKED)
        world.deliver(world.put(stage=0), world.put(stage=1))
        world.delete(0)
        found = []
        verify.verify_all(world.store, world.promises.catalog.active, found.extend, Pace(0), 10)
        assert [fault.kind for subject in found for fault in subject.faults] == ["ghost"]

    tell(story)


@pytest.mark.parametrize("images", ["NEW_AND_OLD_IMAGES", "KEYS_ONLY"])
def test_an_item_that_is_one_write_ahead_at_every_look_is_not_called_wrong(images):
    def story(world):
        world.apply(COUNTED)
        world.deliver(world.put(priority=0))
        records = [world.put(priority=1)]

        def keep_ahead(seconds):
            world.scheduler.sleep(seconds)
            world.deliver(records[-1])
            records.append(world.put(priority=len(records) + 1))

        key = wire({"PK": "DESK#0", "SK": "STAGE#0#TICKET#0"})
        subjects = verify.subjects_for(world.promises.catalog.active, [key])
        with mock.patch.object(inspection, "time", mock.Mock(sleep=keep_ahead)):
            assert inspection.confirm(world.store, subjects, 10) == []
        assert len(records) > 1

    tell(story, images)


def test_a_row_that_arrives_during_a_recount_is_not_called_a_miscount():
    def story(world):
        world.apply(COUNTED)
        waiting = [world.put()]

        def between_tally_and_rows(request):
            if waiting and request["ExpressionAttributeValues"][":pk"]["S"].startswith("row#"):
                world.deliver(waiting.pop())

        with world.before("query", between_tally_and_rows):
            assert not list(recount.miscounted(world.store, [(world.promises.catalog.active[0], "m0")], 10))
        assert not waiting

    tell(story)


def test_workers_that_meet_on_a_tally_soon_stop_cancelling_each_other():
    def story(world):
        world.apply(COUNTED)
        assert (
            world.together(*([[world.put(f"{own}0{n:02}")] for n in range(60)] for own in range(1, 9))) < 0.15
        )

    tell(story)


def test_a_throttled_listing_is_paced_so_that_little_is_wasted():
    def story(world):
        world.apply(PLAIN)
        world.dynamo.capacity = CAPACITY
        assert (
            world.together(
                [[world.put(ticket) for ticket in range(at, at + 500)] for at in range(0, 2500, 500)]
            )
            < 0.15
        )
        assert world.dynamo.seen["hot listing"]

    tell(story)


def test_fan_outs_short_of_capacity_move_the_checkpoint_in_every_invocation():
    def story(world):
        world.apply(COUNTED)
        waiting = [world.put(ticket, members=[f"m{n}" for n in range(300)]) for ticket in range(12)]
        send, free_at = world.dynamo.transact_write_items, 0

        def one_a_second(**request):
            nonlocal free_at
            free_at = max(free_at, world.scheduler.now) + 1
            world.scheduler.sleep(free_at - world.scheduler.now)
            return send(**request)

        world.dynamo.on_commit = lambda changes, transaction: None
        with mock.patch.object(world.dynamo, "transact_write_items", one_a_second):
            for _ in range(2):
                position, _ = consume(world.store, waiting, world.scheduler.now + 30).unfinished
                assert position > 0
                del waiting[:position]

    tell(story)


RARE = {
    "9-dated-before-it-is-stored": test_a_late_record_from_a_slow_registration_revives_nothing,
    "9-refresh-forgotten": test_a_late_record_cannot_undo_a_refresh_whatever_the_machines_clock_says,
    "11-slots-not-compared": test_verify_finds_a_lost_delete_that_a_greater_key_hides,
    "12-number-reused": test_a_swept_generations_number_is_not_given_again,
    "14-stripe-kept": test_workers_that_meet_on_a_tally_soon_stop_cancelling_each_other,
    "15-one-recount": test_a_row_that_arrives_during_a_recount_is_not_called_a_miscount,
    "18-slot-let-go-unnoted": test_a_late_record_cannot_revive_a_key_whose_slot_was_let_go,
    "19-throttle-as-conflict": test_a_throttled_listing_is_paced_so_that_little_is_wasted,
    "19-oldest-not-first": test_fan_outs_short_of_capacity_move_the_checkpoint_in_every_invocation,
    "20-machine-time": test_a_late_record_cannot_undo_a_refresh_whatever_the_machines_clock_says,
}


@pytest.mark.parametrize("name", [name for name, mutant in MUTANTS.items() if mutant.seed is None])
def test_a_rule_that_seeds_seldom_need_has_a_story_that_does(name):
    with MUTANTS[name].applied(), pytest.raises(AssertionError):
        RARE[name]()
