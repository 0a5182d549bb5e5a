"""Finding and mending differences between source and projection."""
