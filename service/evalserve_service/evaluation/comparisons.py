"""Each pair of models, in request order."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from itertools import combinations

from evalserve_service.metrics.measures import Measures
from evalserve_service.metrics.paired import CLOSED_FORM_TESTS, Difference, compare, holm
from evalserve_service.metrics.registry import METRICS
from evalserve_service.schemas.results import Comparison


def compare_models(
    models: Mapping[str, Measures],
    confidence: float,
    difference: Callable[[str, str, str], Difference] | None = None,
    has_bootstrap: bool = False,
) -> list[Comparison]:
    """`difference` takes two models' names and a metric; by default it is the metric's closed-form test."""
    comparisons = []
    for (a, first), (b, second) in combinations(models.items(), 2):
        for metric in first.names:
            is_tested = metric in CLOSED_FORM_TESTS or (has_bootstrap and METRICS[metric].has_interval)
            if is_tested and metric in second.names and metric != "prevalence":
                found = difference(a, b, metric) if difference else compare(first, second, metric, confidence)
                comparisons.append(as_comparison(a, b, metric, found))
    adjust_within_metrics(comparisons)
    return comparisons


def as_comparison(a: str, b: str, metric: str, found: Difference) -> Comparison:
    ci = list(found.ci) if found.ci else None
    return Comparison(
        a=a,
        b=b,
        metric=metric,
        difference=found.value,
        ci=ci,
        test=found.test,
        p_value=found.p_value,
        reason=found.reason,
    )


def adjust_within_metrics(comparisons: list[Comparison]) -> None:
    by_metric = defaultdict(list)
    for comparison in comparisons:
        by_metric[comparison.metric].append(comparison)
    for family in by_metric.values():
        for comparison, adjusted in zip(family, holm([each.p_value for each in family]), strict=True):
            comparison.p_adjusted = adjusted
