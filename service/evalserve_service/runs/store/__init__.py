"""Runs and datasets in the database. It owns the transactions, and neither parses files nor computes results."""
