"""The tables, for those who write the projection."""
