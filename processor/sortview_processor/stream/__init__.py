"""Following a live stream."""
