"""Each pair of models, in request order."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from itertools import combinations

from evalserve_service.evaluation.evidence import Evidence
from evalserve_service.metrics.metric_type import MetricType
from evalserve_service.metrics.paired import holm
from evalserve_service.schemas.results import Comparison


def compare_models(models: Mapping[str, Evidence], is_tested: Callable[[MetricType], bool]) -> list[Comparison]:
    """On each tested metric that both models of a pair have, with Holm's adjustment within a metric."""
    comparisons, by_metric = [], defaultdict(list)
    for (a, first), (b, second) in combinations(models.items(), 2):
        for metric in map(first.selection.task.metric, first.selection.metrics):
            if is_tested(metric) and metric.name in second.selection.metrics and not metric.of_labels_alone:
                found = first.minus(second, metric.name)
                comparison = Comparison(
                    a=a,
                    b=b,
                    metric=metric.name,
                    difference=found.value,
                    ci=found.ci and list(found.ci),
                    test=found.test,
                    p_value=found.p_value,
                    reason=found.reason,
                )
                comparisons.append(comparison)
                by_metric[metric.name].append(comparison)
    for family in by_metric.values():
        for comparison, adjusted in zip(family, holm([each.p_value for each in family]), strict=True):
            comparison.p_adjusted = adjusted
    return comparisons
