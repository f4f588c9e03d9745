"""New questions on stored predictions: the models of several runs, with their rows paired."""

from collections.abc import Iterable

import polars as pl

from evalserve_service.evaluation.pairing import (
    Held,
    left_over,
    mixed_fields,
    pair_by_id,
    pair_by_position,
    refuse_reordered,
    refuse_turned_ids,
)
from evalserve_service.evaluation.proxies import without_placeholders
from evalserve_service.evaluation.query_pairing import pair_by_query, pairs_by_query
from evalserve_service.evaluation.readers import ArrayReader
from evalserve_service.evaluation.requests import EvaluationRequest
from evalserve_service.evaluation.roles import MODEL_ROLES, read_slices
from evalserve_service.evaluation.run_thresholds import same_units
from evalserve_service.evaluation.work import StoredRun
from evalserve_service.evidence.views import first_tests, split_numbers
from evalserve_service.questions.catalogue import asked_columns
from evalserve_service.schemas.errors import InvalidRequest, listed, quoted
from evalserve_service.schemas.labels import label_text, sorted_labels
from evalserve_service.schemas.limits import Limits
from evalserve_service.schemas.predictions import IS_UNSCORED, PROXY, ModelColumns, Target
from evalserve_service.schemas.questions import OperatingRule
from evalserve_service.schemas.results import ResultWarning
from evalserve_service.tables.slices import MISSING, as_slice
from evalserve_service.tasks.catalogue import OWN_COLUMNS, OWN_OPTIONS, TASKS, task_for_classes
from evalserve_service.tasks.classes.labels import class_steps, spelled_as
from evalserve_service.tasks.inputs import Column, Inputs, Labels, ModelInput


def held_runs(request: EvaluationRequest, runs: list[StoredRun]) -> tuple[list[Held], Target]:
    held = [_held(run, f"/runs/{number}", runs[0].predictions.layout.target) for number, run in enumerate(runs)]
    target = _shared_target(held)
    _refuse_what_the_runs_settle(request, target)
    if len({"query" in each.rows for each in held}) > 1:
        raise InvalidRequest("Only some of the runs have queries. Give queries for all runs or for none.", "/runs")
    classes = target.classes
    if request.classes and target.positive_label is None:
        classes = [label_text(label) for label in request.classes]
    # Before format 0004 a run kept no steps, but classes that are not sorted can only have been listed so.
    is_listed = bool(request.classes) or (
        not target.steps and held[0].target.classes == classes != sorted_labels(classes)
    )
    steps = class_steps(classes, classes) if is_listed else target.steps or class_steps(classes)
    steps = steps if len(classes) > 2 else target.steps
    return held, target.model_copy(update={"classes": classes, "steps": steps, "better": request.better})


def with_own_columns(inputs: Inputs, request: EvaluationRequest, limits: Limits) -> Inputs:
    """The request's weights, groups and slices, which say nothing of the rows without output."""
    read, unscored = ArrayReader(limits), inputs.unscored
    if request.weights is not None:
        inputs.weights = read.numbers(request.weights, "/weights")
    if request.groups is not None:
        inputs.groups = read.keys(request.groups, "/groups")
    inputs.slices |= read_slices(request, read)
    inputs.asked = {name: _asked(name, *each, inputs, read) for name, each in asked_columns(request).items()}
    if unscored:
        unscored.asked = {}
        unscored.weights = unscored.weights if request.weights is None else None
        unscored.groups = unscored.groups if request.groups is None else None
        unscored.slices = {name: each for name, each in unscored.slices.items() if name not in request.slices}
    return inputs


def _asked(name: str, given: object, pointer: str, inputs: Inputs, read: ArrayReader) -> Column:
    if not isinstance(given, str):
        return read.cells(given, pointer)
    if name in inputs.asked:
        return inputs.asked[name]
    if name not in inputs.slices:
        held = f" It holds {listed([*inputs.asked, *inputs.slices])}." * bool(inputs.asked or inputs.slices)
        raise InvalidRequest(f"The run holds no column {quoted(name)}.{held} Map the name to its values.", pointer)
    return Column(inputs.slices[name].values.cast(pl.String).replace(MISSING, None), pointer)


def stored_slice(values: pl.Series, pointer: str, limits: Limits) -> Column:
    return Column(values if values.dtype == pl.Enum else as_slice(values, pointer, limits, is_exact=True), pointer)


def _side_by_side(held: list[Held], target: Target, request: EvaluationRequest, limits: Limits) -> Inputs:
    """With the first run's labels, weights, groups and slices or, where it lacks a row, another's labels and slices."""
    first = held[0]

    def known(found: Iterable[pl.Series]) -> pl.Series:
        values, *others = found
        for other in others if values.has_nulls() else ():
            values = pl.select(pl.coalesce(values, other)).to_series()
        return values

    def column(name: str) -> Column | None:
        if name not in first.rows:
            return None
        holders = held if name in ("row_id", "query", *OWN_COLUMNS) else [first]
        return Column(known(each.rows[name] for each in holders if name in each.rows), first.pointer)

    slices = {}
    for name, own in first.layout.slices.items():
        others = (each.rows[each.layout.slices[name]].cast(pl.String) for each in held if name in each.layout.slices)
        slices[name] = stored_slice(
            known(others) if first.rows[own].has_nulls() else first.rows[own], first.pointer, limits
        )
    return Inputs(
        Labels(known(each.spelled("label") for each in held), first.pointer),
        _numbered([model for each in held for model in model_inputs(each, target, request)]),
        weights=column("weight"),
        groups=column("group"),
        row_ids=column("row_id"),
        queries=column("query"),
        slices=slices,
        own={name: found for name in OWN_COLUMNS if (found := column(name))},
        asked={name: Column(first.rows[own], first.pointer) for name, own in first.layout.asked.items()},
        proxy=next((Column(each.spelled(PROXY), each.pointer) for each in held if PROXY in each.rows), None),
        rows=known(each.rows["row"] for each in held),
    )


def _paired(
    whole: list[Held], runs: list[StoredRun], drop: bool
) -> tuple[list[Held], list[Held], int, list[ResultWarning]]:
    """The rows that all runs have, and those that lack some run's output; how many are left out; and any warning."""
    if pairs_by_query(whole):
        held, others, warnings = pair_by_query(whole, drop)
        return held, others, others[0].rows.height, warnings
    warnings = []
    if by_id := all("row_id" in each.rows for each in whole):
        refuse_turned_ids(runs)
        held = pair_by_id(whole, drop)
    else:
        refuse_reordered(held := pair_by_position(whole), runs)
        message = "Not every run has row_ids, so rows are paired by position."
        message += " The labels agree in that order." * ("labels" in TASKS[held[0].target.task].needs)
        warnings = [ResultWarning(code="paired_by_position", message=message)] * (len(held) > 1)
    for each in held:
        _check_same_labels(each, held[0])
    if any(each.n_rows > held[0].rows.height or each.unscored.height for each in whole):
        return held, *left_over(whole, held[0].rows, by_id), warnings
    return held, [], 0, warnings


def stored_inputs(request: EvaluationRequest, runs: list[StoredRun], limits: Limits) -> tuple[Inputs, Target]:
    whole, target = held_runs(request, runs)
    held, others, n_dropped, warnings = _paired(whole, runs, request.on_missing == "drop")
    inputs = _side_by_side(held, target, request, limits)
    inputs.n_dropped, inputs.warnings = n_dropped, warnings
    inputs.unscored = _side_by_side(others, target, request, limits) if others and others[0].rows.height else None
    inputs.lost_share, inputs.mixed = max(each.layout.unscored.share for each in held), mixed_fields(held, request)
    splits = (Column(found, each.pointer) for each in held if (found := split_numbers(each.rows)) is not None)
    inputs.splits, inputs.folds_are_periods = next(splits, None), any(each.layout.folds_are_periods for each in held)
    inputs.tested_share = min(each.layout.tested_share for each in held)
    return with_own_columns(inputs, request, limits), target


def _held(run: StoredRun, pointer: str, first: Target) -> Held:
    layout = run.predictions.layout
    rows = without_placeholders(run.predictions.table.read(), layout)
    if layout.n_split is not None:
        rows = first_tests(rows).sort("row")
    rows = rows.with_columns(row=(pl.col("row") if "row" in rows else pl.int_range(pl.len())).cast(pl.Int64))
    # One run may say 1 where another says true.
    own = layout.target
    classes = [spelled_as(label, first.classes) for label in own.classes]
    positive = None if own.positive_label is None else spelled_as(own.positive_label, first.classes)
    target = own.model_copy(update={"classes": classes, "positive_label": positive})
    rows = rows.with_columns(pl.col("^query$").cast(pl.String))
    rows, n = rows.drop(IS_UNSCORED, strict=False), rows.height - layout.unscored.n
    return Held(run.name, pointer, layout, target, rows[:n], n, rows[n:])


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
        one, two = ((each.task, set(each.classes), each.positive_label, each.options) for each in (mine, theirs))
        if one != two:
            raise InvalidRequest(
                f"The runs differ in what they predict: {_described(mine)}; {_described(theirs)}.",
                other.pointer,
            )
    return mine


def _refuse_what_the_runs_settle(request: EvaluationRequest, target: Target) -> None:
    differs = {
        name: getattr(request, name) is not None
        for name in ("labels", "proxy_labels", "row_ids", "queries", *OWN_COLUMNS, *MODEL_ROLES, "models")
    }
    differs["task"] = request.task not in (None, target.task)
    for name in (name for each in OWN_OPTIONS for name in each.model_fields):
        differs[name] = name in request.model_fields_set and getattr(request, name) != target.options.get(name)
    for role in ("better", "score_type", "direction"):
        differs[role] = bool(getattr(request, role)) and role not in TASKS[target.task].takes
    differs["classes"] = bool(request.classes and {label_text(c) for c in request.classes} != set(target.classes))
    if request.positive_label is not None:
        differs["positive_label"] = (
            spelled_as(label_text(request.positive_label), target.classes) != target.positive_label
        )
    for name in filter(differs.get, differs):
        raise InvalidRequest(f"With runs, {name} comes from the stored runs. Leave it out.", f"/{name}")


def _check_same_labels(other: Held, first: Held) -> None:
    for name, what in {"query": "queries", **{name: name for name in OWN_COLUMNS}}.items():
        if name in first.rows and (strays := first.rows[name] != other.rows[name]).any():
            detail = f"The {what} disagree in {int(strays.sum()):,} rows, first at position {strays.arg_true()[0]}."
            raise InvalidRequest(
                f"{detail} The runs must hold the same rows, in the same order or with row_ids.", other.pointer
            )
    labels, others = first.spelled("label"), other.spelled("label")
    # One export may have rounded a regression's values to single precision.
    differ = ~labels.is_close(others, rel_tol=1e-6) if labels.dtype.is_float() else labels != others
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
    return f"{target.task} {listed(target.classes or target.options.values(), 6)}{positive}".strip()


def _kept_threshold(model: ModelColumns, request: EvaluationRequest) -> float | OperatingRule | None:
    """A rule picks the same threshold again, and its intervals so keep their allowance for the choice."""
    if request.threshold is not None or model.threshold_rule:
        return None if request.threshold is not None else model.threshold_rule
    is_rescaled = "logit" in (request.score_type, model.score_type) and not same_units(
        request.score_type, model.score_type
    )
    if model.threshold is not None and request.score_type and is_rescaled:
        raise InvalidRequest(
            f"The threshold {model.threshold:g} of {quoted(model.name)} is for the score_type "
            f"{quoted(model.score_type)}. Give a threshold for the new score type.",
            "/threshold",
        )
    return model.threshold


def model_inputs(held: Held, target: Target, request: EvaluationRequest) -> list[ModelInput]:
    models, score_type = [], request.score_type
    for model in held.layout.models:
        if score_type == "logit" and model.lacks_a_column:
            raise InvalidRequest(
                f"The run stored only the positive-class column of {quoted(model.name)}, but logits need the "
                'difference between both columns. Send the columns again with score_type: "logit".',
                "/score_type",
            )
        scores = [Column(held.rows[column].alias(""), held.pointer) for column in model.scores]
        if len(scores) > 1 and target.classes:
            scores = [scores[held.target.classes.index(label)] for label in target.classes]
        called = None if "labels" in model.lacks else model.predictions
        models.append(
            ModelInput(
                held.name if held.name and len(held.layout.models) == 1 else model.name,
                held.pointer,
                scores=scores[0] if len(scores) == 1 else None,
                class_scores=scores if len(scores) > 1 else [],
                predictions=Column(held.spelled(called), held.pointer) if called else None,
                threshold=_kept_threshold(model, request),
                score_type=score_type or model.score_type,
                direction=(request.direction or model.direction) if scores else None,
                lacks_a_column=model.lacks_a_column,
                is_out_of_fold=model.is_out_of_fold,
                variance_factor=model.variance_factor,
                has_unmet_rule=model.has_unmet_rule,
                doubt=model.doubt,
                proxy=Column(held.rows[model.proxy], held.pointer) if model.proxy else None,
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
