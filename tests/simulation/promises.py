"""What users are promised, checked against the stored rows and the source's history, never the ledger."""

from collections import Counter
from functools import cache, lru_cache
from itertools import groupby

from sortview.definitions.loading import parse_definitions
from sortview.stored.catalog import Catalog
from tests.simulation.dynamo import PROJECTIONS
from tests.simulation.oracle import LONG_AGO, RANKED_STAGES, REJECTED, VIEWS, key_of, stage_of, ticket_of
from tests.simulation.scheduler import Broken

DAMAGED = "!!damaged"

_NEXT_STATES = {"building": ("building", "ready", "retired"), "ready": ("ready", "retired")}


@cache
def definition_of(view):
    return parse_definitions(f"[{view.name}]\n{view.toml}")[view.name]


@cache
def _view_of(text):
    return next(view for view in VIEWS if definition_of(view).to_text() == text)


@lru_cache(maxsize=4096)
def owner(pk):
    """An item's kind, its generation's number, and its listing or entity. Shards are not told apart."""
    if not pk.startswith(("row#", "tally#", "ledger#")):
        return None, None, None
    kind, _, number, name = pk.split("#", 3)
    return kind, int(number), name.removesuffix("!!0").removesuffix("!!1")


def plain_row(stored):
    item = stored["item"]["M"]
    item = item["key"]["M"] if "reason" in item else item
    return {
        name: value["S"] if "S" in value else int(value["N"]) if "N" in value else value["BOOL"]
        for name, value in item.items()
    }


def _ordinal(sk):
    return int(sk[-2:], 16) if sk[-4:-2] == " +" else 0


class Promises:
    def __init__(self, scheduler, dynamo, source):
        self.scheduler = scheduler
        self.seen = dynamo.seen
        self.table = dynamo.tables[PROJECTIONS]
        self.source = source
        self.catalog = Catalog()
        self.views = {}  # By generation number, of every generation there has been.
        self.damaged = (
            set()
        )  # The (generation number, ticket) that were tampered with. A tally has no ticket.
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

    def _is_damaged(self, number):
        return any(each == number for each, _ in self.damaged)

    def _after_commit(self, changes, transaction):
        seats, counted = {}, {}
        for (pk, sk), old, new in changes:
            kind, number, partition = owner(pk)
            if pk == "catalog":
                self._check_catalog(Catalog.from_item(new))
            elif kind in ("row", "tally") and partition != DAMAGED:
                view = self.views[number]
                if transaction and view.bands is not None and partition != REJECTED:
                    counted[pk.removeprefix(kind)] = None
                if kind == "row" and (new or old):
                    key = key_of(plain_row(new or old))
                    seats[pk, view.entity(key), _ordinal(sk)] = key
        for seat, key in seats.items():
            self._check_seat(seat, key)
        for name in counted:
            self._check_tally(name)

    def _check_catalog(self, catalog):
        before = {generation.number: generation for generation in self.catalog.generations}
        for generation in catalog.generations:
            if old := before.pop(generation.number, None):
                if generation.state not in _NEXT_STATES.get(old.state, ("retired",)):
                    raise Broken("generations", f"{old.number} went from {old.state} to {generation.state}")
            elif generation.number in self.views:
                raise Broken("generations", f"{generation.number} is used again")
            self.views[generation.number] = _view_of(generation.text)
        if dropped := [number for number, old in before.items() if old.state != "retired"]:
            raise Broken("generations", f"{dropped} vanished without being retired")
        self.seen["sweep"] += bool(before)
        self.catalog = catalog

    def _check_seat(self, seat, key):
        """One of an entity's rows in one partition. Under rule 10 each may move in a step of its own."""
        pk, entity, ordinal = seat
        _, number, partition = owner(pk)
        view = self.views[number]
        if (number, ticket_of(key)) in self.damaged:
            return
        stored = (item for sk, item in self.table.partitions.get(pk, {}).items() if _ordinal(sk) == ordinal)
        rows = [row for row in map(plain_row, stored) if view.entity(key_of(row)) == entity]
        if len(rows) > 1:
            raise Broken("never twice", f"{pk} holds {rows}")
        if not rows and all(each.number != number for each in self.catalog.active):
            return  # It may be the sweep. A reader that misses the row fails its own check.
        self.seen["second row"] += ordinal > 0
        if not rows and view.successors:
            self._check_successor(number, key)

        def calls_for_it(version):
            return version.rows(view).get(partition, [])[ordinal : ordinal + 1] == rows

        history = self.source.history[key_of(rows[0]) if rows else key]
        if len(self._keys(view, entity)) > 1:
            if rows and not any(map(calls_for_it, history)):
                raise Broken("no invented row", f"{pk} holds {rows}")
            return
        # The key stays put. What the stream alone wrote is a record of its batch; nothing goes back past it.
        process, floor = self.scheduler.process, self._floors.get(seat, 0)
        streamed = process.batch and not process.read_source
        for version in (each for each in process.batch if each.key == key) if streamed else history:
            if version.index >= floor and calls_for_it(version):
                if streamed:
                    self._floors[seat] = version.index
                return
        raise Broken("never back" if rows else "never absent", f"{pk} holds {rows} for {key}, after v{floor}")

    def _check_successor(self, number, key):
        """Rule 17: the last row may not go if another ranked key was there for the writer to find."""
        ticket, started = ticket_of(key), self.scheduler.process.started
        for pk, items in self.table.partitions.items():
            if owner(pk)[:2] == ("row", number) and any(
                ticket_of(key_of(plain_row(item))) == ticket for item in items.values()
            ):
                return
        for other in self._keys(self.views[number], ticket):
            if other[0] == key[0] and other != key and stage_of(other) in RANKED_STAGES:
                history = self.source.history[other]
                since = sum(version.written < started for version in history) - 1
                if all(version.item for version in history[since:]):
                    raise Broken("never absent", f"{key} left generation {number}, though {other} was there")

    def _check_tally(self, name):
        """Bands sort as their rows do, so the two are compared in order, and no band's name is decoded."""
        number = owner("row" + name)[1]
        if self._is_damaged(number):
            return
        view, partitions = self.views[number], self.table.partitions
        rows = [plain_row(item) for _, item in sorted(partitions.get("row" + name, {}).items())]
        bands = [list(band) for _, band in groupby(rows, view.band)]
        expected = [(len(band), sum(row.get(view.sum, 0) for row in band)) for band in bands]
        totals = {}
        for sk, stripe in partitions.get("tally" + name, {}).items():
            count, amount = (int(stripe[each]["N"]) if each in stripe else 0 for each in ("n", "s0"))
            before = totals.get(sk[:-2], (0, 0))
            totals[sk[:-2]] = (before[0] + count, before[1] + amount)
            self.seen["second stripe"] += sk[-2:] != "00"
        if [total for _, total in sorted(totals.items()) if any(total)] != expected:
            raise Broken("tallies equal rows", f"tally{name} has {totals}, and the rows are {rows}")

    def _keys(self, view, entity):
        return [key for key in self.source.history if view.entity(key) == entity]

    def check_read(self, pk, calls, reverse):
        """`calls` has the rows of each call of a read that reached the end of its listing."""
        _, number, partition = owner(pk)
        view = self.views[number]
        for rows in calls:
            for entity, count in Counter(view.entity(key_of(row)) for row in rows).items():
                versions = (each for key in self._keys(view, entity) for each in self.source.history[key])
                if count > 1 and all(len(each.rows(view).get(partition, ())) < count for each in versions):
                    raise Broken("never twice", f"a read of {pk} gave {rows}")
        rows = [row for each in calls for row in each]
        if (order := list(map(view.order, rows))) != sorted(order, reverse=reverse):
            raise Broken("in order", f"a read of {pk} gave {rows}")
        self.seen["read"] += 1
        for entity, own in view.listings(self.source.items).get(partition, {}).items():
            if all(rows.count(row) >= own.count(row) or row.get(view.expires) == LONG_AGO for row in own):
                continue
            if (number, ticket_of(key_of(own[0]))) not in self.damaged and all(
                self._unchanged(view, key, partition) for key in self._keys(view, entity)
            ):
                raise Broken("never short", f"a read of {pk} lacks one of {own}")

    def check_own_write(self, pk, key, first, items, awaited):
        """`first` is the version that the reader knew of.

        After a wait, a key with other writes in flight may be missed as it moves, or go back after a repair.
        """
        _, number, partition = owner(pk)
        view, shown = self.views[number], [row for row in items if key_of(row) == key]
        versions = self.source.history[key]
        if (number, ticket_of(key)) in self.damaged:
            return
        if awaited and len(versions) > min(first, self._settled.get(key, 0) + 1) + 1:
            return
        states = [each.rows(view).get(partition, []) for each in versions[first:]]
        visible = [[row for row in rows if row.get(view.expires) != LONG_AGO] for rows in states]
        if not any(
            len(rows) == len(shown) and all(rows.count(row) == shown.count(row) for row in rows)
            for rows in visible
        ):
            raise Broken("own write", f"a read of {pk} gave {shown} for {key}, which was at v{first}")

    def _unchanged(self, view, key, partition):
        """Whether a key has made the same claim on a partition ever since the listings were last settled."""
        versions = self.source.history[key][self._settled.get(key, 0) :]
        claims = [version.rows(view).get(partition) for version in versions]
        return all(claim == claims[0] for claim in claims)

    def check_report(self, subject, started, settle):
        """Late is not wrong: a fault needs damage, a lost record, or a lag as long as the settling time."""
        if not (faults := [each for each in subject.faults if each.kind not in ("rejected", "doubled")]):
            return
        generation = subject.generation
        if subject.keys and (generation.followed.stream != self.source.stream):
            return
        if all(each.number != generation.number for each in self.catalog.active):
            return
        if not subject.keys:  # A tally, or a stray row whose source key is unknown.
            if self._is_damaged(generation.number):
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
        """Every stored row and tally against the oracle. Returns each view's listings."""
        served = {generation.number: self.views[generation.number] for generation in self.catalog.active}
        if Counter(served.values()) != Counter(wanted):
            raise Broken("equals the source", f"{wanted} were applied, but there are {self.catalog.active}")
        listings = {view: view.listings(self.source.items) for view in served.values()}
        expected = {
            (number, partition, entity): list(enumerate(rows))
            for number, view in served.items()
            for partition, entities in listings[view].items()
            for entity, rows in entities.items()
        }
        known, stored, counted = {generation.number for generation in self.catalog.generations}, {}, {}
        for pk, items in self.table.partitions.items():
            kind, number, partition = owner(pk)
            if kind and number not in known:
                raise Broken("swept clean", f"{pk} outlived its generation")
            if kind == "ledger" or not (view := served.get(number)):
                continue
            if view.bands is not None and partition != REJECTED:
                counted[pk.removeprefix(kind)] = None
            for sk in sorted(items, key=_ordinal) if kind == "row" else ():
                row = plain_row(items[sk])
                stored.setdefault((number, partition, view.entity(key_of(row))), []).append(
                    (_ordinal(sk), row)
                )
        for place in expected | stored:
            if stored.get(place) != expected.get(place):
                raise Broken(
                    "equals the source", f"{place} holds {stored.get(place)}, not {expected.get(place)}"
                )
        for name in counted:
            self._check_tally(name)
        self.seen["rejection"] += any(place[1] == REJECTED for place in expected)
        return listings
