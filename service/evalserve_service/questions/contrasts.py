"""Whether a value of a slice differs from other rows by more than chance."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import polars as pl

from evalserve_service.evidence.gaps import Gap
from evalserve_service.evidence.selection import metric_key
from evalserve_service.evidence.slices import Slice, checked_reference, lone_value, values_of_slice
from evalserve_service.plots.intervals import MOST_LINES, Estimate, interval_chart
from evalserve_service.plots.parts import ONE_AT_A_TIME, WIDE, slice_axis, slice_name
from evalserve_service.plots.plot import Plot, Shown, Spec
from evalserve_service.questions.question import (
    Case,
    Labelled,
    MetricKey,
    Question,
    Section,
    estimate,
    of_model,
    tested,
)
from evalserve_service.schemas.base import Answer
from evalserve_service.schemas.errors import InvalidRequest
from evalserve_service.schemas.options import EvaluationOptions
from evalserve_service.schemas.predictions import Layout
from evalserve_service.schemas.questions import Contrast
from evalserve_service.schemas.results import Bounds
from evalserve_service.schemas.wording import against, with_interval
from evalserve_service.statistics.catalogue import described
from evalserve_service.statistics.paired import holm
from evalserve_service.statistics.scope import together
from evalserve_service.statistics.unpaired import p_value
from evalserve_service.tasks.catalogue import TASKS


class ContrastResult(Answer):
    by: str
    value: str
    metric: str
    reference: list[str] | None = None
    """The slice values that this value is compared with. Null means all other rows."""
    difference: float | None
    """The metric on the slice minus the metric on the reference rows."""
    ci: Bounds | None = None
    ratio: float | None = None
    ratio_ci: Bounds | None = None
    p_value: float | None = None
    p_adjusted: float | None = None
    """The p-value, Holm-adjusted across the slice's values."""
    reason: str | None = None
    """Why a number in this contrast is null."""


def contrast_result(asked: Contrast, value: str, gap: Gap) -> ContrastResult:
    difference, ci, ratio_ci = gap.value("difference"), gap.interval("difference"), gap.interval("ratio")
    is_tested = difference is not None and ci is not None
    return ContrastResult(
        by=asked.by,
        value=value,
        metric=asked.metric,
        reference=asked.reference and list(map(str, asked.reference)),
        difference=difference,
        ci=ci and list(ci),
        ratio=gap.value("ratio"),
        ratio_ci=ratio_ci and list(ratio_ci),
        p_value=p_value(difference or 0, lambda level: gap.interval("difference", level)) if is_tested else None,
        reason=gap.reason("ratio"),
    )


def adjusted(family: list[ContrastResult]) -> list[ContrastResult]:
    """Two values against each other are one test, told twice."""
    is_one_test = len(family) == 2 and family[0].reference is None
    p_values = [each.p_value for each in family]
    for each, p_adjusted in zip(family, p_values if is_one_test else holm(p_values), strict=True):
        each.p_adjusted = p_adjusted
    return family


_CONTRASTS = {"difference": ONE_AT_A_TIME.format("slice", 0), "ratio": ONE_AT_A_TIME.format("slice", 1)}


def _contrasts(found: Sequence[tuple[str, ContrastResult]], kind: str, bars: str, metric: str) -> Spec:
    found = [(model, each) for model, each in found if each.metric == metric]
    names, references = (
        list(dict.fromkeys(each.by for _, each in found)),
        {against(each.reference) for _, each in found},
    )
    notes = [bars, f"Against {references.pop()}." if (has_one := len(references) == 1) else None]
    if len(found) > MOST_LINES:
        notes.append(f"The {MOST_LINES} of {len(found):,} with the lowest p values.")
        found = sorted(found, key=lambda pair: 2 if pair[1].p_value is None else pair[1].p_value)[:MOST_LINES]
    estimates = [
        Estimate(
            slice_name(each, names) + ("" if has_one else f" vs {against(each.reference)}"),
            *((each.difference, each.ci) if kind == "difference" else (each.ratio, each.ratio_ci)),
            each.reason if each.p_adjusted is None else f"adjusted p = {each.p_adjusted:.2g}",
            model,
        )
        for model, each in found
    ]
    title = (
        f"Difference in {described(metric).plain_name}"
        if kind == "difference"
        else f"Ratio of {described(metric).plain_name}"
    )
    return interval_chart(estimates, title, slice_axis(names), *notes, mark_at=int(kind == "ratio"), **WIDE)


def checked_contrast(
    asked: Contrast, layout: Layout, options: EvaluationOptions, frame: pl.DataFrame, pointer: str
) -> Contrast:
    task, held = TASKS[layout.target.task], values_of_slice(asked.by, layout, frame, f"{pointer}/by")
    metric = task.metric(metric_key(task, asked.metric, f"{pointer}/metric"))
    if all(lacking := [metric.lacking(model.score_type, options.max_fpr) for model in layout.models]):
        raise InvalidRequest(f"{metric.name} needs {lacking[0]}, which no model here gives.", f"{pointer}/metric")
    task.check_metric(metric, layout.target, f"{pointer}/metric")
    reference = checked_reference(asked.reference, held, asked.by, pointer)
    return asked.model_copy(update={"metric": metric.name, "reference": reference})


def _results(case: Case, number: int) -> dict[str, list[ContrastResult]]:
    """Of one contrast, for each model."""
    asked: Contrast = case.options.contrasts[number]
    sliced = Slice(case.frame[case.layout.slices[asked.by]], case.rows, [asked.metric])
    if len(values := list(sliced.sizes)) == 1:
        fields = {"by": asked.by, "value": values[0], "metric": asked.metric, "reason": lone_value(values[0])}
        return {name: [ContrastResult(**fields, difference=None)] for name in case.rows}

    def of_value(value: str) -> list[ContrastResult]:
        part, others = sliced.part(value), sliced.against(value, asked.reference)
        gaps = (Gap(part[name], others[name], asked.metric) for name in case.rows)
        return together(partial(contrast_result, asked, value, gap) for gap in gaps)

    found = case.scope.of("contrast", number).each([v for v in values if v not in (asked.reference or ())], of_value)
    return {name: adjusted([each[place] for each in found.values()]) for place, name in enumerate(case.rows)}


class Contrasts(Question):
    name, holds, merges = "contrasts", (list[ContrastResult], []), True

    def check(self, options: EvaluationOptions, layout: Layout, frame: pl.DataFrame) -> dict[str, Any]:
        asked = enumerate(options.contrasts)
        return {self.name: [checked_contrast(each, layout, options, frame, f"/contrasts/{i}") for i, each in asked]}

    def answer(self, case: Case) -> dict[str, list[ContrastResult]]:
        asked, order = case.options.contrasts, list(case.layout.slices)
        numbers = sorted(range(len(asked)), key=lambda number: order.index(asked[number].by))
        found = case.scope.of(self.name).each(numbers, partial(_results, case))
        return {name: [each for own in found.values() for each in own[name]] for name in case.rows}

    def sentences(self, shown: Shown) -> Iterator[str]:
        tested = [(m, each) for m in shown.models for each in m.contrasts if each.p_adjusted is not None]
        if not tested:
            return
        model, surest = min(tested, key=lambda pair: pair[1].p_adjusted)
        if surest.p_adjusted > 1 - shown.asked["confidence"]:
            yield "The tests show no sure difference between the slices."
            return
        low, high = sorted(map(abs, surest.ci))
        yield (
            f"Where {surest.by} is {surest.value}, {shown.whose(model.name)} {shown.metric(surest.metric).plain_name} "
            f"is {'higher' if surest.difference > 0 else 'lower'} than for {against(surest.reference)}, by "
            f"{with_interval(abs(surest.difference), (low, high))}."
        )

    def sections(self, shown: Shown) -> Iterator[Section]:
        rows = [
            (
                of_model(shown, model, Labelled(f"{each.by} = {each.value}", [f"against {against(each.reference)}"])),
                MetricKey(each.metric),
                estimate(each.difference, each.ci, each.reason),
                estimate(each.ratio, each.ratio_ci, each.reason),
                tested(shown, each),
            )
            for model in shown.models
            for each in model.contrasts
        ]
        yield Section("Contrasts between slices", ["Slice", "Metric", "Difference", "Ratio", "Adjusted p"], rows)

    def plots(self, shown: Shown) -> Iterator[Plot]:
        found = [(model.name, each) for model in shown.models for each in model.contrasts]
        for kind, about in _CONTRASTS.items():
            if choices := tuple(dict.fromkeys(each.metric for _, each in found if getattr(each, kind) is not None)):
                name, title = ("contrasts", "Differences") if kind == "difference" else ("contrast_ratios", "Ratios")
                yield Plot(
                    name, f"{title} between slices", about, partial(_contrasts, found, kind, shown.bars), choices
                )


QUESTION = Contrasts()
