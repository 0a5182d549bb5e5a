"""On demand, us-east-1, Standard class, as of November 2026."""

DOLLARS_PER_WRITE_UNIT = 0.625 / 1e6
DOLLARS_PER_READ_UNIT = 0.125 / 1e6
