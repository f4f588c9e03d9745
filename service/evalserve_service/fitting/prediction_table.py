"""The fits' predictions as a table of the same form as an evaluation's, with `repeat` and `fold`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from evalserve_service.evaluation.work import PredictionTable
from evalserve_service.fitting.data import Data
from evalserve_service.fitting.outcomes import FoldPredictions
from evalserve_service.fitting.plan import ModelPlan
from evalserve_service.schemas.labels import as_label_text
from evalserve_service.tables.table import Table

_OF_ROWS = ("row", "row_id", "label", "weight", "group")


def prediction_table(
    data: Data, models: Sequence[ModelPlan], folds: Mapping[str, Sequence[FoldPredictions]]
) -> PredictionTable:
    """Of those `models` that have `folds`, which are the same for each."""
    layout, first = data.plan.layout([model for model in models if model.name in folds]), next(iter(folds.values()))
    rows, sizes = np.concatenate([fold.rows for fold in first]), [len(fold.rows) for fold in first]
    columns: dict[str, Any] = {
        "repeat": np.repeat([fold.repeat for fold in first], sizes),
        "fold": np.repeat([fold.fold for fold in first], sizes),
        **{
            name: data.table[name].gather(rows)
            for name in (*_OF_ROWS, *layout.slices.values(), *layout.asked.values())
            if name in data.table
        },
    }
    guessers = {model.name for model in models if model.type == data.plan.baseline.type}
    for model in layout.models:
        outputs: list[Any] = [fold.output for fold in folds[model.name]]
        columns[str(model.predictions)] = np.concatenate([output.predictions for output in outputs])
        model.has_unmet_rule = any(output.threshold == np.inf for output in outputs)
        if model.scores:
            scores = np.concatenate([output.scores for output in outputs]).reshape(len(rows), -1)
            if model.name in guessers:
                # Its folds' class shares differ a little, in a way that would rank their rows together backwards.
                scores = scores if (scores == scores[0]).all() else np.broadcast_to(scores.mean(0), scores.shape)
            columns |= dict(zip(model.scores, np.ascontiguousarray(scores.T), strict=True))
    return PredictionTable(layout, Table.of(pl.DataFrame(columns)))


def as_stored(predictions: PredictionTable) -> PredictionTable:
    """With the groups, which may be any column of a dataset, as text."""
    frame = predictions.table.read()
    frame = frame.with_columns(as_label_text(frame["group"])) if "group" in frame else frame
    return PredictionTable(predictions.layout, Table.of(frame))
