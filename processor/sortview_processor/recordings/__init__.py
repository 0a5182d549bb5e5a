"""Files of events and items, and running them through the engine."""
