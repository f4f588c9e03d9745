"""Each pair of models, in request order."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from itertools import combinations

import numpy as np

from evalserve_service.evaluation.evidence import Evidence
from evalserve_service.metrics.curves import histogram
from evalserve_service.metrics.metric_type import MetricType
from evalserve_service.metrics.paired import holm
from evalserve_service.schemas.results import Comparison, Differences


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


def compare_models(models: Mapping[str, Evidence], is_tested: Callable[[MetricType], bool]) -> list[Comparison]:
    """On each tested metric that both models of a pair have, with Holm's adjustment within a metric."""
    comparisons, by_metric = [], defaultdict(list)
    for (a, first), (b, second) in combinations(models.items(), 2):
        comparisons += first.predictions.sample.side_by_side(
            partial(_comparison, models, a, b, metric.name)
            for metric in map(first.selection.task.metric, first.selection.metrics)
            if is_tested(metric) and metric.name in second.selection.metrics and not metric.of_labels_alone
        )
    for comparison in comparisons:
        by_metric[comparison.metric].append(comparison)
    for family in by_metric.values():
        for comparison, adjusted in zip(family, holm([each.p_value for each in family]), strict=True):
            comparison.p_adjusted = adjusted
    return comparisons
