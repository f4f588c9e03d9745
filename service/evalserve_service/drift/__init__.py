"""Whether the columns of a table have moved from those of a reference. It needs no labels."""
