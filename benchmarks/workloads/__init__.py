"""Data made by us, its stream records, and oracles that share no code with the product."""
