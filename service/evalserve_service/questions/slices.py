"""The metrics again for each value of a slice."""

import math
from collections.abc import Iterator
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple

import polars as pl

from evalserve_service.evidence.slices import Slice
from evalserve_service.evidence.warnings import has_few_events, tail_warnings, thin_slice_warnings
from evalserve_service.plots.parts import WIDE, best_case, by_part, choices_in, parts_by_model, slice_axis, slice_name
from evalserve_service.plots.plot import Plot, Shown
from evalserve_service.questions.question import Case, Labelled, Question, Section, by_model
from evalserve_service.schemas.base import Answer
from evalserve_service.schemas.errors import InvalidRequest, listed
from evalserve_service.schemas.options import EvaluationOptions
from evalserve_service.schemas.predictions import Layout
from evalserve_service.schemas.results import Metric
from evalserve_service.schemas.wording import count, exact, in_a_row, with_interval
from evalserve_service.statistics.estimates import heavy_tailed
from evalserve_service.statistics.intervals import critical_value

_MOST_IN_THEIR_ORDER = 24


class SliceResult(Answer):
    by: str
    value: str
    n: int
    threshold: float | None = None
    """The threshold used for the confusion-matrix metrics. Null if hard predictions or the highest class score decide
    the class."""
    metrics: dict[str, Metric]


class _Part(NamedTuple):
    results: dict[str, SliceResult]  # by model, as are the next
    heavy_tailed: dict[str, list[str]]
    is_thin: bool


def _part(case: Case, by: str, sliced: Slice, value: str) -> _Part:
    models = sliced.part(value)
    metrics = case.scope.of(by, value).each(models, lambda name: models[name].metrics())
    results = {
        name: SliceResult(
            by=by, value=value, n=sliced.sizes[value], threshold=own.predictions.threshold, metrics=metrics[name]
        )
        for name, own in models.items()
    }
    tails = {name: heavy_tailed(own.predictions, own.selection.metrics) for name, own in models.items()}
    return _Part(results, tails, has_few_events(next(iter(models.values())).predictions))


def _parts(case: Case, by: str) -> dict[str, _Part]:
    sliced = Slice(case.frame[case.layout.slices[by]], case.rows)
    return case.scope.of("values", by).each(sliced.sizes, partial(_part, case, by, sliced))


def _interval(part: SliceResult, metric: str) -> object:
    return metric in part.metrics and part.metrics[metric].ci


class Slices(Question):
    name, holds, merges = "slices", (list[SliceResult], []), True

    def check(self, options: EvaluationOptions, layout: Layout, frame: pl.DataFrame) -> dict[str, Any]:
        if unknown := [name for name in options.exact_slices if name not in layout.slices]:
            raise InvalidRequest(f"There is no slice named {listed(unknown)}.", "/exact_slices")
        return {}

    def answer(self, case: Case) -> dict[str, list[SliceResult]]:
        found = case.scope.of(self.name).each(case.layout.slices, partial(_parts, case))
        parts = [(f"{by}={value}", part) for by, own in found.items() for value, part in own.items()]
        case.warnings.extend(thin_slice_warnings([name for name, part in parts if part.is_thin]))
        for model, rows in case.rows.items():
            case.warnings.extend(tail_warnings(model, rows, {name: part.heavy_tailed[model] for name, part in parts}))
        return {model: [part.results[model] for _, part in parts] for model in case.rows}

    def sentences(self, shown: Shown) -> Iterator[str]:
        """Of the best model. The weakest slice is the one whose interval allows the least."""
        name = next((name for name in shown.main if shown.best_first(name)), None)
        if name is None or (metric := shown.metric(name)).direction == "none":
            return
        model, sign = shown.best_first(name)[0], metric.sign
        parts = [(part, part.metrics[name]) for part in model.slices if _interval(part, name)]
        if len(parts) < 2:
            return
        part, found = min(parts, key=lambda pair: pair[1].ci[sign > 0] * sign)
        confidence = shown.asked["confidence"]
        # Among many slices, one lies low by chance (Bonferroni).
        wider = critical_value(1 - (1 - confidence) / len(parts)) / critical_value(confidence)
        at_best = found.value + wider * (found.ci[sign > 0] - found.value)
        # All slices may lie below the whole, as pooled rows do below a mean over sites.
        values, sizes = zip(*((other.value, each.n) for each, other in parts if each.by == part.by), strict=True)
        whole = sign * min(sign * model.metrics[name].value, sign * fmean(values, sizes))
        if sign * (at_best - whole) < 0 and not math.isclose(at_best, whole):  # perfect scores differ by rounding
            value = with_interval(found.value, found.ci)
            subject = f"{shown.whose(model.name)} {metric.plain_name}"
            yield f"The weakest slice is {part.by} = {part.value}, where {subject} is {value}."
        elif not model.contrasts:
            whose = f", for {model.name}" * (len(shown.models) > 1)
            yield f"No slice is surely worse than the whole by the {metric.plain_name}{whose}."
        if unjudged := [f"{part.by} = {part.value}" for part in model.slices if not _interval(part, name)]:
            yield f"The {metric.plain_name} cannot judge {in_a_row(unjudged)}."

    def sections(self, shown: Shown) -> Iterator[Section]:
        cuts = {part.threshold for model in shown.models for part in model.slices}

        def label(part: SliceResult) -> Labelled:
            threshold = "" if part.threshold is None or len(cuts) == 1 else f", threshold {exact(part.threshold)}"
            return Labelled(f"{part.by} = {part.value}", [f"{count(part.n)} rows{threshold}"])

        headings, rows = by_model(shown, self.name, "Slice", label, shown.main)
        if is_long := len(rows) > _MOST_IN_THEIR_ORDER and len(headings) > 1:
            sign = shown.metric(headings[1]).sign
            rows.sort(key=lambda row: best_case(row[1] or Metric(value=None), sign))
        note = (
            "The slices with the clearest evidence of weakness come first. A small slice can score low by chance."
        ) * is_long
        yield Section("By slice", headings, rows, note, is_open=not is_long)

    def plots(self, shown: Shown) -> Iterator[Plot]:
        names = list(dict.fromkeys(part.by for model in shown.models for part in model.slices))
        slices = parts_by_model(shown.models, lambda m: {slice_name(part, names): part.metrics for part in m.slices})
        if choices := choices_in(slices, *shown.main):
            draw = partial(by_part, slices, slice_axis(names), shown.bars, better=shown.result.better, **WIDE)
            yield Plot(
                "slices", "Slices", "A model that is good overall may still fail some of the rows.", draw, choices
            )


QUESTION = Slices()
