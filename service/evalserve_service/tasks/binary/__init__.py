"""The binary classification task."""
