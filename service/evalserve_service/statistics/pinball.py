"""The pinball loss (Koenker and Bassett 1978), for a regression and for forecasts of several quantiles."""

from collections.abc import Sequence
from math import inf
from typing import Any

import numpy as np

from evalserve_service.statistics.arrays import Floats
from evalserve_service.statistics.intervals import Bounds, unseen_share
from evalserve_service.statistics.means import OfMeans
from evalserve_service.statistics.predictions import Predictions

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

    def unseen_distances(self, bounds: Bounds) -> Bounds:
        """A sample may hold no row beyond an outer forecast. An unseen one is taken to lie half as far beyond it as
        the forecast lies from the mean row, but not below 0 if no row does."""
        mean, *forecasts = self.sample.means(self.scope.of("means"), (self.actual, *self.forecasts))
        ((lowest, _),) = self.scope.extremes("actual", self.actual)
        gaps = [min(abs(each - mean) / 2, abs(each) if lowest >= 0 and each < mean else inf) for each in forecasts]
        down, up = super().unseen_distances(bounds)
        return down, max(up, float(np.mean((1 - self.beyond) * gaps)) * self.sample.units_per_row)

    @property
    def has_heavy_tails(self) -> bool:
        """Also where the sample may well hold no row beyond the forecast, and so cannot show how long the tail is."""
        return self._most_beyond < unseen_share(self.limiting_units, 0.95) or super().has_heavy_tails
