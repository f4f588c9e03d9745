"""Checks that a request can be answered from its predictions, within the limits. Fitting runs use them too."""

from typing import Any

import polars as pl

from evalserve_service.evaluation.requests import CheckedOptions
from evalserve_service.evidence.selection import asked_metrics, checked_metrics, named_metrics
from evalserve_service.questions.catalogue import QUESTIONS, Asked
from evalserve_service.schemas.errors import InvalidRequest, OverLimit
from evalserve_service.schemas.limits import Limits
from evalserve_service.schemas.options import EvaluationOptions
from evalserve_service.schemas.predictions import Layout
from evalserve_service.schemas.questions import Contrast, Gate
from evalserve_service.statistics.bootstrap import fewest_resamples
from evalserve_service.tasks.catalogue import TASKS

RESAMPLES_FOR_GATES = 1000


def checked_options(layout: Layout, options: CheckedOptions, frame: pl.DataFrame, limits: Limits) -> CheckedOptions:
    """With each metric's key in place of its name. `frame` has the labels and the slices."""
    task, has_scores = TASKS[layout.target.task], any(model.scores for model in layout.models)
    for name, is_suited in {"threshold": task.cuts_scores, "max_fpr": task.has_threshold}.items():
        if getattr(options, name) is not None and not (is_suited and has_scores):
            raise InvalidRequest(f"{name} needs scores and a binary task.", f"/{name}")
    if options.direction and not has_scores:
        raise InvalidRequest("direction needs scores.", "/direction")
    settled: dict[str, Any] = {"metrics": checked_metrics(task, options, layout.models)}
    for question in QUESTIONS:
        settled |= question.check(options, layout, frame)
    options = options.model_copy(update=settled)
    for name in named_metrics(options):
        task.check_metric(task.metric(name), layout.target, "/metrics")
    for name in dict.fromkeys([*named_metrics(options), *asked_metrics(task, options)]):
        task.check_metric_rows(task.metric(name), frame, layout, "/metrics")
    limits.check("max_resamples", options.bootstrap, "resamples", "/bootstrap")
    _check_size(layout, options, frame.height, limits)
    return options


def check_resamples(count: int, options: EvaluationOptions) -> None:
    if options.gates and 0 < count < (fewest := fewest_resamples(options.confidence)):
        detail = f"{count:,} resamples cannot decide a gate at this confidence. Ask for {fewest:,} or more."
        raise InvalidRequest(detail, "/bootstrap")


def show_checked(shown: dict[str, Any], options: EvaluationOptions) -> None:
    """Puts the metrics' keys into the request as its run shows it."""
    shown["metrics"] = options.metrics
    shown |= options.model_dump(mode="json", include={name for name in Asked.model_fields if shown.get(name)})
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
            f"{len(named)} added metrics of {n:,} rows take more than 16 times the request size limit. Ask for fewer "
            "metrics or models, or raise EVALSERVE_MAX_BODY_MB.",
            "/metrics",
        )
