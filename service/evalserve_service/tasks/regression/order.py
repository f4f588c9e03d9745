"""A regression's metrics that depend on the order of its values or errors."""

import math

import numpy as np

from evalserve_service.statistics.arrays import Floats, Ints
from evalserve_service.statistics.intervals import Bounds
from evalserve_service.statistics.metric_type import MetricType, without_interval
from evalserve_service.statistics.quantile import Quantile
from evalserve_service.statistics.sample import bessel
from evalserve_service.statistics.statistic import Resamples, Smooth
from evalserve_service.tasks.regression.metrics import RegressionPredictions


def _sum_below(places: Ints, amounts: Floats) -> Floats:
    """For each row, the sum of `amounts` over the rows in a lower place, and half of that over those tied with it."""
    sums = np.bincount(places, amounts)
    return np.asarray((sums.cumsum() - sums / 2)[places])


class Spearman(Smooth):
    """Pearson's correlation of mid-ranks, where a row takes up as many ranks as it weighs (Spearman 1904)."""

    def __init__(self, p: RegressionPredictions) -> None:
        self.sample, self.scope = p.sample, p.scope.of("spearman")
        self.places = [np.unique(values, return_inverse=True)[1] for values in (p.actual, p.predicted)]
        self.value = self._under(self.sample.weigh(np.ones(self.sample.n)))

    def _standardized_ranks(self, shares: Floats) -> list[tuple[Floats, float]]:
        """For each side, the ranks at mean 0 and variance 1, and the deviation that they were divided by."""
        ranks = [_sum_below(places, shares) - 0.5 for places in self.places]
        deviations = [math.sqrt(v) if (v := (shares * each**2).sum()) > 1e-20 else math.nan for each in ranks]
        return [(each / deviation, deviation) for each, deviation in zip(ranks, deviations, strict=True)]

    def _under(self, weights: Floats) -> float:
        shares = weights / weights.sum()
        (x, _), (y, _) = self._standardized_ranks(shares)
        return float((shares * x * y).sum())

    def contributions(self) -> Floats:
        """A row counts in the correlation, and also lifts the ranks of all rows above it (Croux and Dehon 2010)."""
        shares = self.sample.weigh(np.ones(self.sample.n)) / self.sample.total
        (x, x_deviation), (y, y_deviation) = self._standardized_ranks(shares)
        influence = x * y - self.value * (x**2 + y**2) / 2
        influence -= _sum_below(self.places[0], shares * (y - self.value * x)) / x_deviation
        influence -= _sum_below(self.places[1], shares * (x - self.value * y)) / y_deviation
        return np.asarray(shares * (influence - (shares * influence).sum()) * bessel(self.sample.effective_units))

    def group_range(self, bounds: Bounds) -> Bounds:
        return 0, 1

    def resample(self, resamples: Resamples) -> Floats:
        return np.array([self._under(weights) for weights in resamples.weights])


# fmt: off
METRICS = [
    MetricType("median_absolute_error", RegressionPredictions, "The median absolute error.",
               lambda p: Quantile(p, "errors", p.absolute_errors, 0.5),
               needs="values", bounds=(0, math.inf), direction="lower", test="paired_bootstrap", aliases=("medae",),
               merges=True),
    MetricType("spearman", RegressionPredictions, "The correlation of the ranks of actual and predicted values.",
               Spearman, needs="values", bounds=(-1, 1), direction="higher", test="paired_delta",
               undefined="The actual or the predicted values do not vary.", aliases=("spearmanr",),
               title="Spearman correlation"),
    without_interval("max_error", RegressionPredictions, "The largest absolute error.",
                     lambda p: p.scope.extremes("errors", p.absolute_errors)[0][1],
                     "New rows can always have a larger error, so this metric has no confidence interval.",
                     needs="values",
                     bounds=(0, math.inf), direction="lower", title="largest error", merges=True),
]
# fmt: on
