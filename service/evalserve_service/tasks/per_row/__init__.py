"""A grade for each row."""
