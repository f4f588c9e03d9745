"""A grade for each row, which the caller has worked out: pass or fail, or a judge's mark."""

from collections.abc import Sequence

import numpy as np

from evalserve_service.limits import Limits
from evalserve_service.metrics.arrays import Floats
from evalserve_service.metrics.per_row import Grades, distribution
from evalserve_service.schemas.evaluation import TargetOptions
from evalserve_service.schemas.predictions import Target
from evalserve_service.tasks.inputs import Column, Labels
from evalserve_service.tasks.task import Curve, Task


class PerRow(Task):
    name = "per_row"
    description = "a grade for each row"
    needs, takes = ("scores",), ("better",)
    predictions = Grades
    default_metrics = main_metrics = ("mean",)
    curves = {"distribution": Curve(distribution, "values")}

    def target(self, labels: Labels, predictions: Sequence[Column], options: TargetOptions, limits: Limits) -> Target:
        return Target(task=self.name, better=getattr(options, "better", None) or "higher")

    def encode(self, column: Column, target: Target) -> Floats:
        return np.zeros(len(column.values))


PER_ROW = PerRow()
