"""ROC and PR curves averaged over folds, height by height (Fawcett 2006)."""

from collections.abc import Sequence

import numpy as np

from evalserve_service.fitting.outcomes import FoldMetrics
from evalserve_service.fitting.plan import FitPlan
from evalserve_service.statistics.arrays import Floats
from evalserve_service.tasks.classes.curve_schemas import PrCurve, RocCurve
from evalserve_service.tasks.classes.predictions import BinaryPredictions

MEAN_CURVES = ("roc", "pr")
_MOST_POINTS_OF_A_CLASS = 101


class MeanCurves:
    def __init__(self, plan: FitPlan) -> None:
        points = min(plan.options.curve_points, plan.n + 2)
        if plan.task.class_task:
            points = min(points, _MOST_POINTS_OF_A_CLASS)
        # The ROC curve's first point, (0, 0), is not on the grid. A quarter of the others suit a log axis.
        in_tail = (points - 1) // 4 if plan.n > 10 else 0
        even = np.linspace(1, 0, points - 1 - in_tail)
        self.fpr = np.unique(np.append(even, np.geomspace(1 / plan.n, 0.1, in_tail)))
        self.recall = np.linspace(0, 1, points)

    def add_heights(self, fold: FoldMetrics, predictions: BinaryPredictions, wanted: Sequence[str]) -> None:
        if not set(wanted) & set(MEAN_CURVES):
            return
        table = predictions.ranking.as_sent
        # Negative weights can make the counts fall.
        tp, fp = (np.maximum.accumulate(counts).clip(0, counts[-1]) for counts in (table.tp, table.fp))
        if "roc" in wanted and table.has_both_classes:
            fold.tpr = np.interp(self.fpr + 1e-15, fp / fp[-1], tp / tp[-1])
        if "pr" in wanted and table.tp[-1] > 0:
            points = np.searchsorted(tp, self.recall * tp[-1] * (1 - 1e-12)).clip(1)
            fold.precision = np.nan_to_num(tp[points] / (tp[points] + fp[points]))

    def roc(self, folds: Sequence[FoldMetrics]) -> RocCurve | None:
        heights = [np.append(0, fold.tpr) for fold in folds if fold.tpr is not None]
        if not heights:
            return None
        mean: Floats = np.mean(heights, axis=0)
        std = np.std(heights, axis=0, ddof=int(len(heights) > 1))
        lower, upper = (mean - std).clip(0, 1).tolist(), (mean + std).clip(0, 1).tolist()
        return RocCurve(fpr=[0, *self.fpr.tolist()], tpr=mean.tolist(), threshold=[], tpr_lower=lower, tpr_upper=upper)

    def pr(self, folds: Sequence[FoldMetrics]) -> PrCurve | None:
        heights = [fold.precision for fold in folds if fold.precision is not None]
        if not heights:
            return None
        return PrCurve(recall=self.recall.tolist(), precision=np.mean(heights, axis=0).tolist(), threshold=[])
