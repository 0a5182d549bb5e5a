"""A drained listing, asked at random for ranges, merges, counts and ranks. Every answer must be exact."""

from collections import Counter

from sortview import any_of
from tests.simulation.oracle import REJECTED, key_of
from tests.simulation.scheduler import Broken


class Question:
    def __init__(self, scheduler, seen, view, listings):
        self.random, self.chance = scheduler.random, scheduler.chance
        self.seen = seen
        self.view = view
        partitions = self._some(sorted(listings.keys() - {REJECTED}) or ["nobody"])
        self.partition = any_of(*partitions)
        self.arguments = {}
        self.fixed = int(self.chance(0.3))
        self.listed = view.merged(listings, partitions, self.fixed)
        if self.fixed:
            self._match(view.sort[0])
        if self.fixed < len(view.sort) and self.chance(0.4):
            self._bound(view.sort[self.fixed])
        elif not self.fixed and view.sort[0].name == "title" and self.chance(0.5):
            self.arguments["prefix"] = prefix = self.random.choice(["ÉCL", "z" * 899])
            self.listed = [
                each for each in self.listed if each.row["title"][-1] == {"L": "r", "z": "z"}[prefix[-1]]
            ]
        seen["merged read"] += len(partitions) > 1
        scheduler.note("asks", view, partitions, self.arguments)

    def _some(self, values):
        return self.random.sample(values, min(self.random.choice([1, 1, 2, 3]), len(values)))

    def _match(self, field):
        values = self._some(list(dict.fromkeys(each.row.get(field.name) for each in self.listed)) or [None])
        if any(len(str(value)) > 100 for value in values):  # Too long to share an any_of.
            del values[1:]
        self.arguments["match"] = {field.name: any_of(*values)}
        places = [field.place({} if value is None else {field.name: value}) for value in values]
        self.listed = [each for each in self.listed if field.place(each.row) in places]

    def _bound(self, field):
        present = [each for each in self.listed if field.name in each.row]
        if not (values := [value for each in present if field.bounds(value := each.row[field.name])]):
            return
        start, end = sorted(self.random.choices(values, k=2), key=field.order)
        bounds = self.random.choice([{"start": start}, {"end": end}, {"start": start, "end": end}])
        self.arguments |= bounds
        self.listed = [
            each
            for each in present
            if ("start" not in bounds or field.order(each.row[field.name]) >= field.order(start))
            and ("end" not in bounds or field.order(each.row[field.name]) <= field.order(end))
        ]
        self.seen["range read"] += 1

    def ask(self, listing):
        kind = self.random.choice([self._pages, self._pages, self._totals, self._rank])
        reverse = self.chance(0.4)

        def call(method, **more):
            return getattr(listing, method)(self.partition, **self.arguments, **more)

        for what, answer, expected in kind(call, self.listed[:: -1 if reverse else 1], reverse):
            if answer != expected:
                asked = f"{what} of {self.view} {self.partition} {self.arguments}, reverse={reverse}"
                raise Broken("reads equal the source", f"{asked} gave {answer}, not {expected}")

    def _pages(self, call, listed, reverse):
        limit, rows = self.random.randint(1, 3) + len(listed) // 4, [each.row for each in listed]
        pages = [rows[at : at + limit] for at in range(0, len(rows), limit)] or [[]]
        cursor = None
        for number, expected in enumerate(pages, 1):
            page = call("query", reverse=reverse, limit=limit, cursor=cursor)
            yield f"page {number}", (page.items, bool(cursor := page.cursor)), (expected, number < len(pages))
        for expected in reversed(pages[:-1]):
            self.seen["backward read"] += 1
            page = call("query", reverse=reverse, limit=limit, cursor=page.previous)
            yield "a page back", page.items, expected
        yield "the page before the first", page.previous, None

    def _totals(self, call, listed, reverse):
        view, rows = self.view, [each.row for each in self.listed]
        yield "count", call("count"), len(rows)
        if view.sum:
            yield "sum", call("sum", field=view.sum), sum(row.get(view.sum, 0) for row in rows)
        if self.fixed < len(view.sort):
            groups = Counter(map(view.sort[self.fixed].group, rows))
            yield "counts", list(call("counts").items()), list(groups.items())

    def _rank(self, call, listed, reverse):
        offset = self.random.randint(0, len(listed))
        rows = [each.row for each in listed[offset : offset + 2]]
        yield f"offset {offset}", call("query", reverse=reverse, offset=offset, limit=2).items, rows
        if rows:
            place = [each.entity for each in listed].index(self.view.entity(key_of(rows[0])))
            yield f"position of {key_of(rows[0])}", call("position", reverse=reverse, key=rows[0]), place
            near = [each.row for each in listed[max(place - 1, 0) : place + 2]]
            yield (
                f"around {key_of(rows[0])}",
                call("around", reverse=reverse, key=rows[0], count=1).items,
                near,
            )
