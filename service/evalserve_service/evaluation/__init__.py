"""Evaluations: checks a request's predictions, and computes their result."""
