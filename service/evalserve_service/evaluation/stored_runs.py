"""New questions on stored predictions: the models of several runs, with their rows paired."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from evalserve_service.errors import InvalidRequest, listed, pointer_to, quoted
from evalserve_service.evaluation.inputs import MODEL_ROLES
from evalserve_service.evaluation.predictions import decoded, first_tests
from evalserve_service.labels import label_text
from evalserve_service.metrics.arrays import Floats
from evalserve_service.schemas.base import ScoreType
from evalserve_service.schemas.evaluation import EvaluationRequest
from evalserve_service.schemas.predictions import Layout, Target, Unscored
from evalserve_service.schemas.results import ResultWarning
from evalserve_service.tasks.catalogue import task_for_classes
from evalserve_service.tasks.inputs import Column, Inputs, ModelInput
from evalserve_service.tasks.labels import spelled_as
from evalserve_service.work import StoredRun


@dataclass(frozen=True)
class _Held:
    """A run's predictions, with each row once."""

    name: str | None
    pointer: str
    layout: Layout
    target: Target  # spelled as the first run spells it
    rows: pl.DataFrame
    n_rows: int  # before they were paired

    def take(self, positions: pl.Series) -> "_Held":
        return replace(self, rows=self.rows[positions])

    def spelled(self, column: str) -> pl.Series:
        return decoded(self.rows[column], self.target)


def stored_inputs(request: EvaluationRequest, runs: list[StoredRun]) -> tuple[Inputs, Target]:
    held = [_held(run, f"/runs/{number}", runs[0].predictions.layout.target) for number, run in enumerate(runs)]
    target = _shared_target(held)
    _refuse_what_the_runs_settle(request, target)
    if request.classes and target.positive_label is None:
        target = target.model_copy(update={"classes": [label_text(label) for label in request.classes]})
    by_id, n_held = all("row_id" in each.rows for each in held), held[0].rows.height
    if by_id:
        n_held = pl.concat(each.rows["row_id"].cast(pl.String) for each in held).n_unique()
    held = _pair_by_id(held, request.on_missing == "drop") if by_id else _pair_by_position(held)
    first, rows = held[0], held[0].rows

    def column(name: str, own: pl.Series | None = None) -> Column | None:
        if own is not None:
            return Column(own, f"/{name}s")
        return Column(rows[name], first.pointer) if name in rows else None

    slices = {name: Column(rows[column], first.pointer) for name, column in first.layout.slices.items()}
    inputs = Inputs(
        Column(first.spelled("label"), first.pointer),
        _numbered([model for each in held for model in _models(each, first, target, request.score_type)]),
        column("weight", request.weights),
        column("group", request.groups),
        column("row_id"),
        slices | {name: Column(values, pointer_to("slices", name)) for name, values in request.slices.items()},
        rows["row"],
        n_held - rows.height,
        _unscored(held, 1 - rows.height / n_held),
        _have_mixed_weights(held, request),
    )
    if len(held) > 1 and not by_id:
        message = "Not every run has row_ids, so rows are paired by position. The labels agree in that order."
        inputs.warnings.append(ResultWarning(code="paired_by_position", message=message))
    return inputs, target


def _held(run: StoredRun, pointer: str, first: Target) -> _Held:
    layout, rows = run.predictions.layout, run.predictions.table.read()
    if layout.n_split is not None:
        rows = first_tests(rows).sort("row")
    rows = rows.with_columns(row=(pl.col("row") if "row" in rows else pl.int_range(pl.len())).cast(pl.Int64))
    # One run may say 1 where another says true.
    own = layout.target
    classes = [spelled_as(label, first.classes) for label in own.classes]
    positive = None if own.positive_label is None else spelled_as(own.positive_label, first.classes)
    target = Target(task=own.task, classes=classes, positive_label=positive)
    return _Held(run.name, pointer, layout, target, rows, rows.height)


def _unscored(held: list[_Held], unpaired: float) -> Unscored:
    """A row that only some of the runs hold lacks the others' output."""
    slices: dict[str, dict[str, float]] = {}
    for each in held:
        for name, shares in each.layout.unscored.slices.items():
            known = slices.setdefault(name, {})
            known |= {value: max(share, known.get(value, 0)) for value, share in shares.items()}
    # Which rows a fit tests is up to its splits, and not to its model.
    is_by_design = any(each.layout.n_split not in (None, each.n_rows) for each in held)
    earlier = [each.layout.unscored.share for each in held]
    return Unscored(share=max(0 if is_by_design else unpaired, *earlier), slices=slices)


def _have_mixed_weights(held: list[_Held], request: EvaluationRequest) -> bool:
    """Weights that differ by a factor, and groups that differ in name, are the same."""

    def weights(rows: pl.DataFrame) -> Floats:
        given = rows["weight"].to_numpy() if "weight" in rows else np.ones(rows.height)
        return np.asarray(given / (np.abs(given).max() or 1))

    def groups(rows: pl.DataFrame) -> pl.Series:
        position = pl.int_range(pl.len())
        return rows.select(
            position.alias("at"), pl.col("group") if "group" in rows else position.alias("group")
        ).select(pl.col("at").min().over("group"))["at"]

    first, others = held[0].rows, [each.rows for each in held[1:]]
    # One export may have rounded the weights to single precision.
    by_weights = request.weights is None and any(not np.allclose(weights(first), weights(o), 1e-6, 0) for o in others)
    by_groups = request.groups is None and any(not groups(first).equals(groups(other)) for other in others)
    is_inherited = request.weights is None and any(each.layout.has_mixed_weights for each in held)
    return by_weights or by_groups or is_inherited


def _shared_target(held: list[_Held]) -> Target:
    """The first run's. Where no model has scores, a class that only a later one predicts joins the classes."""
    mine = held[0].target
    classes = list(dict.fromkeys(label for each in held for label in each.target.classes))
    has_scores = any(model.scores for each in held for model in each.layout.models)
    if len(classes) > 2 and not has_scores and all(each.target.classes for each in held):
        return Target(task=task_for_classes(len(classes)).name, classes=classes)
    for other in held:
        theirs = other.target
        is_alike = (mine.task, mine.positive_label) == (theirs.task, theirs.positive_label)
        if not is_alike or set(mine.classes) != set(theirs.classes):
            raise InvalidRequest(
                f"The runs differ in task, classes or positive_label: {_described(mine)}; {_described(theirs)}.",
                other.pointer,
            )
    return mine


def _refuse_what_the_runs_settle(request: EvaluationRequest, target: Target) -> None:
    differs = {name: getattr(request, name) is not None for name in ("labels", "row_ids", *MODEL_ROLES, "models")}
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
        has_gaps = any(
            each.layout.n_dropped or each.layout.n_split not in (None, each.n_rows) for each in (first, other)
        )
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
    labels, others = first.spelled("label"), other.spelled("label")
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


def _models(held: _Held, first: _Held, target: Target, score_type: ScoreType | None) -> list[ModelInput]:
    _check_same_labels(held, first)
    models = []
    for model in held.layout.models:
        if score_type == "logit" and model.lacks_a_column:
            raise InvalidRequest(
                f"The run kept only the positive one of the two columns of {quoted(model.name)}, and logits are "
                'scored by their difference. Send the columns again with score_type: "logit".',
                "/score_type",
            )
        scores = [Column(held.rows[column], held.pointer) for column in model.scores]
        by_class = dict(zip(held.target.classes, scores, strict=True)) if len(scores) > 1 else {}
        models.append(
            ModelInput(
                held.name if held.name and len(held.layout.models) == 1 else model.name,
                held.pointer,
                scores=scores[0] if len(scores) == 1 else None,
                class_scores=[by_class[label] for label in target.classes] if by_class else [],
                predictions=Column(held.spelled(model.predictions), held.pointer) if model.predictions else None,
                score_type=score_type or model.score_type,
                lacks_a_column=model.lacks_a_column,
                is_out_of_fold=model.is_out_of_fold,
                variance_factor=model.variance_factor,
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
