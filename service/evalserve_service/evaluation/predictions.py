"""Views of a run's table of predictions, as arrays for the metrics."""

import numpy as np
import polars as pl

from evalserve_service.metrics.inputs import Output, Truth
from evalserve_service.metrics.scope import WHOLE, Scope
from evalserve_service.schemas.predictions import Layout, ModelColumns, Target
from evalserve_service.tasks.catalogue import TASKS


def truth_of(layout: Layout, frame: pl.DataFrame, scope: Scope = WHOLE) -> Truth:
    return Truth(
        frame["label"].to_numpy(),
        len(layout.target.classes),
        frame["weight"].to_numpy() if "weight" in frame else None,
        frame["group"].rank("dense").to_numpy() if "group" in frame else None,
        scope,
        frame["query"].to_physical().to_numpy() if "query" in frame else None,
    )


def output_of(model: ModelColumns, frame: pl.DataFrame) -> Output:
    columns = [frame[name].to_numpy() for name in model.scores]
    scores = None if not columns else columns[0] if len(columns) == 1 else np.array(columns).T
    decides = model.predictions if model.threshold is None else None
    called = frame[decides].to_numpy() if decides else None
    return Output(scores, model.score_type, called, model.threshold, name=repr(model.name))


def first_tests(frame: pl.DataFrame) -> pl.DataFrame:
    """Of a fit's table: each row's first out-of-fold prediction."""
    return frame.filter(pl.col("row").is_first_distinct())


def fold_numbers(frame: pl.DataFrame) -> pl.Series:
    """Of a fit's table: a number for each split."""
    return frame.select(pl.struct("repeat", "fold").rank("dense")).to_series()


def decoded(values: pl.Series, target: Target) -> pl.Series:
    """Labels or predictions as the caller spells them."""
    return TASKS[target.task].decode(values, target)
