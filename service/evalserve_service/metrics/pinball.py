"""The pinball loss (Koenker and Bassett 1978), for a regression and for forecasts of several quantiles."""

from collections.abc import Sequence
from math import inf
from typing import Any

import numpy as np

from evalserve_service.metrics.arrays import Floats
from evalserve_service.metrics.intervals import Bounds, Interval, unseen_share
from evalserve_service.metrics.means import OfMeans
from evalserve_service.metrics.predictions import Predictions

# What its declarations share.
PINBALL: dict[str, Any] = {
    "needs": "values",
    "bounds": (0, inf),
    "direction": "lower",
    "test": "paired_t",
    "aliases": ("mean_pinball_loss", "quantile_loss"),
}


class Pinball(OfMeans):
    """The mean over the `levels`, each of which has its array in `forecasts`."""

    def __init__(self, p: Predictions, levels: Sequence[float], forecasts: Sequence[Floats]) -> None:
        self.actual, self.forecasts = np.asarray(p.truth.values, np.float64), forecasts
        total = np.zeros(p.sample.n)
        for level, forecast in zip(levels, forecasts, strict=True):
            shortfall = self.actual - forecast
            total += np.maximum(level * shortfall, (level - 1) * shortfall)
        super().__init__(p.sample, p.scope.of("pinball", *levels), [total / len(levels)], lambda mean: mean)
        # The share of the rows that should lie beyond each forecast. They carry its loss, however short the tails are.
        self.beyond = np.minimum(levels, np.subtract(1, levels))
        self._most_beyond = float(self.beyond.max()) or 0.5  # the levels 0 and 1 say nothing of it
        self.usual_tails = 0.5 / self._most_beyond

    def _standard_deviations(self) -> Floats:
        """Of each forecast's errors."""
        powers = ((self.actual - forecast) ** power for forecast in self.forecasts for power in (1, 2))
        mean, mean_square = self.sample.means(self.scope.of("errors"), powers).reshape(-1, 2).T
        return np.asarray(np.sqrt((mean_square - mean**2).clip(0)))

    def widened(self, interval: Interval, bounds: Bounds, confidence: float) -> Interval:
        """A sample that drew few rows beyond a forecast has both a low loss and a low standard error.

        So this leaves room for the unseen ones, at one standard deviation beyond it: the mean of an exponential tail.
        """
        unseen = np.minimum(self.beyond, unseen_share(self.limiting_units, confidence))
        room = float(np.mean(unseen * (1 - self.beyond) * self._standard_deviations()))
        return super().widened(interval, bounds, confidence).reaching(self.value + room)

    @property
    def has_heavy_tails(self) -> bool:
        """Also where the sample may well hold no row beyond the forecast, and so cannot show how long the tail is."""
        return self._most_beyond < unseen_share(self.limiting_units, 0.95) or super().has_heavy_tails
