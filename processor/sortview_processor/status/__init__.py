"""The health of a projection table, from what AWS already records. The handler writes no heartbeat."""
