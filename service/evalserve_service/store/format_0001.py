"""The one place that knows how format 0001 stored plans and predictions. Stored bytes are never rewritten."""

import json
from typing import Any

import polars as pl

from evalserve_service.schemas.predictions import (
    VARIANCE_OF_FITS,
    Layout,
    ModelColumns,
    PredictionTable,
    Target,
    prediction_column,
    score_column,
)
from evalserve_service.table import Table

Json = dict[str, Any]

# A fit's plan held these itself.
_OPTIONS_OF_A_FIT = ("seed", "confidence", "curve_points", "gates")
# The sizes of the splits were not kept with the predictions, so this is that of five folds.
_VARIANCE_FACTOR = 1 + VARIANCE_OF_FITS * 5 / 4


def current_plan(stored: bytes) -> bytes:
    """A queued run's plan in today's form, which it has already if it names its format."""
    if stored.startswith(b'{"format":'):
        return stored
    plan = json.loads(stored)
    if "options" in plan:
        plan["layout"] = _layout_of_evaluation(plan).model_dump()
    else:
        plan["options"] = {name: plan[name] for name in _OPTIONS_OF_A_FIT}
        plan["target"] = _target(plan).model_dump()
    return json.dumps(plan).encode()


def current_predictions(stored_plan: bytes, frame: pl.DataFrame) -> PredictionTable:
    """For a run that has no layout of its own."""
    plan = json.loads(stored_plan)
    if "options" in plan:
        return PredictionTable(_layout_of_evaluation(plan), Table.of(frame))
    return _from_long_form(plan, frame)


def _target(plan: Json) -> Target:
    task, classes = plan["target"]["task"], plan["target"]["classes"]
    return Target(task=task, classes=classes, positive_label=classes[1] if task == "binary" else None)


def _score_type(model: Json, has_scores: bool) -> Any:
    return None if not has_scores else "probability" if model["is_probability"] else "score"


def _layout_of_evaluation(plan: Json) -> Layout:
    models = [ModelColumns(**model, score_type=_score_type(model, bool(model["scores"]))) for model in plan["models"]]
    for model in models:
        model.variance_factor = _VARIANCE_FACTOR if model.is_out_of_fold else 1
    return Layout(target=_target(plan), models=models, slices=plan["slices"], n_dropped=plan["n_dropped"])


def _from_long_form(plan: Json, frame: pl.DataFrame) -> PredictionTable:
    """A fit stored its download: each model's rows below the last one's, in the same order, with classes as text."""
    target, specs = _target(plan), {model["name"]: model for model in plan["models"]}
    scores = [name for name in frame.columns if name.startswith("score")]

    def coded(values: pl.Series) -> pl.Series:
        codes = range(len(target.classes))
        return values.replace_strict(target.classes, codes, return_dtype=pl.Int32) if target.classes else values

    columns: dict[str, pl.Series] = {}
    models = []
    for number, rows in enumerate(frame.partition_by("model")):
        name = rows["model"][0]
        columns |= {each: rows[each] for each in ("row", "repeat", "fold", "weight", "group") if each in rows}
        own = {score_column(number, place): rows[each] for place, each in enumerate(scores)}
        columns |= own | {"label": coded(rows["label"]), prediction_column(number): coded(rows["prediction"])}
        models.append(
            ModelColumns(
                name=name,
                scores=list(own),
                predictions=prediction_column(number),
                score_type=_score_type(specs[name], bool(scores)),
                is_out_of_fold=True,
                variance_factor=_VARIANCE_FACTOR,
            )
        )
    layout = Layout(target=target, models=models, n_dropped=plan["n_dropped"], n_split=plan["n"])
    return PredictionTable(layout, Table.of(pl.DataFrame(columns)))
