"""Writes as the actions of one TransactWriteItems, and what its cancellation says about each."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from sortview.stored import ledger
from sortview.stored.tally import Total, stripe_sk
from sortview_processor.engine.commit import Cancelled
from sortview_processor.engine.steps import Write
from sortview_processor.engine.stripes import Tally

if TYPE_CHECKING:
    from types_boto3_dynamodb.type_defs import PutTypeDef, TransactWriteItemTypeDef

_THROTTLES = ("ThrottlingError", "ProvisionedThroughputExceeded")


class _Owner(NamedTuple):
    """Whose action one is."""

    writes: list[int]
    listing: str | None = None  # None for a ledger entry.


class Transaction:
    def __init__(self, table: str, writes: Sequence[Write]) -> None:
        self._table = table
        self._writes = writes
        totals: dict[Tally, Total] = {}
        self._sharers: dict[Tally, _Owner] = {}
        for index, write in enumerate(writes):
            for band, change in write.tallies.items():
                generation = write.job.generation
                tally = (generation.tally_pk(band.partition), band.sk)
                totals[tally] = totals[tally] + change if tally in totals else change
                owner = self._sharers.setdefault(tally, _Owner([], generation.row_pk(band.partition)))
                owner.writes.append(index)
        self.tallies = {tally: change for tally, change in totals.items() if change}
        """Rule 13: one ADD for all the entities."""

    def actions(self, stripes: Mapping[Tally, int]) -> list[TransactWriteItemTypeDef]:
        table, actions = self._table, list["TransactWriteItemTypeDef"]()
        for write in self._writes:
            generation = write.job.generation
            actions.append({"Put": self._entry(write)})
            for move in write.moves:
                pk = {"S": generation.row_pk(move.seat.partition)}
                if move.delete:
                    actions.append(
                        {"Delete": {"TableName": table, "Key": {"pk": pk, "sk": {"S": move.delete.sk}}}}
                    )
                if row := move.put:
                    actions.append(
                        {
                            "Put": {
                                "TableName": table,
                                "Item": {"pk": pk, "sk": {"S": row.stamp.sk}, "item": {"M": row.item}},
                            }
                        }
                    )
        for (tally_pk, band), change in self.tallies.items():
            amounts = change.to_attributes()
            actions.append(
                {
                    "Update": {
                        "TableName": table,
                        "Key": {"pk": {"S": tally_pk}, "sk": {"S": stripe_sk(band, stripes[tally_pk, band])}},
                        "UpdateExpression": "ADD " + ", ".join(f"{name} :{name}" for name in amounts),
                        "ExpressionAttributeValues": {f":{name}": value for name, value in amounts.items()},
                    }
                }
            )
        return actions

    def _entry(self, write: Write) -> PutTypeDef:
        item = write.job.generation.ledger_key(write.job.entity) | ledger.to_attributes(write.entry)
        if write.expected is None:
            return {"TableName": self._table, "Item": item, "ConditionExpression": "attribute_not_exists(pk)"}
        return {
            "TableName": self._table,
            "Item": item,
            "ConditionExpression": "rev = :rev",
            "ExpressionAttributeValues": {":rev": {"S": write.expected}},
        }

    def _owners(self) -> list[_Owner]:
        owners = []
        for index, write in enumerate(self._writes):
            owners.append(_Owner([index]))
            for move in write.moves:
                row = _Owner([index], write.job.generation.row_pk(move.seat.partition))
                owners += [row] * ((move.delete is not None) + (move.put is not None))
        return owners + [self._sharers[tally] for tally in self.tallies]

    def cancelled(self, codes: Sequence[str]) -> Cancelled:
        """The reasons are positional, one for each action."""
        result = Cancelled()
        for owner, code in zip(self._owners(), codes, strict=False):
            if code in _THROTTLES:
                result.throttled.update(owner.writes)
                result.hot.update([owner.listing] if owner.listing else [])
            elif code != "None":
                result.conflicts.update(owner.writes)
        return result if result.conflicts or result.throttled else Cancelled(set(range(len(self._writes))))

    def throttled_whole(self) -> Cancelled:
        """The table or the account is short of capacity, not one partition, so no listing is named."""
        return Cancelled(throttled=set(range(len(self._writes))))

    def conflicted_on_a_tally(self, codes: Sequence[str]) -> bool:
        return bool(self.tallies) and "TransactionConflict" in codes[-len(self.tallies) :]
