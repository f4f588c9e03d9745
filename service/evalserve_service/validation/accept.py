"""From a request to a plan. All that can be checked before a fit is checked here."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from evalserve_service.errors import InvalidRequest, listed, pointer_to, quoted
from evalserve_service.evaluation.gates import gated_models
from evalserve_service.limits import Limits
from evalserve_service.metrics.inputs import Ints
from evalserve_service.metrics.measures import metrics_for
from evalserve_service.metrics.registry import METRICS
from evalserve_service.models.encoding import MOST_LEVELS
from evalserve_service.schemas.results import ResultWarning
from evalserve_service.schemas.validation import (
    BiasVarianceRequest,
    CrossValidationRequest,
    FitRequest,
    LearningCurveRequest,
    ModelSpec,
    SweepOptions,
)
from evalserve_service.validation import accept_splits
from evalserve_service.validation.accept_columns import Columns, checked_columns, inline_table, synthetic_columns
from evalserve_service.validation.accept_models import ModelCheck, entry_of, model_names, score_column
from evalserve_service.validation.data import Data
from evalserve_service.validation.plan import ModelPlan, Plan, SplitRule
from evalserve_service.validation.splits import Split, bootstrap_split, count_of_share, share_of
from evalserve_service.validation.steps import ROUND_BATCHES
from evalserve_service.work import Accepted

DEFAULT_METRICS = {"binary": "roc_auc", "multiclass": "balanced_accuracy", "regression": "rmse"}
_ROUNDS_CHECKED = 10
_NOT_WITH_SYNTHETIC = (
    "target",
    "features",
    "exclude",
    "categorical",
    "weights",
    "groups",
    "where",
    "classes",
    "positive_label",
)


def accept(request: FitRequest, table: pl.DataFrame | None, limits: Limits) -> Accepted:
    """`table` is that of the dataset that the request names, if it names one."""
    if isinstance(request, CrossValidationRequest):
        limits.check("max_models", len(request.models), "models", "/models")
        specs = {pointer_to("models", position): spec for position, spec in enumerate(request.models)}
    else:
        specs = {"/model": request.model}
    columns = _columns(request, table, specs, limits)
    plan = _plan(request, columns)
    data = Data(plan, columns.table)
    names = model_names(list(specs.values()))
    checks = [ModelCheck(spec, name, pointer, data) for (pointer, spec), name in zip(specs.items(), names, strict=True)]
    plan.models = [check.model for check in checks]
    if isinstance(request, SweepOptions):
        plan.param, plan.values = checks[0].varied(request.param, request.values, "/param", "/values")
    shown = request.model_dump(mode="json", exclude={"data"})
    if isinstance(request, BiasVarianceRequest):
        splits = _rounds(request, data, limits)
    else:
        cv = accept_splits.with_defaults(request.cv, data)
        shown["cv"] = cv.model_dump(mode="json")
        splits = _splits(SplitRule.model_validate(cv.model_dump(exclude_none=True)), data, limits)
    for check in checks:
        check.settle_scores()
        _check_training_sets(check, splits, limits)
    _check_questions(request, plan, limits)
    plan.warnings += _weight_warnings(data)
    return Accepted(_with_defaults(shown, plan, checks), plan.model_dump(mode="json"), columns.table, plan.fits)


def _columns(request: FitRequest, table: pl.DataFrame | None, specs: dict[str, ModelSpec], limits: Limits) -> Columns:
    entries = [entry_of(spec, pointer) for pointer, spec in specs.items()]
    sources = {"dataset": request.dataset, "data": request.data}
    if isinstance(request, BiasVarianceRequest):
        sources["synthetic"] = request.synthetic  # type: ignore[assignment]
    given = [name for name, source in sources.items() if source is not None]
    if len(given) != 1:
        raise InvalidRequest(f"Give exactly one of {listed(sources)}.", f"/{given[-1] if given else 'dataset'}")
    scores = {key: name for pointer, spec in specs.items() for key, name in score_column(spec, pointer).items()}
    if isinstance(request, BiasVarianceRequest) and request.synthetic:
        unusable = [f"/{name}" for name in _NOT_WITH_SYNTHETIC if getattr(request, name) not in (None, [], {})]
        if unusable := [*unusable, *scores, *(["/task"] if request.task not in (None, "regression") else [])]:
            raise InvalidRequest(f"Synthetic data is a regression on x alone. Leave out {unusable[0]}.", unusable[0])
        return synthetic_columns(request.synthetic)
    table = inline_table(request.data, limits) if request.data is not None else table
    assert table is not None
    return checked_columns(request, table, scores, entries, limits)


def _plan(request: FitRequest, columns: Columns) -> Plan:
    features = (columns.table[f"x{position}"] for position in range(len(columns.features)))
    return Plan(
        target=columns.target,
        fit_order=columns.fit_order,
        features=columns.features,
        n=columns.table.height,
        n_dropped=columns.n_dropped,
        width=sum(min(values.n_unique(), MOST_LEVELS) if values.dtype == pl.String else 1 for values in features),
        metric=request.metric or DEFAULT_METRICS[columns.target.task],
        seed=request.seed,
        confidence=request.confidence,
        curve_points=request.curve_points,
        importance=request.importance,
        gates=request.gates,
        sizes=request.sizes if isinstance(request, LearningCurveRequest) else [],
    )


def _splits(rule: SplitRule, data: Data, limits: Limits) -> list[Split]:
    plan = data.plan
    plan.rule, plan.n_splits = rule, accept_splits.count_splits(data, rule)
    limits.check("max_fits", plan.fits, "fits", "/cv")
    accept_splits.check_size(data, limits, "/cv")
    if plan.is_pooled or not (plan.values or plan.sizes):
        kept = int(data.n * rule.repeats * (rule.test_size or 1)) * len(plan.variants) * len(plan.models)
        limits.check("max_rows", kept, "out-of-fold predictions", "/cv")
    splits = accept_splits.checked_splits(data, rule)
    plan.warnings += accept_splits.missing_class_warnings(data, splits)
    return splits


def _rounds(request: BiasVarianceRequest, data: Data, limits: Limits) -> list[Split]:
    """The first few rounds, which stand for the rest."""
    plan, cv = data.plan, request.cv
    if cv.scheme in ("time_series", "predefined") or cv.order_by or cv.column:
        raise InvalidRequest("The rounds are drawn at random, so they cannot follow time or a column.", "/cv")
    plan.n_splits = request.rounds
    limits.check("max_fits", plan.fits, "fits", "/rounds")
    accept_splits.check_size(data, limits, "/rounds")
    if request.synthetic:
        plan.n, plan.noise = request.synthetic.n_points, request.synthetic.noise
        return [Split(0, 0, data.n, np.arange(plan.n, data.n))]
    if data.n < 2 or (data.truth.groups is not None and not data.truth.groups.any()):
        raise InvalidRequest(
            "A bootstrap needs at least two rows, or two groups.", "/groups" if data.n > 1 else "/target"
        )
    kept = data.n * max(len(plan.fit_order), 1) * len(plan.values) * min(request.rounds, ROUND_BATCHES)
    limits.check("max_rows", kept, "sums of out-of-bag predictions", "/values")
    return [bootstrap_split(data, number) for number in range(min(request.rounds, _ROUNDS_CHECKED))]


def _check_training_sets(check: ModelCheck, splits: Sequence[Split], limits: Limits) -> None:
    data, sizes = check.data, check.data.plan.sizes or [1.0]
    counts = [split.n_train for split in splits]
    fewest, most = count_of_share(min(sizes), min(counts)), count_of_share(max(sizes), max(counts))
    if not fewest:
        raise InvalidRequest(
            f"A share of {min(sizes):g} of {min(counts):,} training rows is no row. Start with a larger size.",
            pointer_to("sizes", sizes.index(min(sizes))),
        )

    def trainings() -> Iterator[Ints]:
        return (split.train if size == 1 else share_of(data, split, size) for split in splits for size in sizes)

    stop_shares = {params["validation_fraction"] for params in check.settings() if params.get("early_stopping")}
    if check.model.inner_folds or stop_shares:
        fewest = accept_splits.fewest_rows(data, trainings(), check.model.inner_folds, stop_shares, check.pointer)
    check.check_sizes(fewest, most, limits)


def _check_metric(metric: str, model: ModelPlan, plan: Plan, pointer: str) -> None:
    task = plan.target.task
    available = metrics_for(task, task != "regression", model.is_probability)
    if metric in available:
        return
    if METRICS[metric].needs == "probabilities" and task in METRICS[metric].tasks:
        cause = f"{metric} needs probabilities, which the model {quoted(model.name)} does not give."
    else:
        cause = f"{metric} is no metric of a {task} task's validation."
    raise InvalidRequest(f"{cause} Use one of {listed(available, len(available))}.", pointer)


def _check_questions(request: FitRequest, plan: Plan, limits: Limits) -> None:
    for model in plan.models:
        _check_metric(plan.metric, model, plan, "/metric")
    if METRICS[plan.metric].direction == "none":
        raise InvalidRequest(f"Neither more nor less {plan.metric} is better, so it cannot rank models.", "/metric")
    if isinstance(request, BiasVarianceRequest) and plan.fit_order and not plan.models[0].is_probability:
        raise InvalidRequest("Classes are scored by Brier's loss, so the model must give probabilities.", "/model/type")
    if not isinstance(request, CrossValidationRequest):
        if asked := "gates" if plan.gates else "importance" if plan.importance else None:
            raise InvalidRequest(f"A curve has no one model to give {asked} of. Cross-validate one.", f"/{asked}")
        return
    if plan.importance and plan.is_leave_one_out:
        raise InvalidRequest("One test row cannot be permuted. Use a k-fold scheme for importance.", "/importance")
    curves = len(plan.models) * (len(plan.fit_order) if plan.target.task == "multiclass" else 1)
    points = min(plan.curve_points, plan.n) if plan.is_pooled else plan.curve_points
    limits.check("max_curve_points", curves * points, "curve points", "/curve_points")
    models = {model.name: model for model in plan.models}
    for position, gate in enumerate(plan.gates):
        pointer = pointer_to("gates", position)
        for name in filter(None, (*gated_models(gate, list(models), pointer), gate.versus)):
            _check_metric(gate.metric, models[name], plan, f"{pointer}/metric")


def _weight_warnings(data: Data) -> list[ResultWarning]:
    if data.truth.weights is None:
        return []
    message = "This type takes no weights, so it is fitted without them. Its measures do use them."
    unweighted = (model for model in data.plan.models if not model.entry.uses_weights)
    return [ResultWarning(code="weights_not_used_in_fit", message=message, model=model.name) for model in unweighted]


def _with_defaults(shown: dict[str, Any], plan: Plan, checks: Sequence[ModelCheck]) -> dict[str, Any]:
    models = [check.shown() for check in checks]
    target = {"task": plan.target.task, "classes": plan.target.classes or None}
    shown |= {**target, "positive_label": plan.target.positive_label, "metric": plan.metric, "data": None}
    shown["features"] = plan.features if plan.noise is None and plan.features else None
    return shown | ({"models": models} if "models" in shown else {"model": models[0]})
