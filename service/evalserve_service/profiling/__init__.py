"""Profiles a dataset: its columns, their correlations, and how well each predicts a target."""
