"""The metrics at the threshold that a rule picks."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any

import polars as pl
from pydantic import Field

from evalserve_service.evidence.rows import RowEvidence
from evalserve_service.plots.plot import Shown
from evalserve_service.questions.question import Case, Labelled, Question, Section, by_model
from evalserve_service.schemas.base import Answer, Request
from evalserve_service.schemas.errors import InvalidRequest
from evalserve_service.schemas.predictions import Layout
from evalserve_service.schemas.questions import OperatingRule
from evalserve_service.schemas.results import Metric
from evalserve_service.schemas.wording import count, exact, percent, rounded, rule, with_interval
from evalserve_service.statistics.scope import together
from evalserve_service.tasks.catalogue import TASKS

_MOST_SENTENCES = 3


class OperatingPoint(Answer):
    rule: str
    value: float | None = None
    threshold: float | None = None
    tp: float | None = None
    fp: float | None = None
    fn: float | None = None
    tn: float | None = None
    objective: Metric | None = None
    """The quantity that the rule optimises, such as the significance or the cost per row. Null for a rule that only
    sets a lower or upper limit."""
    metrics: dict[str, Metric] = {}
    metrics_at_prevalence: dict[str, Metric] = {}
    """The metrics at the same threshold, reweighted to the request's `prevalence` if it has one."""
    reason: str | None = None
    """Why no threshold meets the rule."""


class _Asks(Request):
    operating_points: Annotated[list[OperatingRule], Field(max_length=100)] = []


def _point(evidence: RowEvidence, rule: OperatingRule) -> OperatingPoint:
    point = OperatingPoint(rule=rule.rule, value=rule.value)
    if (cut := evidence.cut(rule)) is None:
        point.reason = evidence.no_cut
        return point
    point.threshold, point.objective, point.metrics = cut.chosen.threshold, cut.objective(), cut.metrics()
    (point.tn, point.fp), (point.fn, point.tp) = cut.called.counts.tolist()
    if prevalence := evidence.inference.options.prevalence:
        point.metrics_at_prevalence = cut.at_prevalence(prevalence).metrics()
    return point


def _label(point: OperatingPoint) -> Labelled:
    if point.threshold is None:
        return Labelled(rule(point.rule, point.value), [str(point.reason)])
    counts = ", ".join(f"{cell} {count(getattr(point, cell))}" for cell in ("tp", "fp", "fn", "tn"))
    return Labelled(rule(point.rule, point.value), [f"threshold {exact(point.threshold)}", counts])


def _points(shown: Shown) -> Iterator[tuple[OperatingPoint, str]]:
    """Also that of a rule that is a model's `threshold`; each with the words that say whose it is."""
    for model, own in zip(shown.models, shown.asked.get("models") or [{}] * len(shown.models), strict=False):
        whose, matrix = f" for {model.name}" * (len(shown.models) > 1), model.confusion_matrix
        asked = dict(own).get("threshold") or shown.asked.get("threshold")
        asked = dict(asked) if isinstance(asked, dict | OperatingRule) else {}
        if "rule" in asked and matrix and not hasattr(model, "folds"):  # each fold has a cut of its own
            point = OperatingPoint(rule=asked["rule"], value=asked["value"], threshold=matrix.threshold)
            yield point.model_copy(update={"metrics": model.metrics}), whose
        yield from ((point, whose) for point in model.operating_points)


def _in_words(point: OperatingPoint, whose: str) -> str:
    metrics = point.metrics_at_prevalence or point.metrics
    names = dict.fromkeys(["specificity" if point.rule.startswith("specificity") else "precision", "recall"])
    found = ((name, each) for name in names if (each := metrics.get(name)))
    values = ", ".join(f"{name} {with_interval(each.value, each.ci)}" for name, each in found if each.value is not None)
    return f"Cut{whose} at {rounded(point.threshold or 0)}{': ' * bool(values)}{values}."


class OperatingPoints(Question):
    name, holds, asks, merges = "operating_points", (list[OperatingPoint], []), _Asks, True
    leads = True

    def check(self, options: Any, layout: Layout, frame: pl.DataFrame) -> dict[str, Any]:
        has_scores = any(model.scores for model in layout.models)
        if options.operating_points and not (TASKS[layout.target.task].has_threshold and has_scores):
            raise InvalidRequest("operating_points needs scores and a binary task.", "/operating_points")
        return {}

    def answer(self, case: Case) -> dict[str, list[OperatingPoint]]:
        rules = case.options.operating_points
        return case.of_each_model(self.name, lambda rows: together(partial(_point, rows, each) for each in rules))

    def opening(self, shown: Shown) -> Iterator[str]:
        unmet = [(point, whose) for point, whose in _points(shown) if point.threshold is None]
        for point, whose in unmet[:_MOST_SENTENCES]:
            yield f"No cut{whose} meets the rule {rule(point.rule, point.value)}."

    def sentences(self, shown: Shown) -> Iterator[str]:
        met = [_in_words(point, whose) for point, whose in _points(shown) if point.threshold is not None]
        return iter(met[:_MOST_SENTENCES])

    def sections(self, shown: Shown) -> Iterator[Section]:
        usual, note = ("recall", "specificity", "precision", "f1"), ""
        if prevalence := shown.asked.get("prevalence"):
            note = f"These metrics are for deployment, with {percent(prevalence)} positives. "
            note += "Only the counts are those of the rows."
        held = "metrics_at_prevalence" if prevalence else "metrics"
        headings, rows = by_model(shown, self.name, "Rule", _label, usual, held)
        objectives = [point.objective for model in shown.models for point in model.operating_points]
        if any(objectives):
            headings, rows = (
                [*headings, "Objective"],
                [[*row, each] for row, each in zip(rows, objectives, strict=True)],
            )
        yield Section("Operating points", headings, rows, note)


QUESTION = OperatingPoints()
