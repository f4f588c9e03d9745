"""The curves and their plots. At the horizon the task is a binary one, with weights for censoring."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from evalserve_service.plots.lines import overlay
from evalserve_service.plots.plot import Plot, Shown, Spec
from evalserve_service.plots.style import chart, number, rows_of
from evalserve_service.schemas.base import Answer
from evalserve_service.schemas.wording import rounded
from evalserve_service.statistics.arrays import Bools, Floats
from evalserve_service.statistics.curves import Columns, CurveDetail
from evalserve_service.statistics.rows import Truth
from evalserve_service.tasks.classes import curve_schemas, curves
from evalserve_service.tasks.classes.calibration_plots import calibration_plots
from evalserve_service.tasks.classes.predictions import BinaryPredictions
from evalserve_service.tasks.classes.roc_plots import roc_plots
from evalserve_service.tasks.survival.censoring import Censoring
from evalserve_service.tasks.survival.predictions import EVENT, Risks
from evalserve_service.tasks.task import Curve

_MOST_TIMES = 200


class ByRisk(Answer):
    """The share of rows that have had the event over time, for each quartile group of the scores. Tied scores may leave
    fewer than four groups."""

    times: list[float]
    mean_scores: list[float]
    """The mean score of each group, from the lowest risk to the highest."""
    shares: list[list[float | None]]
    """For each group, the share that has had the event by each of `times`. Null once no row of the group is still
    followed up."""


def _of_binary(
    curve: Callable[[BinaryPredictions, CurveDetail], Columns | None], p: Risks, detail: CurveDetail
) -> Columns | None:
    if p.at_horizon is None or not p.at_horizon.is_case.any():
        return None
    weights = p.at_horizon.weights(p.censoring) * p.sample.scale
    truth = Truth(p.at_horizon.is_case.view(np.uint8), 2, weights, p.truth.groups)
    return curve(BinaryPredictions(truth, p.output, replace(p.options, keep_order=False)), detail)


def _incidence(p: Risks, rows: Bools, at: Floats) -> Any:
    """Aalen and Johansen (1978). Without competing events it is 1 less Kaplan and Meier's curve."""
    (steps, times), weights = p.timeline, p.weights * rows
    curve = Censoring(steps, p.censoring.is_censored, weights)
    events = curve.by_step(weights * (p.truth.values == EVENT))
    shares = np.append(0, np.where(events != 0, events / curve.followed[:-1], 0).cumsum()) / weights.sum()
    return np.where(at <= times[steps[rows].max()], shares[times.searchsorted(at, "right")].clip(0, 1), None)


def by_risk(p: Risks, detail: CurveDetail) -> Columns | None:
    by_rank, times = np.bincount(p.ranks, p.weights.clip(0)), p.timeline[1]
    quarters = (4 * (by_rank.cumsum() - by_rank / 2) / by_rank.sum()).astype(int).clip(max=3)[p.ranks]
    members = [rows for quarter in range(4) if p.weights[rows := quarters == quarter].sum() > 0]
    most = len(times) if detail.points is None else min(detail.points, _MOST_TIMES) - 1
    at = np.unique(np.append(0, times if len(times) <= most else np.linspace(0, times[-1], most + 1)))
    scores = p.output.scale.sign * p.predicted
    return {
        "times": at,
        "mean_scores": np.array([np.average(scores[rows], weights=p.weights[rows]) for rows in members]),
        "shares": np.array([_incidence(p, rows, at) for rows in members]),
    }


CURVES = {
    "by_risk": Curve(by_risk, ByRisk, "scores"),
    "roc": Curve(partial(_of_binary, curves.roc), curve_schemas.RocCurve, "scores"),
    "calibration": Curve(partial(_of_binary, curves.reliability), curve_schemas.CalibrationCurve, "probabilities"),
    "net_benefit": Curve(partial(_of_binary, curves.net_benefit), curve_schemas.NetBenefitCurve, "probabilities"),
}


def _by_risk_chart(curve: ByRisk) -> Spec:
    lines = {
        f"{place}: mean score {rounded(score)}": [
            row for row in rows_of(time=curve.times, share=shares) if row["share"] is not None
        ]
        for place, (score, shares) in enumerate(zip(curve.mean_scores, curve.shares, strict=True), 1)
    }
    x, y = number("time", "Time"), number("share", "Share that has had the event")
    return chart(
        [overlay(lines, x, y, interpolate="step-after")], "The quarters of the scores, from the lowest risk up."
    )


def plots(shown: Shown) -> Iterator[Plot]:
    def of_model(model: Any) -> Iterator[Plot]:
        if curve := model.curves.by_risk:
            about = "A good model's quarters lie far apart, with the highest risk on top."
            yield Plot("by_risk", "Events over time, by risk", about, partial(_by_risk_chart, curve))

    yield from shown.of_each_model(of_model)
    for plot in (*roc_plots(shown.models), *calibration_plots(shown.models)):
        yield replace(plot, title=f"{plot.title}, at the horizon")
