"""The model catalogue, and the estimators that scikit-learn lacks."""
