"""Several labels for each row."""
