"""Checks that what a request asks of the predictions can be answered, within the limits. Fits take them too."""

from typing import Any

import polars as pl

from evalserve_service.errors import InvalidRequest, OverLimit, listed
from evalserve_service.evaluation.check_gates import checked_contrast, checked_gate, needs_bootstrap
from evalserve_service.evaluation.selection import asked_metrics, check_selection, named_metrics
from evalserve_service.limits import Limits
from evalserve_service.metrics.bootstrap import fewest_resamples
from evalserve_service.schemas.evaluation import EvaluationOptions
from evalserve_service.schemas.predictions import Layout
from evalserve_service.schemas.questions import Contrast, Gate
from evalserve_service.tasks.catalogue import TASKS
from evalserve_service.tasks.task import Task

RESAMPLES_FOR_GATES = 1000


def check_questions(layout: Layout, options: EvaluationOptions, frame: pl.DataFrame, limits: Limits) -> None:
    """`frame` has the labels and the slices. In `options`, each metric's key takes the place of its name."""
    task = TASKS[layout.target.task]
    has_scores = any(model.scores for model in layout.models)
    suits = {"threshold": task.cuts_scores, "max_fpr": task.has_threshold, "operating_points": task.has_threshold}
    for name, is_suited in suits.items():
        if getattr(options, name) not in (None, []) and not (is_suited and has_scores):
            raise InvalidRequest(f"{name} needs scores and a binary task.", f"/{name}")
    if options.prevalence:
        _check_prevalence(task, frame)
    if options.direction and not has_scores:
        raise InvalidRequest("direction needs scores.", "/direction")
    if unknown := [name for name in options.exact_slices if name not in layout.slices]:
        raise InvalidRequest(f"There is no slice named {listed(unknown)}.", "/exact_slices")
    check_selection(task, options, layout.models)
    options.gates = [
        checked_gate(gate, layout, options, frame, f"/gates/{number}") for number, gate in enumerate(options.gates)
    ]
    options.contrasts = [
        checked_contrast(each, layout, options, frame, f"/contrasts/{i}") for i, each in enumerate(options.contrasts)
    ]
    asked = [(name, "/metrics") for name in named_metrics(options)]
    asked += [(each.metric, f"/contrasts/{i}/metric") for i, each in enumerate(options.contrasts)]
    asked += [(each.metric, f"/gates/{i}/metric") for i, each in enumerate(options.gates) if each.of_class is None]
    for name, pointer in asked:
        task.check_metric(task.metric(name), layout.target, pointer)
    if layout.n_split is None and any(needs_bootstrap(gate, task) for gate in options.gates):
        layout.gate_resamples = min(RESAMPLES_FOR_GATES, limits.max_resamples)
    resamples = options.bootstrap or layout.gate_resamples
    if options.gates and 0 < resamples < (fewest := fewest_resamples(options.confidence)):
        raise InvalidRequest(
            f"{resamples:,} resamples cannot decide a gate at this confidence. Ask for {fewest:,} or more.",
            "/bootstrap",
        )
    limits.check("max_resamples", options.bootstrap, "resamples", "/bootstrap")
    _check_size(layout, options, frame.height, limits)


def show_checked(shown: dict[str, Any], options: EvaluationOptions) -> None:
    """Puts the metrics' keys into the request as its run shows it."""
    shown["metrics"] = options.metrics
    asked: list[Gate | Contrast] = [*options.gates, *options.contrasts]
    for fields, each in zip([*shown["gates"], *shown.get("contrasts", ())], asked, strict=True):
        fields["metric"] = each.metric


def check_curve_points(layout: Layout, options: EvaluationOptions, n: int, limits: Limits) -> None:
    curves = (
        sum(len(model.scores) or not layout.target.classes for model in layout.models) if options.curves != [] else 0
    )
    points = n if options.full_curves else min(n, options.curve_points)
    limits.check(
        "max_curve_points", points * curves, "curve points", "/full_curves" if options.full_curves else "/curve_points"
    )


def _check_size(layout: Layout, options: EvaluationOptions, n: int, limits: Limits) -> None:
    check_curve_points(layout, options, n, limits)
    task = TASKS[layout.target.task]
    # A metric may keep a number for each row, and a parameter lets a request name any number of them.
    named = {*named_metrics(options), *asked_metrics(task, options)} - set(task.defaults(options))
    if 8 * n * len(named) * len(layout.models) > limits.max_unpacked_bytes:
        raise OverLimit(
            f"{len(named)} added metrics of {n:,} rows take more than 16 times the largest request. "
            "Ask for fewer metrics or models, or raise EVALSERVE_MAX_BODY_MB.",
            "/metrics",
        )


def _check_prevalence(task: Task, frame: pl.DataFrame) -> None:
    if not task.has_threshold:
        raise InvalidRequest("prevalence needs a binary task.", "/prevalence")
    if frame["label"].min() == frame["label"].max():
        raise InvalidRequest("prevalence reweights the two classes, but the rows hold only one.", "/prevalence")
