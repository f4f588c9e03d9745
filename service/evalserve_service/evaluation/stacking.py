"""New questions on stored predictions: the same models' rows from several runs, one after another."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from evalserve_service.errors import InvalidRequest, listed, pointer_to, quoted
from evalserve_service.evaluation.pairing import Held
from evalserve_service.evaluation.predictions import fold_numbers
from evalserve_service.evaluation.stored_runs import held_runs, model_inputs
from evalserve_service.evaluation.unscored import largest
from evalserve_service.evaluation.warnings import folds_differ_warning
from evalserve_service.schemas.evaluation import EvaluationRequest
from evalserve_service.schemas.predictions import Target
from evalserve_service.tasks.inputs import Column, Inputs, ModelInput
from evalserve_service.work import StoredRun

_POINTER = "/runs"


def stacked_inputs(request: EvaluationRequest, runs: list[StoredRun]) -> tuple[Inputs, Target]:
    ids = [run.id for run in runs]
    if twice := [run_id for run_id, count in Counter(ids).items() if count > 1]:
        raise InvalidRequest(f"runs names {quoted(twice[0])} more than once, so its rows would count twice.", _POINTER)
    held, target = held_runs(request, runs)
    inputs = Inputs(
        _stacked([each.spelled("label") for each in held]),
        _models([replace(each, name=None) for each in held], target, request),
        slices=_slices(held, ids)
        | {name: Column(each, pointer_to("slices", name)) for name, each in request.slices.items()},
        n_dropped=sum(each.layout.n_dropped for each in held),
        unscored=largest(each.layout.unscored for each in held),
    )
    if all("row_id" in each.rows for each in held):
        row_ids = _stacked([each.rows["row_id"].cast(pl.String) for each in held])
        # A row that several runs hold is one draw, and not several.
        is_distinct = row_ids.values.n_unique() == len(row_ids.values)
        inputs.row_ids, inputs.groups = (row_ids, None) if is_distinct else (None, row_ids)
    if "query" in held[0].rows:
        # Each run ranks a query anew, but it is the same query.
        inputs.queries = _stacked([f"{each.pointer}/" + each.rows["query"] for each in held])
        names = _stacked([each.rows["query"] for each in held])
        inputs.groups = names if names.values.n_unique() < inputs.queries.values.n_unique() else None
    if any("weight" in each.rows for each in held):
        ones = (pl.ones(each.rows.height, eager=True) for each in held)
        inputs.weights = _stacked(
            [each.rows.get_column("weight", default=one) for each, one in zip(held, ones, strict=True)]
        )
    if any("group" in each.rows or each.layout.folds_differ for each in held):
        inputs.groups = _stacked([_groups(each) for each in held])
        inputs.warnings += [folds_differ_warning()] * any(each.layout.folds_differ for each in held)
    for field, column in (("weights", "weight"), ("groups", "group")):
        if (own := getattr(request, field)) is not None:
            setattr(inputs, field, Column(own, f"/{field}"))
        elif len({column in each.rows for each in held}) > 1 or any(field in each.layout.mixed for each in held):
            inputs.mixed.append(field)  # type: ignore[arg-type]
    return inputs, target


def _stacked(pieces: Sequence[pl.Series]) -> Column:
    return Column(pl.concat([piece.alias("") for piece in pieces]), _POINTER)


def _groups(held: Held) -> pl.Series:
    """A group's name means the same group in every run. A fold, or a row without a group, is its run's own."""
    if "group" in held.rows and not held.layout.folds_differ:
        return held.rows["group"].cast(pl.String)
    own = fold_numbers(held.rows) if held.layout.folds_differ else held.rows["query" if "query" in held.rows else "row"]
    return f"{held.pointer}/" + own.cast(pl.String)


def _slices(held: Sequence[Held], ids: list[str]) -> dict[str, Column]:
    """Those that all runs have, and `run`."""
    found = {}
    for name in (name for name in held[0].layout.slices if all(name in each.layout.slices for each in held)):
        pieces = [each.rows[each.layout.slices[name]] for each in held]
        is_alike = all(piece.dtype == pieces[0].dtype for piece in pieces)
        found[name] = _stacked(pieces if is_alike else [piece.cast(pl.String) for piece in pieces])
    sizes = (each.rows.height for each in held)
    kind = pl.Enum(ids)
    return found | {
        "run": _stacked([pl.repeat(run, n, dtype=kind, eager=True) for run, n in zip(ids, sizes, strict=True)])
    }


def _models(held: Sequence[Held], target: Target, request: EvaluationRequest) -> list[ModelInput]:
    by_run = [{model.name: model for model in model_inputs(each, target, request.score_type)} for each in held]
    for each, models in zip(held, by_run, strict=True):
        if models.keys() != by_run[0].keys():
            raise InvalidRequest(
                f"Stacked runs must have models of the same names, but the first has {listed(by_run[0])} and this one "
                f"{listed(models)}.",
                each.pointer,
            )
    return [_one_model([models[name] for models in by_run]) for name in by_run[0]]


def _one_model(parts: Sequence[ModelInput]) -> ModelInput:
    first = parts[0]
    for other in parts:
        if (described := _outputs(other)) != _outputs(first):
            fix = " Set score_type for all." if other.score_type and first.score_type != other.score_type else ""
            raise InvalidRequest(
                f"The model {quoted(first.name)} has {_outputs(first)} in the first run, "
                f"but {described} in this one.{fix}",
                other.pointer,
            )

    def stacked(columns: Sequence[Column | None]) -> Column:
        return _stacked([column.values for column in columns if column])

    return ModelInput(
        first.name,
        _POINTER,
        scores=first.scores and stacked([part.scores for part in parts]),
        class_scores=list(map(stacked, zip(*(part.class_scores for part in parts), strict=True))),
        predictions=first.predictions and stacked([part.predictions for part in parts]),
        score_type=first.score_type,
        lacks_a_column=any(part.lacks_a_column for part in parts),
        is_out_of_fold=any(part.is_out_of_fold for part in parts),
        variance_factor=max(part.variance_factor for part in parts),
        has_unmet_rule=any(part.has_unmet_rule for part in parts),
    )


def _outputs(model: ModelInput) -> str:
    scores = [f"scores of the type {model.score_type}"] if model.score_columns else []
    return " and ".join([*scores, *(["predictions"] if model.predictions else [])])
