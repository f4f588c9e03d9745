"""The metrics with the classes reweighted to their shares in deployment."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from evalserve_service.evidence.rows import RowEvidence
from evalserve_service.plots.plot import Shown
from evalserve_service.questions.question import Case, MetricKey, Question, Section
from evalserve_service.schemas.base import Answer
from evalserve_service.schemas.errors import InvalidRequest
from evalserve_service.schemas.options import EvaluationOptions
from evalserve_service.schemas.predictions import Layout
from evalserve_service.schemas.results import Metric
from evalserve_service.schemas.wording import percent, with_interval
from evalserve_service.tasks.catalogue import TASKS, Curves


class AtPrevalence(Answer):
    prevalence: float
    metrics: dict[str, Metric]
    curves: Curves


class Prevalence(Question):
    name, holds, merges = "at_prevalence", (AtPrevalence | None, None), True

    def is_asked(self, options: EvaluationOptions) -> bool:
        return bool(options.prevalence)

    def check(self, options: EvaluationOptions, layout: Layout, frame: pl.DataFrame) -> dict[str, Any]:
        if options.prevalence and not TASKS[layout.target.task].has_threshold:
            raise InvalidRequest("prevalence needs a binary task.", "/prevalence")
        if options.prevalence and frame["label"].min() == frame["label"].max():
            raise InvalidRequest("prevalence reweights the two classes, but the rows hold only one.", "/prevalence")
        return {}

    def answer(self, case: Case) -> dict[str, AtPrevalence]:
        def deployed(rows: RowEvidence) -> AtPrevalence:
            moved = rows.at_prevalence(case.options.prevalence)
            found = moved.predictions.scope.each(("metrics", "curves"), lambda part: getattr(moved, part)())
            return AtPrevalence(prevalence=case.options.prevalence, **found)

        return case.of_each_model(self.name, deployed)

    def sentences(self, shown: Shown) -> Iterator[str]:
        model = next((each for name in shown.main for each in shown.best_first(name) if each.at_prevalence), None)
        if model and (found := model.at_prevalence.metrics.get("precision")) and found.value is not None:
            share, value = percent(model.at_prevalence.prevalence), with_interval(found.value, found.ci)
            yield f"In deployment, with {share} positives, {shown.whose(model.name)} precision would be {value}."

    def sections(self, shown: Shown) -> Iterator[Section]:
        if moved := {model.name: model.at_prevalence for model in shown.models if model.at_prevalence}:
            names = dict.fromkeys(name for each in moved.values() for name in each.metrics)
            rows = [[MetricKey(name), *(each.metrics.get(name) for each in moved.values())] for name in names]
            title = f"In deployment, with {percent(next(iter(moved.values())).prevalence)} positives"
            yield Section(title, ["Metric", *moved], rows, is_open=False)


QUESTION = Prevalence()
