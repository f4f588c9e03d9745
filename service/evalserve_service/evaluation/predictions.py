"""Views of a run's table: as arrays for the measures, and as one row per prediction for the caller."""

from dataclasses import replace

import numpy as np
import polars as pl

from evalserve_service.evaluation.plan import ModelPlan, Plan
from evalserve_service.evaluation.target import Target
from evalserve_service.metrics.inputs import Output, Truth
from evalserve_service.metrics.measures import Measures


def truth_of(plan: Plan, table: pl.DataFrame) -> Truth:
    return Truth(
        plan.target.task,
        table["label"].to_numpy(),
        len(plan.target.classes),
        table["weight"].to_numpy() if "weight" in table else None,
        table["group"].rank("dense").to_numpy() if "group" in table else None,
    )


def outputs_of(plan: Plan, table: pl.DataFrame) -> dict[str, Output]:
    outputs = {}
    for model in plan.models:
        columns = [table[name].to_numpy() for name in model.scores]
        scores = None if not columns else columns[0] if plan.target.task == "binary" else np.column_stack(columns)
        decides = model.predictions if model.threshold is None else None
        predictions = table[decides].to_numpy() if decides else None
        outputs[model.name] = Output(scores, predictions, model.is_probability, model.threshold)
    return outputs


def score_names(target: Target) -> list[str]:
    return ["score"] if target.task == "binary" else [f"score_{label}" for label in target.classes]


def model_rows(plan: Plan, model: ModelPlan, table: pl.DataFrame) -> pl.DataFrame:
    """One model's rows with all that it was given, and classes as text."""

    def decoded(column: str) -> pl.Expr:
        classes = pl.lit(pl.Series(plan.target.classes, dtype=pl.String))
        return classes.gather(pl.col(column).cast(pl.UInt32)) if plan.target.classes else pl.col(column)

    return table.select(
        (pl.col("row") if "row" in table else pl.int_range(pl.len())).cast(pl.Int64).alias("row"),
        *(["row_id"] if "row_id" in table else []),
        pl.lit(model.name).alias("model"),
        decoded("label").alias("label"),
        *([decoded(model.predictions).alias("prediction")] if model.predictions else []),
        *(pl.col(column).alias(name) for column, name in zip(model.scores, score_names(plan.target), strict=False)),
        *(name for name in ("weight", "group") if name in table),
        *(pl.col(column).alias(f"slice_{name}") for name, column in plan.slices.items()),
    )


def long_table(plan: dict[str, object], table: pl.DataFrame) -> pl.DataFrame:
    """The download. `prediction` is the class that the confusion matrix counts."""
    checked, parts = Plan.model_validate(plan), []
    truth, outputs = truth_of(checked, table), outputs_of(checked, table)
    for model in checked.models:
        called = table.with_columns(called=Measures(replace(truth, weights=None), outputs[model.name]).predicted)
        parts.append(model_rows(checked, model.model_copy(update={"predictions": "called"}), called))
    return pl.concat(parts, how="diagonal")
