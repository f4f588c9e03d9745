"""A model's confidence intervals and tests, from rows or folds. Gates and comparisons are answered from them."""
