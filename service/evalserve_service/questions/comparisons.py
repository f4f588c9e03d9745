"""Each pair of models, in request order."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations

import numpy as np

from evalserve_service.evidence.evidence import Evidence
from evalserve_service.plots.histograms import histogram_chart
from evalserve_service.plots.intervals import MOST_LINES, Estimate, interval_chart
from evalserve_service.plots.parts import ONE_AT_A_TIME
from evalserve_service.plots.plot import Plot, Shown, Spec, metric_choices
from evalserve_service.plots.style import (
    shortened,
)
from evalserve_service.questions.question import Case, Labelled, Question, Section, estimate, tested
from evalserve_service.schemas.base import Answer
from evalserve_service.schemas.results import Bounds, Histogram
from evalserve_service.schemas.wording import finding, in_a_row, words
from evalserve_service.statistics.catalogue import described
from evalserve_service.statistics.curves import histogram
from evalserve_service.statistics.metric_type import MetricType
from evalserve_service.statistics.paired import holm


class Differences(Histogram):
    """The difference, model a minus model b, in each query or row. If the rows have weights, the counts are sums of
    weights."""

    above: float
    """The number of queries or rows in which model a is above model b."""
    below: float
    equal: float


class Comparison(Answer):
    a: str
    b: str
    metric: str
    difference: float | None
    """The metric of model a minus the metric of model b."""
    ci: Bounds | None = None
    test: str
    p_value: float | None = None
    p_adjusted: float | None = None
    """The p-value, Holm-adjusted across all pairs of models for this metric."""
    reason: str | None = None
    differences: Differences | None = None
    """The differences per query or row. They are given for a ranking task, and for the mean of a per-row task."""


def _differences(first: Evidence, second: Evidence, metric: str) -> Differences | None:
    ours, theirs, sample = (
        first.predictions.by_unit(metric),
        second.predictions.by_unit(metric),
        first.predictions.sample,
    )
    if ours is None or theirs is None:
        return None
    gaps = np.where(np.isclose(ours, theirs, 1e-12, 0), 0, ours - theirs)
    above, below, equal = (sample.weigh(each).sum() * sample.scale for each in (gaps > 0, gaps < 0, gaps == 0))
    edges, counts = (column.tolist() for column in histogram(gaps, sample).values())
    return Differences(edges=edges, counts=counts, above=above, below=below, equal=equal)


def _comparison(models: Mapping[str, Evidence], a: str, b: str, metric: str) -> Comparison:
    found = models[a].minus(models[b], metric)
    return Comparison(
        a=a,
        b=b,
        metric=metric,
        difference=found.value,
        ci=found.ci and list(found.ci),
        test=found.test,
        p_value=found.p_value,
        reason=found.reason,
        differences=None if found.value is None else _differences(models[a], models[b], metric),
    )


def _compared(case: Case, is_tested: Callable[[MetricType], bool]) -> list[Comparison]:
    """On each tested metric that both models of a pair have, with Holm's adjustment within a metric."""
    models, by_metric = {name: each for name, each in case.overall.items() if each}, defaultdict(list)

    def of_pair(pair: tuple[str, str]) -> list[Comparison]:
        first, second = (models[name] for name in pair)
        metrics = map(first.selection.task.metric, first.selection.metrics)
        shared = [
            m.name for m in metrics if is_tested(m) and m.name in second.selection.metrics and not m.of_labels_alone
        ]
        return list(first.predictions.sample.side_by_side(pair, shared, partial(_comparison, models, *pair)).values())

    comparisons = [
        each for own in case.scope.of("pairs").each(combinations(models, 2), of_pair).values() for each in own
    ]
    for comparison in comparisons:
        by_metric[comparison.metric].append(comparison)
    for family in by_metric.values():
        for comparison, adjusted in zip(family, holm([each.p_value for each in family]), strict=True):
            comparison.p_adjusted = adjusted
    return comparisons


_MOST_PAIRS = 10
_LEADS = {
    "more than chance": "Its lead over {} is more than chance.",
    "may be chance": "Its lead over {} may be chance.",
    "a tie": "It ties with {}.",
    "not tested": "Its lead over {} has no p value.",
}


def difference_plots(comparisons: Sequence[Comparison]) -> Iterator[Plot]:
    pairs: dict[tuple[str, str], dict[str, Differences]] = defaultdict(dict)
    for each in comparisons:
        if each.differences:
            pairs[each.a, each.b][each.metric] = each.differences
    about = "The difference in each query or row. A small mean can hide large gains and losses."
    for place, ((a, b), found) in enumerate(list(pairs.items())[:_MOST_PAIRS], 1):
        name = "differences" if place == 1 else f"differences_{place}"
        yield Plot(name, f"One by one: {a} minus {b}", about, partial(_one_by_one, found), tuple(found))


def _one_by_one(by_metric: Mapping[str, Differences], metric: str) -> Spec:
    found = by_metric[metric]
    note = f"Above 0: {found.above:,.6g}. Below 0: {found.below:,.6g}. Equal: {found.equal:,.6g}."
    return histogram_chart(found, f"Difference in {described(metric).plain_name}", note, mark_at=0)


_MINUS = " minus "
_FIRST, _SECOND = (shortened(f"split(datum.label, '{_MINUS}')[{place}]", 20) for place in (0, 1))
_ON_TWO_LINES: Spec = {"labelExpr": f"[{_FIRST}, 'minus ' + {_SECOND}]", "labelOffset": -6}


def _pairs(comparisons: Sequence[Comparison], bars: str, metric: str) -> Spec:
    pairs = [pair for pair in comparisons if pair.metric == metric]
    estimates = [
        Estimate(f"{pair.a}{_MINUS}{pair.b}", pair.difference, pair.ci, pair.reason or _p_value(pair))
        for pair in pairs[:MOST_LINES]
    ]
    note = f"The first {MOST_LINES} of {len(pairs):,} pairs." if len(pairs) > MOST_LINES else None
    return interval_chart(
        estimates, f"Difference in {described(metric).plain_name}", "Pair", bars, note, mark_at=0, **_ON_TWO_LINES
    )


def _p_value(pair: Comparison) -> str | None:
    return None if pair.p_adjusted is None else f"{pair.test}, adjusted p = {pair.p_adjusted:.2g}"


class Comparisons(Question):
    name, holds, is_of_each_model, merges = "comparisons", (list[Comparison], []), False, True

    def answer(self, case: Case) -> list[Comparison]:
        return [each for is_tested in case.compared for each in _compared(case, is_tested)]

    def sentences(self, shown: Shown) -> Iterator[str]:
        compared = {pair.metric for pair in shown.result.comparisons}
        name = next((name for name in shown.main if name in compared and shown.best_first(name)), None)
        if name is None or shown.metric(name).direction == "none":
            yield from ["No paired test could be made on the main metrics."] * (len(shown.models) > 1)
            return
        best, rivals = shown.best_first(name)[0].name, defaultdict(list)
        for pair in (pair for pair in shown.result.comparisons if pair.metric == name and best in (pair.a, pair.b)):
            said = finding(pair.difference, pair.p_adjusted, shown.asked["confidence"])
            rivals[said].append(pair.b if pair.a == best else pair.a)
        for said, names in rivals.items():
            yield _LEADS[said].format(in_a_row(names))

    def sections(self, shown: Shown) -> Iterator[Section]:
        rows = [
            (
                Labelled(f"{p.a} minus {p.b}", [shown.metric(p.metric).plain_name]),
                estimate(p.difference, p.ci, p.reason),
                tested(shown, p),
                words(p.test),
            )
            for p in shown.result.comparisons
        ]
        note = "Each interval is for one pair alone. The p values allow for the number of pairs, so go by them."
        headings = ["Pair", "Difference", "Adjusted p", "Test"]
        yield Section("Paired differences", headings, rows, note * (len(shown.models) > 2), len(rows) <= 6)

    def plots(self, shown: Shown) -> Iterator[Plot]:
        pairs = shown.result.comparisons
        if compared := {pair.metric for pair in pairs if pair.difference is not None}:
            about = (
                "The plausible range of the difference between two models. The p value says whether the difference is "
                "more than chance."
            )
            about = about if len(shown.models) == 2 else ONE_AT_A_TIME.format("pair", 0)
            choices = tuple(m for m in metric_choices((m.metrics for m in shown.models), *shown.main) if m in compared)
            yield Plot("comparisons", "Paired differences", about, partial(_pairs, pairs, shown.bars), choices)
        yield from difference_plots(pairs)


QUESTION = Comparisons()
