"""Telling when the rows show a write, or anything later, while the item may keep changing."""

from collections.abc import Mapping

from sortview.errors import RejectedError
from sortview.reading.storage import Storage
from sortview.stored.catalog import Generation
from sortview.stored.keys import key_id
from sortview.stored.ledger import Entry, EntryName, sound_entry
from sortview.stored.rows import Address, Rejected, Seat, Stamp, shown, stamps, stored_digest
from sortview.values import Item, spell_key


class Watch:
    """Make it after the write. Whatever the source holds from then on is that write, or later."""

    def __init__(self, storage: Storage, generation: Generation, key: Item) -> None:
        self.generation = generation
        self._storage = storage
        self._key = key
        self._states: list[Mapping[Seat, Stamp]] = []
        self._rows_seen: set[Address] = set()
        self._began: float | None = None

    def caught_up(self) -> bool:
        """Look once."""
        generation, own = self.generation, key_id(self._key)
        source, projection = generation.followed, generation.projection
        if (entity := projection.entity(self._key, own)) is None:
            return True
        entry = self._entry(entity)
        keys = {name: slot.key for name, slot in entry.live.items()} | {own: self._key}
        images = self._storage.source_items(source, keys.values())
        self._began = self._began or self._storage.now()
        placements = {name: projection.place(entity, key, images.get(name)) for name, key in keys.items()}
        mine = placements[own]
        if reason := entry.rejected if entry.sealed else isinstance(mine, Rejected) and mine.reason:
            raise RejectedError(f"{spell_key(self._key)} will not be listed in {generation.name!r}: {reason}")
        if (
            state := stamps(shown((keys[name], each) for name, each in placements.items()))
        ) not in self._states:
            self._states.append(state)
        # A state that came and went between two looks is known by its record's time, unless a key that
        # the entity has left still holds its place.
        slot = entry.slot(own)
        later = slot and (slot.written or 0) > self._began and entry.live.keys() - {own} <= images.keys()
        self._rows_seen |= {Address(seat.partition, stamp.sk) for seat, stamp in entry.rows.items()}
        if entry.unfinished or not (later or entry.rows in self._states):
            return False
        return self._rows_agree(entry) or self._entry(entity).rev != entry.rev  # Then they have moved on.

    def _entry(self, entity: str) -> Entry:
        return sound_entry(self._storage.items, EntryName(self.generation, entity))

    def _rows_agree(self, entry: Entry) -> bool:
        """While a transaction commits, a reader can see its entry before its rows."""
        stored = self._storage.items(self.generation.row_key(*row) for row in sorted(self._rows_seen))
        found = {(row["pk"]["S"], row["sk"]["S"]): stored_digest(row) for row in stored}
        row_pk = self.generation.row_pk
        return found == {
            (row_pk(seat.partition), stamp.sk): stamp.digest for seat, stamp in entry.rows.items()
        }
