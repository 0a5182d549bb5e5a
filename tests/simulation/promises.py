"""What users are promised, checked against the stored rows and the source's history, never the ledger."""

from functools import cache

from sortview.definitions.model import parse_definitions
from sortview.stored.catalog import Catalog, owner
from tests.simulation.dynamo import PROJECTIONS
from tests.simulation.oracle import REJECTED, VIEWS, key_of, ticket_of
from tests.simulation.scheduler import Broken

_NEXT_STATES = {"building": ("building", "ready", "retired"), "ready": ("ready", "retired")}


@cache
def definition_of(view):
    return parse_definitions(f"[{view.name}]\n{view.toml}")[view.name]


@cache
def _view_of(text):
    return next(view for view in VIEWS if definition_of(view).to_text() == text)


def plain_row(stored):
    item = stored["item"]["M"]
    item = item["key"]["M"] if "reason" in item else item
    return {name: int(value["N"]) if "N" in value else value["S"] for name, value in item.items()}


class Promises:
    def __init__(self, scheduler, dynamo, source):
        self.scheduler = scheduler
        self.seen = dynamo.seen
        self.table = dynamo.tables[PROJECTIONS]
        self.source = source
        self.catalog = Catalog()
        self.views = {}  # By generation number, of every generation there has been.
        self.damaged = set()  # The (generation number, ticket) that were tampered with.
        self.lost = set()  # Tickets with a record that Lambda gave up on.
        self._floors = {}
        self._settled = {}
        dynamo.on_commit = self._after_commit

    def settle(self):
        """Everything written so far is listed, so from now on a reader must find it."""
        self._settled = {key: len(history) - 1 for key, history in self.source.history.items()}
        self.lost.clear()
        active = {generation.number for generation in self.catalog.active}
        self.damaged = {each for each in self.damaged if each[0] not in active}

    def _after_commit(self, changes):
        touched = {}
        for (pk, _), old, new in changes:
            kind, number, _ = owner(pk)
            if pk == "catalog":
                self._check_catalog(Catalog.from_item(new))
            elif kind == "row" and (new or old):
                key = key_of(plain_row(new or old))
                touched[pk, self.views[number].entity(key)] = key
        for (pk, entity), key in touched.items():
            self._check_entity(pk, entity, key)

    def _check_catalog(self, catalog):
        before = {generation.number: generation for generation in self.catalog.generations}
        for generation in catalog.generations:
            if old := before.pop(generation.number, None):
                if generation.state not in _NEXT_STATES.get(old.state, ("retired",)):
                    raise Broken("generations", f"{old.number} went from {old.state} to {generation.state}")
            elif generation.number in self.views:
                raise Broken("generations", f"{generation.number} is used again")
            self.views[generation.number] = _view_of(generation.definition)
        if dropped := [number for number, old in before.items() if old.state != "retired"]:
            raise Broken("generations", f"{dropped} vanished without being retired")
        self.seen["sweep"] += bool(before)
        self.catalog = catalog

    def _check_entity(self, pk, entity, key):
        _, number, partition = owner(pk)
        view = self.views[number]
        if (number, ticket_of(key)) in self.damaged:
            return
        stored = map(plain_row, self.table.partitions.get(pk, {}).values())
        rows = [row for row in stored if view.entity(key_of(row)) == entity]
        if len(rows) > 1:
            raise Broken("never twice", f"{pk} holds {rows}")
        if not rows and all(each.number != number for each in self.catalog.active):
            return  # It may be the sweep. A reader that misses the row fails its own check.
        row = rows[0] if rows else None
        history = self.source.history[key_of(row) if row else key]
        if len(self._keys(view, entity)) > 1:
            if row and not any(view.rows(version.item).get(partition) == row for version in history):
                raise Broken("no invented row", f"{pk} holds {row}")
            return
        # The key stays put. What the stream alone wrote is a record of its batch; nothing goes back past it.
        process, floor = self.scheduler.process, self._floors.get((pk, entity), 0)
        streamed = process.batch and not process.read_source
        for version in (each for each in process.batch if each.key == key) if streamed else history:
            if version.index >= floor and view.rows(version.item).get(partition) == row:
                if streamed:
                    self._floors[pk, entity] = version.index
                return
        raise Broken("never back" if row else "never absent", f"{pk} holds {row} for {key}, after v{floor}")

    def _keys(self, view, entity):
        return [key for key in self.source.history if view.entity(key) == entity]

    def check_read(self, pk, calls, reverse):
        """`calls` has the rows of each call of a read that reached the end of its listing."""
        _, number, partition = owner(pk)
        view = self.views[number]
        for rows in calls:
            if len({view.entity(key_of(row)) for row in rows}) < len(rows):
                raise Broken("never twice", f"a read of {pk} gave {rows}")
        rows = [row for each in calls for row in each]
        if (order := list(map(view.order, rows))) != sorted(order, reverse=reverse):
            raise Broken("in order", f"a read of {pk} gave {rows}")
        self.seen["read"] += 1
        for entity, row in view.listings(self.source.items).get(partition, {}).items():
            if row in rows or (number, ticket_of(key_of(row))) in self.damaged:
                continue
            if all(self._unchanged(view, key, partition) for key in self._keys(view, entity)):
                raise Broken("never short", f"a read of {pk} lacks {row}")

    def _unchanged(self, view, key, partition):
        """Whether a key has made the same claim on a partition ever since the listings were last settled."""
        since = [view.rows(version.item) for version in self.source.history[key][self._settled.get(key, 0) :]]
        return all(
            (bool(rows), rows.get(partition)) == (bool(since[0]), since[0].get(partition)) for rows in since
        )

    def check_report(self, subject, started, settle):
        """Late is not wrong: a fault needs damage, a lost record, or a lag as long as the settling time."""
        if not (faults := [fault for fault in subject.faults if fault.mendable]):
            return
        generation = subject.generation
        if generation.stream != self.source.stream or generation not in self.catalog.active:
            return
        if not subject.keys:  # A stray row, whose source key is unknown.
            if any(number == generation.number for number, _ in self.damaged):
                return
            raise Broken("late is not wrong", f"{subject.entity}: {faults}")
        ticket = ticket_of(self.source.table.address(next(iter(subject.keys.values()))))
        if ticket in self.lost or (generation.number, ticket) in self.damaged:
            return
        late = [
            version
            for key, history in self.source.history.items()
            for version in history
            if ticket_of(key) == ticket and version.record and version.acknowledged >= started
        ]
        first = max(min((version.written for version in late), default=started), started)
        last = min(max((version.acknowledged for version in late), default=started), self.scheduler.now)
        if last - first < settle - 1e-6:
            raise Broken("late is not wrong", f"{subject.entity}: {faults}")

    def check_drained(self, wanted):
        """Every stored row against the oracle. Returns the partitions of each listing."""
        if sorted(self.views[each.number] for each in self.catalog.active) != sorted(wanted):
            raise Broken("equals the source", f"{wanted} were applied, but there are {self.catalog.active}")
        expected = {}
        for generation in self.catalog.active:
            for partition, rows in self.views[generation.number].listings(self.source.items).items():
                expected[generation.number, partition] = sorted(rows.values(), key=key_of)
        states = {generation.number: generation.state for generation in self.catalog.generations}
        stored = {}
        for pk, items in self.table.partitions.items():
            kind, number, partition = owner(pk)
            if kind and number not in states:
                raise Broken("swept clean", f"{pk} outlived its generation")
            if kind == "row" and states[number] != "retired":
                stored[number, partition] = sorted(map(plain_row, items.values()), key=key_of)
        for place in sorted(expected.keys() | stored.keys()):
            if stored.get(place) != expected.get(place):
                raise Broken(
                    "equals the source", f"{place} holds {stored.get(place)}, not {expected.get(place)}"
                )
        self.seen["rejection"] += any(partition == REJECTED for _, partition in expected)
        return [
            (self.views[number].name, partition) for number, partition in expected if partition != REJECTED
        ]
