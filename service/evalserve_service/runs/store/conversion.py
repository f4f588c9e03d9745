"""Converts what formats 0001 and 0002 stored, once. No other code knows those formats.

The migration to 0004 lists the runs and datasets. Each leaves that list in the transaction that converts it, so the
work can be stopped and started again, by any number of processes.
"""

import json
from functools import partial
from typing import Any

import polars as pl
import sqlalchemy as sa

from evalserve_db.chunks import dataset_parts, run_parts
from evalserve_db.database import Database, DatabaseUnavailable
from evalserve_db.tables import runs, unconverted
from evalserve_service.evaluation.work import PredictionTable
from evalserve_service.runs import monitoring
from evalserve_service.runs.store.datasets import TABLE
from evalserve_service.runs.store.packed_tables import index_name, pack_in_parts, unpack_table
from evalserve_service.runs.store.packing import LAYOUT, PLAN, PREDICTIONS, RESULT, SUMMARY, summary_of
from evalserve_service.schemas.predictions import (
    VARIANCE_OF_FITS,
    Layout,
    ModelColumns,
    Target,
    prediction_column,
    score_column,
)
from evalserve_service.tables.table import Table

Json = dict[str, Any]

# A fit's plan held these itself.
_OPTIONS_OF_A_FIT = ("seed", "confidence", "curve_points", "gates")
# The sizes of the splits were not kept with the predictions, so this is that of five folds.
_VARIANCE_FACTOR = 1 + VARIANCE_OF_FITS * 5 / 4


def convert_old_data(database: Database) -> None:
    with database.read() as connection:
        listed = connection.scalars(sa.select(unconverted)).all()
    for owner in listed:
        try:
            with database.write(slow=True) as connection:
                if connection.execute(unconverted.delete().where(unconverted.c.id == owner)).rowcount:
                    _convert_run(connection, owner)
                    _convert_dataset(connection, owner)
        except DatabaseUnavailable:
            raise
        except Exception as error:  # one damaged run must not keep the service from starting
            monitoring.log_fault("conversion_fault", error, id=owner)


def _convert_run(connection: sa.Connection, run_id: str) -> None:
    if (row := connection.execute(sa.select(runs).where(runs.c.id == run_id).with_for_update()).first()) is None:
        return
    read = partial(run_parts.read, connection, run_id)
    plan, parts = read(PLAN), {}
    if row.finished_at is None and plan:
        parts[PLAN] = _current_plan(plan)
    if row.status == "succeeded" and not read(SUMMARY):
        parts[SUMMARY] = summary_of(read(RESULT) or b"{}", row.headline)
    if not read(index_name(PREDICTIONS)) and (content := read(PREDICTIONS)):
        table = Table.of(unpack_table(content))
        if plan and not read(LAYOUT):
            predictions = _current_predictions(plan, table.read())
            table, parts[LAYOUT] = predictions.table, predictions.layout.model_dump_json().encode()
        parts |= pack_in_parts(table.read()).blobs(PREDICTIONS)
    for name in (PLAN, *(parts.keys() & {PREDICTIONS})):
        run_parts.delete(connection, run_id, name)
    run_parts.write(connection, run_id, parts)


def _convert_dataset(connection: sa.Connection, dataset_id: str) -> None:
    read = partial(dataset_parts.read, connection, dataset_id)
    if not read(index_name(TABLE)) and (content := read(TABLE)):
        dataset_parts.delete(connection, dataset_id, TABLE)
        dataset_parts.write(connection, dataset_id, pack_in_parts(unpack_table(content)).blobs(TABLE))


def _current_plan(stored: bytes) -> bytes:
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


def _current_predictions(stored_plan: bytes, frame: pl.DataFrame) -> PredictionTable:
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
