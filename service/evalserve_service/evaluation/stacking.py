"""New questions on stored predictions: the same models' rows from several runs, one after another."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from evalserve_service.evaluation.kept_settings import differing, origins
from evalserve_service.evaluation.pairing import Held
from evalserve_service.evaluation.requests import EvaluationRequest
from evalserve_service.evaluation.rows import set_aside
from evalserve_service.evaluation.stored_runs import held_runs, model_inputs, stored_slice, with_own_columns
from evalserve_service.evaluation.work import StoredRun
from evalserve_service.evidence.views import split_numbers
from evalserve_service.schemas.errors import InvalidRequest, listed, quoted
from evalserve_service.schemas.labels import two_spellings
from evalserve_service.schemas.limits import Limits
from evalserve_service.schemas.predictions import Target
from evalserve_service.statistics.scale import default_threshold
from evalserve_service.tables.slices import as_slice
from evalserve_service.tasks.catalogue import OWN_COLUMNS
from evalserve_service.tasks.inputs import Column, Inputs, Labels, ModelInput

_POINTER = "/runs"
_FEW_VALUES = 20


def _refuse_shared_rows(runs: list[StoredRun]) -> None:
    holders: dict[str, str] = {}
    for run in runs:
        for origin in origins(run):
            if origin in holders:
                twice = (
                    f"names {quoted(run.id)} more than once"
                    if holders[origin] == run.id
                    else f"has {quoted(holders[origin])} and {quoted(run.id)}, which were made from the same rows"
                )
                raise InvalidRequest(f"runs {twice}, so those rows would count twice.", _POINTER)
            holders[origin] = run.id


def _refuse_copies(runs: list[StoredRun], held: list[Held]) -> None:
    """Two days can have the same few grades by chance, but not the same many scores."""
    firsts: dict[tuple[object, ...], str] = {}
    for run, each in zip(runs, held, strict=True):
        outputs = each.rows.select("^model_.*$")
        is_fine = any(column.n_unique() > _FEW_VALUES for column in outputs)
        content = outputs.with_columns(each.rows["label"]).hash_rows().sort().to_numpy().tobytes()
        first = firsts.setdefault((hash(content),) if is_fine else (run.provenance.data_sha256, run.as_of), run.id)
        if first != run.id:
            detail = f"The runs {quoted(first)} and {quoted(run.id)} hold the same data, which would count twice."
            raise InvalidRequest(f"{detail} Leave one run out.", _POINTER)


def _refuse_overlaps(runs: list[StoredRun], held: list[Held]) -> None:
    """Between runs that read their labels, or their grades, from the same column of one table."""
    seen: dict[str, pl.Series] = {}
    for run, each in zip(runs, held, strict=True):
        table, asked = run.provenance.dataset or run.provenance.file_sha256, run.request
        if table:
            read = asked.get("labels") or asked.get("target") or [asked.get("scores"), asked.get("models")]
            earlier = seen.get(key := repr((table, read)), each.rows["row"].clear())
            if count := each.rows["row"].is_in(earlier.implode()).sum():
                detail = f"{count:,} rows of this run are also in an earlier run, and would count twice."
                raise InvalidRequest(f"{detail} Leave one run out, or give each run row_ids.", each.pointer)
            seen[key] = pl.concat([earlier, each.rows["row"]])


def stacked_inputs(request: EvaluationRequest, runs: list[StoredRun], limits: Limits) -> tuple[Inputs, Target]:
    if any(run.predictions.layout.n_labelled for run in runs):
        detail = (
            "Runs with proxies cannot be stacked, because their labelled rows would not be a random sample of all rows."
        )
        raise InvalidRequest(detail, "/combine")
    _refuse_shared_rows(runs)
    scored, target = held_runs(request, runs)
    if not (has_row_ids := all("row_id" in each.rows for each in scored)):
        _refuse_copies(runs, scored)
        _refuse_overlaps(runs, scored)
    held = [replace(each, name=None, rows=pl.concat([each.rows, each.unscored])) for each in scored]
    inputs = Inputs(
        Labels(_stacked([each.spelled("label") for each in held]).values, _POINTER),
        _models(held, target, request),
        slices=_slices(held, [run.id for run in runs], request, limits),
        own={name: _stacked([each.rows[name] for each in held]) for name in OWN_COLUMNS if name in held[0].rows},
        n_dropped=sum(each.layout.n_dropped for each in held),
        lost_share=max(each.layout.unscored.share for each in held),
    )
    if has_row_ids:
        row_ids = _stacked([each.rows["row_id"].cast(pl.String) for each in held])
        # A row that several runs hold is one draw, and not several.
        is_distinct = row_ids.values.drop_nulls().n_unique() == row_ids.values.count()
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
    if any("group" in each.rows for each in held):
        inputs.groups = _stacked([_groups(each) for each in held])
    if any(split_numbers(each.rows) is not None for each in held):
        inputs.splits = Column(_stacked(list(map(_splits, held))).values.rank("dense").cast(pl.Int64), _POINTER)
        inputs.folds_are_periods = any(each.layout.folds_are_periods for each in held)
    for field, column in (("weights", "weight"), ("groups", "group")):
        is_mixed = len({column in each.rows for each in held}) > 1 or any(field in each.layout.mixed for each in held)
        if is_mixed and getattr(request, field) is None:
            inputs.mixed.append(field)  # type: ignore[arg-type]
    is_scored = np.concatenate([np.arange(each.rows.height) < each.n_rows for each in held])
    if not is_scored.all():
        inputs = set_aside(inputs, is_scored, ~is_scored)
    return with_own_columns(inputs, request, limits), target


def _stacked(pieces: Sequence[pl.Series]) -> Column:
    return Column(pl.concat([piece.alias("") for piece in pieces]), _POINTER)


def _groups(held: Held) -> pl.Series:
    """A group's name means the same group in every run. A row without a group is its run's own."""
    if "group" in held.rows:
        return held.rows["group"].cast(pl.String)
    return f"{held.pointer}/" + held.rows["query" if "query" in held.rows else "row"].cast(pl.String)


def _splits(held: Held) -> pl.Series:
    """A run without folds is one."""
    own = split_numbers(held.rows)
    return f"{held.pointer}/" + (pl.zeros(held.rows.height, eager=True) if own is None else own.fill_null(0)).cast(
        pl.String
    )


def _slices(held: Sequence[Held], ids: list[str], request: EvaluationRequest, limits: Limits) -> dict[str, Column]:
    """Those that all runs have, and `run`."""
    found = {}
    for name in (name for name in held[0].layout.slices if all(name in each.layout.slices for each in held)):
        pieces = [each.rows[each.layout.slices[name]] for each in held]
        if all(piece.dtype == pieces[0].dtype for piece in pieces):
            found[name] = stored_slice(_stacked(pieces).values, _POINTER, limits)
        else:  # one run may spell a value otherwise than the next
            texts = [piece.cast(pl.String) for piece in pieces]
            is_exact = name in request.exact_slices or any(two_spellings(each.unique()) for each in texts)
            found[name] = Column(as_slice(_stacked(texts).values, _POINTER, limits, is_exact), _POINTER)
    sizes = (each.rows.height for each in held)
    kind = pl.Enum(ids)
    return found | {
        "run": _stacked([pl.repeat(run, n, dtype=kind, eager=True) for run, n in zip(ids, sizes, strict=True)])
    }


def _models(held: Sequence[Held], target: Target, request: EvaluationRequest) -> list[ModelInput]:
    by_run = [{model.name: model for model in model_inputs(each, target, request)} for each in held]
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
            fix = " Set score_type for all runs." if other.score_type and first.score_type != other.score_type else ""
            raise InvalidRequest(
                f"The model {quoted(first.name)} has {_outputs(first)} in the first run, "
                f"but {described} in this one.{fix}",
                other.pointer,
            )

        if other.direction != first.direction:
            raise differing("direction", first.direction, other.direction)
    given = [part.threshold for part in parts if part.threshold is not None]
    usual = None if first.predictions else default_threshold(first.score_type)
    for threshold in (usual if part.threshold is None else part.threshold for part in parts) if given else ():
        if threshold != given[0]:
            raise differing("threshold", *(getattr(each, "rule", each) for each in (given[0], threshold)))

    def stacked(columns: Sequence[Column | None]) -> Column:
        return _stacked([column.values for column in columns if column])

    return ModelInput(
        first.name,
        _POINTER,
        scores=first.scores and stacked([part.scores for part in parts]),
        class_scores=list(map(stacked, zip(*(part.class_scores for part in parts), strict=True))),
        predictions=first.predictions and stacked([part.predictions for part in parts]),
        threshold=given[0] if given else None,
        score_type=first.score_type,
        direction=first.direction,
        lacks_a_column=any(part.lacks_a_column for part in parts),
        is_out_of_fold=any(part.is_out_of_fold for part in parts),
        variance_factor=max(part.variance_factor for part in parts),
        has_unmet_rule=any(part.has_unmet_rule for part in parts),
        doubt=next(filter(None, (part.doubt for part in parts)), None),
    )


def _outputs(model: ModelInput) -> str:
    scores = [f"scores of the type {model.score_type}"] if model.score_columns else []
    return " and ".join([*scores, *(["predictions"] if model.predictions else [])])
