"""New questions on stored predictions: the models of several runs, with their rows paired."""

from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from evalserve_service.errors import InvalidRequest, listed, quoted
from evalserve_service.evaluation.given import Column, Given, GivenModel, slices_from_arrays
from evalserve_service.evaluation.plan import Plan
from evalserve_service.evaluation.predictions import model_rows, score_names
from evalserve_service.evaluation.target import Target, spelled_as
from evalserve_service.schemas.evaluation import EvaluationRequest
from evalserve_service.schemas.results import ResultWarning
from evalserve_service.tables.labels import label_text

_FROM_THE_RUNS = ("labels", "scores", "class_scores", "predictions", "models", "weights", "groups", "row_ids")


@dataclass(frozen=True)
class StoredRun:
    id: str
    name: str | None
    kind: str
    plan: dict[str, Any]
    result: dict[str, Any]
    predictions: pl.DataFrame


@dataclass(frozen=True)
class _Held:
    """A run's models, each with its rows in the same order."""

    run: StoredRun
    pointer: str
    target: Target
    models: dict[str, pl.DataFrame]

    @property
    def rows(self) -> pl.DataFrame:
        return next(iter(self.models.values()))

    def take(self, positions: pl.Series) -> "_Held":
        return replace(self, models={name: rows[positions] for name, rows in self.models.items()})


def given_runs(request: EvaluationRequest, runs: list[StoredRun]) -> tuple[Given, Target]:
    held = [_held(run, f"/runs/{number}") for number, run in enumerate(runs)]
    held = [_respelled(each, held[0].target) for each in held]
    target = _shared_target(held)
    _refuse_what_the_runs_settle(request, target)
    by_id, n_held = all("row_id" in each.rows for each in held), held[0].rows.height
    if by_id:
        n_held = pl.concat(each.rows["row_id"].cast(pl.String) for each in held).n_unique()
    held = _pair_by_id(held, request.on_missing == "drop") if by_id else _pair_by_position(held)
    rows = held[0].rows

    def column(name: str) -> Column | None:
        return Column(rows[name], "/runs/0") if name in rows else None

    slices = {n.removeprefix("slice_"): Column(rows[n], "/runs/0") for n in rows.columns if n.startswith("slice_")}
    given = Given(
        Column(rows["label"], "/runs/0"),
        _numbered([model for each in held for model in _models(each, held[0], request.score_type)]),
        column("weight"),
        column("group"),
        column("row_id"),
        slices | slices_from_arrays(request),
        rows["row"],
        n_held - rows.height,
    )
    if len(held) > 1 and not by_id:
        message = "Not every run has row_ids, so rows are paired by position. The labels agree in that order."
        given.warnings.append(ResultWarning(code="paired_by_position", message=message))
    return given, target


def _held(run: StoredRun, pointer: str) -> _Held:
    target = Target(task=run.result["task"], classes=run.result["classes"] or [])
    if run.kind == "evaluation":
        plan = Plan.model_validate(run.plan)
        return _Held(run, pointer, target, {m.name: model_rows(plan, m, run.predictions) for m in plan.models})
    models = {}
    for (name,), rows in run.predictions.partition_by("model", as_dict=True).items():
        if not rows.height == rows["row"].n_unique() == run.result["n"]:
            raise InvalidRequest(
                f"The run {run.id} did not test each row exactly once. Use a scheme with folds and one repeat.", pointer
            )
        models[str(name)] = rows.sort("row").select(c.name for c in rows if c.null_count() < len(c))
    return _Held(run, pointer, target, models)


def _respelled(held: _Held, first: Target) -> _Held:
    """One run may say 1 where another says true."""
    spelling = {label: spelled_as(label, first.classes) for label in held.target.classes}
    if list(spelling) == list(spelling.values()):
        return held
    texts = pl.col("^(label|prediction)$").replace(spelling)
    target = Target(task=held.target.task, classes=list(spelling.values()))
    return replace(held, target=target, models={name: rows.with_columns(texts) for name, rows in held.models.items()})


def _shared_target(held: list[_Held]) -> Target:
    """The first run's. Where no model has scores, a class that only a later one predicts joins the classes."""
    mine = held[0].target
    classes = list(dict.fromkeys(label for each in held for label in each.target.classes))
    columns = (name for each in held for rows in each.models.values() for name in rows.columns)
    has_scores = any(name.startswith("score") for name in columns)
    if len(classes) > 2 and not has_scores and all(each.target.classes for each in held):
        return Target(task="multiclass", classes=classes)
    for other in held:
        theirs = other.target
        if (mine.task, mine.positive_label) != (theirs.task, theirs.positive_label) or {*mine.classes} != {
            *theirs.classes
        }:
            raise InvalidRequest(
                f"The runs differ in task, classes or positive_label: {_described(mine)}; {_described(theirs)}.",
                other.pointer,
            )
    return mine


def _refuse_what_the_runs_settle(request: EvaluationRequest, target: Target) -> None:
    differs = {name: getattr(request, name) is not None for name in _FROM_THE_RUNS}
    differs["task"] = request.task not in (None, target.task)
    differs["classes"] = bool(request.classes and {label_text(c) for c in request.classes} != set(target.classes))
    if request.positive_label is not None:
        differs["positive_label"] = (
            spelled_as(label_text(request.positive_label), target.classes) != target.positive_label
        )
    if name := next(filter(differs.get, differs), None):
        raise InvalidRequest(f"With runs, {name} comes from the stored runs. Leave it out.", f"/{name}")


def _pair_by_position(held: list[_Held]) -> list[_Held]:
    first = held[0]
    for other in held[1:]:
        has_gaps = first.run.result["n_dropped"] or other.run.result["n_dropped"]
        if first.rows.height != other.rows.height or (has_gaps and not (first.rows["row"] == other.rows["row"]).all()):
            raise InvalidRequest(
                f"The runs hold different rows ({first.rows.height:,} and {other.rows.height:,}, after any that were "
                "dropped), so they cannot be paired by position. Give each run row_ids.",
                other.pointer,
            )
    return held


def _pair_by_id(held: list[_Held], drop: bool) -> list[_Held]:
    def positions(number: int) -> pl.DataFrame:
        return held[number].rows.select(pl.col("row_id").cast(pl.String)).with_row_index(str(number))

    pairs = positions(0)
    for number in range(1, len(held)):
        pairs = pairs.join(positions(number), on="row_id", how="full", coalesce=True, maintain_order="left")
        lone = pairs.filter(pl.any_horizontal(pl.all().is_null()))["row_id"]
        pairs = pairs.drop_nulls()
        if pairs.is_empty() or (len(lone) and not drop):
            mend = "" if pairs.is_empty() else ' Set on_missing: "drop" to compare the rows that they share.'
            raise InvalidRequest(
                f"{len(lone):,} row_ids are not in every run: {listed(lone, 5)}.{mend}", held[number].pointer
            )
    return [each.take(pairs[str(number)]) for number, each in enumerate(held)]


def _check_same_labels(other: _Held, first: _Held) -> None:
    labels, others = first.rows["label"], other.rows["label"]
    # One export may have rounded a regression's values to single precision.
    differ = labels != others if first.target.classes else ~labels.is_close(others, rel_tol=1e-6)
    if differ.any():
        at = int(differ.arg_true()[0])
        place = f"row id {quoted(first.rows['row_id'][at])}" if "row_id" in first.rows else f"position {at}"
        raise InvalidRequest(
            f"The labels disagree in {int(differ.sum()):,} rows, first at {place}: {quoted(labels[at])} and "
            f"{quoted(others[at])}. The runs must hold the same rows, in the same order or with row_ids.",
            other.pointer,
        )


def _described(target: Target) -> str:
    positive = f" with {quoted(target.positive_label)} positive" if target.positive_label else ""
    return f"{target.task} {listed(target.classes, 6)}{positive}".strip()


def _models(held: _Held, first: _Held, score_type: str | None) -> list[GivenModel]:
    _check_same_labels(held, first)
    score_types = {model["name"]: model["score_type"] for model in held.run.result["models"]}
    models = []
    for name, rows in held.models.items():
        scores = [Column(rows[column], held.pointer) for column in score_names(first.target) if column in rows]
        is_binary = first.target.task == "binary"
        models.append(
            GivenModel(
                held.run.name if held.run.name and len(score_types) == 1 else name,
                held.pointer,
                scores=scores[0] if scores and is_binary else None,
                class_scores=[] if is_binary else scores,
                predictions=Column(rows["prediction"], held.pointer) if "prediction" in rows else None,
                score_type=score_type or score_types[name],
                is_out_of_fold=_is_out_of_fold(held.run, name),
            )
        )
    return models


def _is_out_of_fold(run: StoredRun, name: str) -> bool:
    return run.kind != "evaluation" or any(m["name"] == name and m["is_out_of_fold"] for m in run.plan["models"])


def _numbered(models: list[GivenModel]) -> list[GivenModel]:
    """The second model of a name becomes name_2, and so on."""
    given, used = {model.name for model in models}, set()
    for model in models:
        name, number = model.name, 1
        while model.name in used or (number > 1 and model.name in given):
            number += 1
            model.name = f"{name}_{number}"
        used.add(model.name)
    return models
