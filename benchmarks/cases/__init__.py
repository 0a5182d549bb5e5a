"""A case takes the bench and yields rows of its module's COLUMNS. A row may leave out its last cells."""
