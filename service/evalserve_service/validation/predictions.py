"""The out-of-fold predictions, as they are stored and downloaded."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from evalserve_service.tables.labels import as_label_text
from evalserve_service.validation.data import Data
from evalserve_service.validation.outcomes import FoldOutcome
from evalserve_service.validation.summary import joined


def out_of_fold(data: Data, models: Mapping[str, Sequence[FoldOutcome]]) -> pl.DataFrame:
    """`row` counts the rows of the dataset from 0, those that `where` or `on_missing` left out included."""
    return pl.concat(_of_model(data, name, folds) for name, folds in models.items())


def _of_model(data: Data, name: str, folds: Sequence[FoldOutcome]) -> pl.DataFrame:
    said, sizes = joined([fold.test for fold in folds if fold.test]), [fold.n_test for fold in folds]
    classes, scores = data.plan.target.classes, said.output.scores

    def spelled(values: Any) -> Any:
        return pl.Series(classes).gather(values) if classes else values

    columns = {
        "row": data.table["row"].gather(said.rows),
        "repeat": np.repeat([fold.repeat for fold in folds], sizes),
        "fold": np.repeat([fold.fold for fold in folds], sizes),
        "model": pl.repeat(name, len(said.rows), eager=True),
        "label": spelled(data.truth.values[said.rows]),
        "prediction": spelled(said.output.predictions),
    }
    if scores is not None and scores.ndim == 1:
        columns["score"] = scores
    elif scores is not None:
        columns |= {f"score_{label}": column for label, column in zip(classes, scores.T, strict=True)}
    if "weight" in data.table:
        columns["weight"] = data.table["weight"].gather(said.rows)
    if "group" in data.table:
        columns["group"] = as_label_text(data.table["group"]).gather(said.rows)
    return pl.DataFrame(columns)
