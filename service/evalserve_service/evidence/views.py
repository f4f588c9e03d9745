"""Views of a run's table of predictions, as arrays for the metrics."""

import numpy as np
import polars as pl

from evalserve_service.schemas.predictions import IS_LABELLED, IS_UNSCORED, Layout, ModelColumns, Target
from evalserve_service.statistics.rows import Output, Truth
from evalserve_service.statistics.scope import WHOLE, Scope
from evalserve_service.tasks.catalogue import OWN_COLUMNS, TASKS


def scored(frame: pl.DataFrame) -> pl.DataFrame:
    """The rows of a table of predictions that count in the metrics."""
    return frame.filter(~pl.col(IS_UNSCORED)).drop(IS_UNSCORED) if IS_UNSCORED in frame else frame


def truth_of(layout: Layout, frame: pl.DataFrame, scope: Scope = WHOLE) -> Truth:
    """With proxies, a row without a true label has the weight 0."""
    weights = frame["weight"].to_numpy() if "weight" in frame else None
    if IS_LABELLED in frame:
        weights = frame[IS_LABELLED].to_numpy() * (1.0 if weights is None else weights)
    return Truth(
        frame["label"].to_numpy(),
        len(layout.target.classes),
        weights,
        frame["group"].rank("dense").to_numpy() if "group" in frame else None,
        scope.over(frame),
        frame["query"].to_physical().to_numpy() if "query" in frame else None,
        tuple(layout.target.steps),
        frame["split"].fill_null(0).to_numpy() if "split" in frame else None,
        layout.folds_are_periods,
        {name: frame[name].to_numpy() for name in OWN_COLUMNS if name in frame},
    )


def output_of(model: ModelColumns, frame: pl.DataFrame) -> Output:
    columns = [frame[name].to_numpy() for name in model.scores]
    scores = None if not columns else columns[0] if len(columns) == 1 else np.array(columns).T
    called = frame[model.predictions].to_numpy() if model.predictions else None
    if scores is not None and model.score_type == "confidence":
        scores = np.where(called == 1, scores, 1 - scores)
    is_reversed = model.direction == "lower"
    return Output(
        -scores if is_reversed and scores is not None else scores,
        model.score_type,
        called if model.threshold is None else None,
        model.threshold,
        repr(model.name),
        is_reversed=is_reversed,
        lacks=model.lacks,
    )


def first_tests(frame: pl.DataFrame) -> pl.DataFrame:
    """Of a fit's table: each row's first out-of-fold prediction."""
    return frame.filter(pl.col("row").is_first_distinct())


def split_numbers(frame: pl.DataFrame) -> pl.Series | None:
    """A number for each split, if the rows are out of folds that hold several."""
    if "fold" not in frame:
        return frame.get_column("split") if "split" in frame.columns else None
    numbers = frame.select(split=pl.struct("repeat", "fold").rank("dense")).to_series().cast(pl.Int64)
    return numbers if 1 < numbers.n_unique() < len(numbers) else None


def decoded(values: pl.Series, target: Target) -> pl.Series:
    """Labels or predictions as the caller spells them."""
    return TASKS[target.task].decode(values, target)
