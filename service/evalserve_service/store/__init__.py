"""Runs and datasets as callers see them: made, stored, found and deleted. It owns the transactions."""
