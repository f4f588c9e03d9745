"""The datasets that scikit-learn ships, each with the column `target`."""

from functools import cache

import polars as pl

BUILT_IN = ("iris", "wine", "breast_cancer", "digits", "diabetes")


@cache
def load_builtin(dataset_id: str) -> pl.DataFrame:
    from sklearn import datasets  # A second of start-up that most processes can do without.

    bunch = getattr(datasets, f"load_{dataset_id}")()
    target = bunch.target if dataset_id == "diabetes" else bunch.target_names[bunch.target]
    features = pl.DataFrame(bunch.data, schema=[str(name) for name in bunch.feature_names], orient="row")
    return features.with_columns(target=pl.Series(target))
