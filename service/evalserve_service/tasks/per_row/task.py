"""A grade for each row, which the caller has worked out: pass or fail, or a judge's mark."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import Field

from evalserve_service.plots.histograms import histogram_chart
from evalserve_service.plots.plot import Plot, Shown
from evalserve_service.schemas import arrays
from evalserve_service.schemas.base import Name, Request
from evalserve_service.schemas.errors import InvalidRequest, quoted
from evalserve_service.schemas.limits import Limits
from evalserve_service.schemas.options import EvaluationOptions, TargetOptions
from evalserve_service.schemas.predictions import IS_LABELLED, Layout, ModelColumns, Target
from evalserve_service.schemas.results import Histogram, ResultWarning
from evalserve_service.statistics.arrays import Floats
from evalserve_service.statistics.intervals import Bounds
from evalserve_service.statistics.metric_type import MetricType
from evalserve_service.tasks.inputs import Column, Inputs, Labels
from evalserve_service.tasks.per_row.metrics import METRICS, PASS_OR_FAIL, Grades, distribution
from evalserve_service.tasks.per_row.words import as_grades
from evalserve_service.tasks.queries import NO_ROW, check_constant_in_queries
from evalserve_service.tasks.task import Curve, FormOutput, Task

_FEWEST_TO_TELL = 20
_WIDER_SCALE = 'If a grade can be above 1, list the highest in grades, as in {"5": 5}.'


class Grading(Request):
    grades: Annotated[dict[Name, float], Field(max_length=1000)] | None = None
    """For a per-row task: maps each word in the scores to a number. These words need no entry: `pass` and `fail`,
    `correct` and `incorrect`, `yes` and `no`, `true` and `false`, and `C`, `P`, `I` and `N`."""


def _numbers_or_words(values: list[Any]) -> Any:
    """True and false alone are words too, as `grades` may give them other numbers than 1 and 0."""
    kinds = set(map(type, values)) - {type(None)}
    return arrays.Words(values) if str in kinds or kinds == {bool} else arrays.as_grades(values)


def _grades_of(model: ModelColumns, frame: pl.DataFrame) -> pl.Series:
    return frame[model.scores[0]].replace(NO_ROW, None).drop_nulls()


def _has_wider_scale(layout: Layout) -> bool:
    return not all(0 <= grade <= 1 for grade in layout.target.steps)


def _check_one_scale(frame: pl.DataFrame, layout: Layout) -> None:
    """Costs can differ by any factor, but grades of 0 to 1 beside those of 1 to 5, or in percent, are a slip."""
    if len(layout.models) == 1 or layout.target.better == "lower" or _has_wider_scale(layout):
        return
    grades = {model.name: _grades_of(model, frame) for model in layout.models}
    means = {name: each.to_numpy().mean() for name, each in grades.items()}
    best = max(means, key=means.__getitem__)
    for name, own in grades.items():
        if len(own) >= _FEWEST_TO_TELL and own.is_between(0, 1).all() and means[name] > 0 and means[best] > 1:
            raise InvalidRequest(
                f"The grades of {quoted(name)} lie from 0 to 1, but those of {quoted(best)} have the mean "
                f"{means[best]:.3g}. Give all models' grades on one scale. {_WIDER_SCALE}",
                "/scores",
            )


def _check_labelled_alike(frame: pl.DataFrame, n_dropped: int) -> None:
    """Each question counts once, so each must have had the same chance of a true grade."""
    if IS_LABELLED not in frame:
        return
    counts = frame.group_by("query").agg(n=pl.len(), labelled=pl.col(IS_LABELLED).sum())
    sizes = counts["n"].to_numpy().astype(int)
    if (sizes.max() - sizes).sum() > n_dropped and counts["labelled"].is_between(0, counts["n"], "none").any():
        raise InvalidRequest(
            "Some questions have true grades for only part of their samples. A random sample of rows favours the "
            "questions with many samples. Grade all samples of a random set of questions. Or, for the mean over all "
            "rows, give the questions as groups in place of queries.",
            "/queries",
        )


class PerRow(Task):
    name = "per_row"
    description = "a grade for each row"
    needs, takes = ("scores",), ("better", "proxy_scores", "queries", "grades")
    options, watches = Grading, ("id", "epoch")
    form, formats = (FormOutput("scores", "grades", holds="grades"),), ("inspect",)
    usual_names = {
        "queries": "(question|problem|task|prompt)( id)?|id",
        "scores": "grade|passed|correct|result|verdict",
    }
    predictions, range_advice = Grades, _WIDER_SCALE
    parsers = dict.fromkeys(("scores", "proxy_scores"), _numbers_or_words)
    example = {"models": [{"name": "old", "scores": [1, 0, 0, 1, 1, 0]}, {"name": "new", "scores": [1, 1, 0, 1, 1, 1]}]}
    metrics = METRICS
    default_metrics = main_metrics = ("mean",)
    curves = {"distribution": Curve(distribution, Histogram, "values")}

    def target(self, labels: Labels, predictions: Sequence[Column], options: TargetOptions, limits: Limits) -> Target:
        scale = sorted({*(getattr(options, "grades", None) or {}).values()})
        return Target(task=self.name, better=getattr(options, "better", None) or "higher", steps=scale)

    def encode(self, column: Column, target: Target) -> Floats:
        return np.zeros(len(column.values))

    def as_scores(self, cells: pl.Series, pointer: str, rows: pl.Series | None, options: Any) -> pl.Series:
        return as_grades(cells, pointer, rows, options.grades or {})

    def encode_scores(self, columns: Sequence[Column]) -> list[Floats]:
        (column,) = columns
        Column(column.values.replace(NO_ROW, 0), column.pointer).numbers()
        return [column.values.to_numpy()]

    def check_table(self, watched: pl.DataFrame, request: Any) -> None:
        """As in Inspect's logs. Taken for independent rows, the epochs would make every interval too narrow."""
        is_repeated = watched["id"].n_unique() < watched.height == watched.n_unique()
        if is_repeated and request.queries is None and request.groups is None:
            detail = 'Each id has several epochs, which answer the same question. Set queries: "id".'
            raise InvalidRequest(detail, "/queries")

    def prepare(self, inputs: Inputs, options: EvaluationOptions) -> dict[str, Any]:
        if inputs.queries and (count := inputs.queries.values.null_count()):
            raise InvalidRequest(
                f"Some rows name no question ({count:,} in all). They are not dropped, as they may be the samples that "
                "failed. Give each row its question.",
                inputs.queries.pointer,
            )
        return {}

    def check_rows(self, frame: pl.DataFrame, layout: Layout) -> Iterator[ResultWarning]:
        _check_one_scale(frame, layout)
        if "query" in frame:
            check_constant_in_queries(frame, layout)
            _check_labelled_alike(frame, layout.n_dropped)
        return iter(())

    def check_metric_rows(self, metric: MetricType, frame: pl.DataFrame, layout: Layout, pointer: str) -> None:
        name, _, tries = metric.name.partition("@")
        for model in layout.models if name.startswith("pass") else ():
            rows = frame.filter(pl.col(model.scores[0]) != NO_ROW, IS_LABELLED if IS_LABELLED in frame else True)
            if layout.target.better == "lower" or not rows[model.scores[0]].is_between(0, 1).all():
                raise InvalidRequest(f"{metric.name} needs grades from 0 to 1, where 1 is a pass.", pointer)
            if "query" not in rows and float(tries) > 1:
                raise InvalidRequest(f"{metric.name} needs queries: the question that each row answers.", "/queries")
            question, count = rows["query"].value_counts().sort("count", "query").row(0) if "query" in rows else ("", 1)
            if count < float(tries):
                raise InvalidRequest(
                    f"{metric.name} needs {tries} graded samples of each question, but {quoted(model.name)} has only "
                    f"{count:,} of {quoted(question)}.",
                    pointer,
                )

    def gate_range(self, metric: MetricType, frame: pl.DataFrame, layout: Layout, is_margin: bool) -> Bounds:
        """Seconds may all lie below 1 too, and have a bound of 2. So other fractions limit only a margin on a merit."""
        grades = pl.concat([_grades_of(model, frame) for model in layout.models])
        is_merit = is_margin and layout.target.better != "lower"
        are_shares = (grades.is_between(0, 1) if is_merit else grades.is_in(PASS_OR_FAIL)).all() and grades.sum() > 0
        return (0, 1) if are_shares and not _has_wider_scale(layout) else metric.bounds

    def plots(self, shown: Shown) -> Iterator[Plot]:
        def of_model(model: Any) -> Iterator[Plot]:
            if grades := model.curves.distribution:
                draw = partial(histogram_chart, grades, "Score")
                yield Plot("distribution", "Distribution", "How often each score occurs.", draw)

        return shown.of_each_model(of_model)


TASK = PerRow()
