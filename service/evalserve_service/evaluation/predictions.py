"""Views of a run's table of predictions: as arrays for the metrics, and as one row per prediction for the caller."""

from dataclasses import replace

import numpy as np
import polars as pl

from evalserve_service.metrics.inputs import Output, Truth
from evalserve_service.schemas.predictions import Layout, ModelColumns, PredictionTable, Target
from evalserve_service.tasks.catalogue import TASKS


def truth_of(layout: Layout, frame: pl.DataFrame) -> Truth:
    return Truth(
        frame["label"].to_numpy(),
        len(layout.target.classes),
        frame["weight"].to_numpy() if "weight" in frame else None,
        frame["group"].rank("dense").to_numpy() if "group" in frame else None,
    )


def output_of(model: ModelColumns, frame: pl.DataFrame) -> Output:
    columns = [frame[name].to_numpy() for name in model.scores]
    scores = None if not columns else columns[0] if len(columns) == 1 else np.array(columns).T
    decides = model.predictions if model.threshold is None else None
    return Output(scores, model.score_type, frame[decides].to_numpy() if decides else None, model.threshold)


def first_tests(frame: pl.DataFrame) -> pl.DataFrame:
    """Of a fit's table: each row's first out-of-fold prediction."""
    return frame.filter(pl.col("row").is_first_distinct())


def fold_numbers(frame: pl.DataFrame) -> pl.Series:
    """Of a fit's table: a number for each split."""
    return frame.select(pl.struct("repeat", "fold").rank("dense")).to_series()


def decoded(values: pl.Series, target: Target) -> pl.Series:
    """Labels or predictions as the caller spells them."""
    return pl.Series(values.name, target.classes, pl.String).gather(values) if target.classes else values


def long_table(predictions: PredictionTable) -> pl.DataFrame:
    """The download. `prediction` is what the metrics count: with a threshold, not what the caller sent as that."""
    layout, frame = predictions.layout, predictions.table.read()
    task, truth = TASKS[layout.target.task], replace(truth_of(layout, frame), weights=None, groups=None)

    def rows_of(model: ModelColumns) -> pl.DataFrame:
        predicted = pl.Series("prediction", task.predictions(truth, output_of(model, frame)).predicted)
        scores = zip(model.scores, task.score_names(layout.target), strict=False)
        return frame.select(
            (pl.col("row") if "row" in frame else pl.int_range(pl.len())).cast(pl.Int64).alias("row"),
            *(name for name in ("row_id", "repeat", "fold") if name in frame),
            pl.lit(model.name).alias("model"),
            decoded(frame["label"], layout.target),
            decoded(predicted, layout.target),
            *(pl.col(column).alias(name) for column, name in scores),
            *(name for name in ("weight", "group") if name in frame),
            *(pl.col(column).alias(f"slice_{name}") for name, column in layout.slices.items()),
        )

    return pl.concat(map(rows_of, layout.models), how="diagonal")
