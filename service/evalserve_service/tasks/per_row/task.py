"""A grade for each row, which the caller has worked out: pass or fail, or a judge's mark."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from evalserve_service.plots.histograms import histogram_chart
from evalserve_service.plots.plot import Plot, Shown
from evalserve_service.schemas.arrays import as_grades
from evalserve_service.schemas.limits import Limits
from evalserve_service.schemas.options import TargetOptions
from evalserve_service.schemas.predictions import Target
from evalserve_service.schemas.results import Histogram
from evalserve_service.statistics.arrays import Floats
from evalserve_service.tasks.inputs import Column, Labels
from evalserve_service.tasks.per_row.metrics import METRICS, Grades, distribution
from evalserve_service.tasks.task import Curve, Task


class PerRow(Task):
    name = "per_row"
    description = "a grade for each row"
    needs, takes = ("scores",), ("better", "proxy_scores")
    predictions = Grades
    parsers = {"scores": as_grades, "proxy_scores": as_grades}
    example = {"models": [{"name": "old", "scores": [1, 0, 0, 1, 1, 0]}, {"name": "new", "scores": [1, 1, 0, 1, 1, 1]}]}
    metrics = METRICS
    default_metrics = main_metrics = ("mean",)
    curves = {"distribution": Curve(distribution, Histogram, "values")}

    def target(self, labels: Labels, predictions: Sequence[Column], options: TargetOptions, limits: Limits) -> Target:
        return Target(task=self.name, better=getattr(options, "better", None) or "higher")

    def encode(self, column: Column, target: Target) -> Floats:
        return np.zeros(len(column.values))

    def plots(self, shown: Shown) -> Iterator[Plot]:
        def of_model(model: Any) -> Iterator[Plot]:
            if grades := model.curves.distribution:
                draw = partial(histogram_chart, grades, "Score")
                yield Plot("distribution", "Distribution", "How often each score occurs.", draw)

        return shown.of_each_model(of_model)


TASK = PerRow()
