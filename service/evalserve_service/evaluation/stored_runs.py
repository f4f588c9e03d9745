"""New questions on stored predictions: the models of several runs, with their rows paired."""

import polars as pl

from evalserve_service.errors import InvalidRequest, listed, pointer_to, quoted
from evalserve_service.evaluation.inputs import MODEL_ROLES
from evalserve_service.evaluation.pairing import Held, mixed_fields, pair_by_id, pair_by_position, unscored_in_pairing
from evalserve_service.evaluation.predictions import first_tests, fold_numbers
from evalserve_service.evaluation.warnings import folds_differ_warning
from evalserve_service.labels import label_text
from evalserve_service.schemas.base import ScoreType
from evalserve_service.schemas.evaluation import EvaluationRequest
from evalserve_service.schemas.predictions import Target
from evalserve_service.schemas.results import ResultWarning
from evalserve_service.tasks.catalogue import TASKS, task_for_classes
from evalserve_service.tasks.inputs import Column, Inputs, ModelInput
from evalserve_service.tasks.labels import spelled_as
from evalserve_service.work import StoredRun


def held_runs(request: EvaluationRequest, runs: list[StoredRun]) -> tuple[list[Held], Target]:
    held = [_held(run, f"/runs/{number}", runs[0].predictions.layout.target) for number, run in enumerate(runs)]
    target = _shared_target(held)
    _refuse_what_the_runs_settle(request, target)
    if request.classes and target.positive_label is None:
        target = target.model_copy(update={"classes": [label_text(label) for label in request.classes]})
    return held, target


def stored_inputs(request: EvaluationRequest, runs: list[StoredRun]) -> tuple[Inputs, Target]:
    held, target = held_runs(request, runs)
    by_id, n_held = all("row_id" in each.rows for each in held), held[0].rows.height
    if by_id:
        n_held = pl.concat(each.rows["row_id"].cast(pl.String) for each in held).n_unique()
    whole, held = held, pair_by_id(held, request.on_missing == "drop") if by_id else pair_by_position(held)
    first, rows = held[0], held[0].rows
    for each in held:
        _check_same_labels(each, first)

    def column(name: str, own: pl.Series | None = None) -> Column | None:
        if own is not None:
            return Column(own, f"/{name}s")
        return Column(rows[name], first.pointer) if name in rows else None

    slices = {name: Column(rows[column], first.pointer) for name, column in first.layout.slices.items()}
    inputs = Inputs(
        Column(first.spelled("label"), first.pointer),
        _numbered([model for each in held for model in model_inputs(each, target, request.score_type)]),
        column("weight", request.weights),
        column("group", request.groups),
        column("row_id"),
        column("query"),
        slices | {name: Column(values, pointer_to("slices", name)) for name, values in request.slices.items()},
        rows["row"],
        n_held - rows.height,
        unscored_in_pairing(whole, rows, by_id),
        mixed_fields(held, request),
    )
    if request.groups is None and (unlike := next((each for each in held if each.layout.folds_differ), None)):
        inputs.groups = Column(fold_numbers(unlike.rows), unlike.pointer)
        inputs.warnings.append(folds_differ_warning())
    if len(held) > 1 and not by_id:
        message = "Not every run has row_ids, so rows are paired by position."
        message += " The labels agree in that order." * ("labels" in TASKS[target.task].needs)
        inputs.warnings.append(ResultWarning(code="paired_by_position", message=message))
    return inputs, target


def _held(run: StoredRun, pointer: str, first: Target) -> Held:
    layout, rows = run.predictions.layout, run.predictions.table.read()
    if layout.n_split is not None:
        rows = first_tests(rows).sort("row")
    rows = rows.with_columns(row=(pl.col("row") if "row" in rows else pl.int_range(pl.len())).cast(pl.Int64))
    # One run may say 1 where another says true.
    own = layout.target
    classes = [spelled_as(label, first.classes) for label in own.classes]
    positive = None if own.positive_label is None else spelled_as(own.positive_label, first.classes)
    target = own.model_copy(update={"classes": classes, "positive_label": positive})
    rows = rows.with_columns(pl.col("^query$").cast(pl.String))
    return Held(run.name, pointer, layout, target, rows, rows.height)


def _shared_target(held: list[Held]) -> Target:
    """The first run's. Where no model has scores, a class that only a later one predicts joins the classes."""
    mine = held[0].target
    classes = list(dict.fromkeys(label for each in held for label in each.target.classes))
    has_scores = any(model.scores for each in held for model in each.layout.models)
    have_one_class = all(each.target.classes and TASKS[each.target.task].is_guessed for each in held)
    if len(classes) > 2 and not has_scores and have_one_class:
        return Target(task=task_for_classes(len(classes)).name, classes=classes)
    for other in held:
        theirs = other.target
        if mine.model_copy(update={"classes": theirs.classes}) != theirs or set(mine.classes) != set(theirs.classes):
            raise InvalidRequest(
                f"The runs differ in what they predict: {_described(mine)}; {_described(theirs)}.",
                other.pointer,
            )
    return mine


def _refuse_what_the_runs_settle(request: EvaluationRequest, target: Target) -> None:
    differs = {
        name: getattr(request, name) is not None for name in ("labels", "row_ids", "queries", *MODEL_ROLES, "models")
    }
    differs["task"] = request.task not in (None, target.task)
    differs["quantiles"] = request.quantiles not in (None, target.quantiles)
    differs["better"] = request.better not in (None, target.better)
    differs["score_type"] = bool(request.score_type) and "score_type" not in TASKS[target.task].takes
    differs["classes"] = bool(request.classes and {label_text(c) for c in request.classes} != set(target.classes))
    if request.positive_label is not None:
        differs["positive_label"] = (
            spelled_as(label_text(request.positive_label), target.classes) != target.positive_label
        )
    if name := next(filter(differs.get, differs), None):
        raise InvalidRequest(f"With runs, {name} comes from the stored runs. Leave it out.", f"/{name}")


def _check_same_labels(other: Held, first: Held) -> None:
    if "query" in first.rows and (strays := first.rows["query"] != other.rows["query"]).any():
        detail = f"The queries disagree in {int(strays.sum()):,} rows, first at position {strays.arg_true()[0]}."
        raise InvalidRequest(
            f"{detail} The runs must hold the same rows, in the same order or with row_ids.", other.pointer
        )
    labels, others = first.spelled("label"), other.spelled("label")
    # One export may have rounded a regression's values to single precision.
    differ = labels != others if first.target.classes else ~labels.is_close(others, rel_tol=1e-6)
    if differ.any():
        at = int(differ.arg_true()[0])
        place = f"row id {quoted(first.rows['row_id'][at])}" if "row_id" in first.rows else f"position {at}"
        ours, theirs = (quoted(each[at : at + 1].to_list()[0]) for each in (labels, others))
        raise InvalidRequest(
            f"The labels disagree in {int(differ.sum()):,} rows, first at {place}: {ours} and {theirs}. "
            "The runs must hold the same rows, in the same order or with row_ids.",
            other.pointer,
        )


def _described(target: Target) -> str:
    positive = f" with positive_label {quoted(target.positive_label)}" if target.positive_label else ""
    better = f"where {target.better} is better" if target.better else ""
    return f"{target.task} {listed(target.classes or target.quantiles, 6)}{positive}{better}".strip()


def model_inputs(held: Held, target: Target, score_type: ScoreType | None) -> list[ModelInput]:
    models = []
    for model in held.layout.models:
        if score_type == "logit" and model.lacks_a_column:
            raise InvalidRequest(
                f"The run kept only the positive one of the two columns of {quoted(model.name)}, and logits are "
                'scored by their difference. Send the columns again with score_type: "logit".',
                "/score_type",
            )
        scores = [Column(held.rows[column].alias(""), held.pointer) for column in model.scores]
        if len(scores) > 1 and target.classes:
            scores = [scores[held.target.classes.index(label)] for label in target.classes]
        models.append(
            ModelInput(
                held.name if held.name and len(held.layout.models) == 1 else model.name,
                held.pointer,
                scores=scores[0] if len(scores) == 1 else None,
                class_scores=scores if len(scores) > 1 else [],
                predictions=Column(held.spelled(model.predictions), held.pointer) if model.predictions else None,
                score_type=score_type or model.score_type,
                lacks_a_column=model.lacks_a_column,
                is_out_of_fold=model.is_out_of_fold,
                variance_factor=model.variance_factor,
                has_unmet_rule=model.has_unmet_rule,
            )
        )
    return models


def _numbered(models: list[ModelInput]) -> list[ModelInput]:
    """The second model of a name becomes name_2, and so on."""
    given, used = {model.name for model in models}, set()
    for model in models:
        name, number = model.name, 1
        while model.name in used or (number > 1 and model.name in given):
            number += 1
            model.name = f"{name}_{number}"
        used.add(model.name)
    return models
