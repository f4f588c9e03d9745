"""What rows, or folds, show about a model: the intervals and tests that the questions are answered from."""
