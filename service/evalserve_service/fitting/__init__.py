"""Splits, fits, searches, sweeps and diagnostics."""
