"""Evaluations that are too large for memory. They run the same code as the others, in passes over parts."""
