"""How a projection is kept: records, changes, ledger, plan, commit."""
