"""One workload through key move, GSI and projection, side by side."""
