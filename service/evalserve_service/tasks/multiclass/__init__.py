"""The multiclass classification task."""
