"""The one road: records, changes, planner, commit."""
