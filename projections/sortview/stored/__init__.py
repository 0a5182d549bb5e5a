"""How a projection is kept in its table. Pure."""
