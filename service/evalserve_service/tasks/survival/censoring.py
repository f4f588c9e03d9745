"""The probability of not yet being censored, by the reverse Kaplan-Meier (1958) estimator."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evalserve_service.statistics.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Censoring:
    """Of two rows with the same time, an event comes before a censoring, as in R."""

    steps: Ints  # each row's place among the distinct times
    is_censored: Bools
    weights: Floats

    def by_step(self, values: Floats) -> Floats:
        return np.bincount(self.steps, values).astype(np.float64)

    def after(self, values: Floats) -> Floats:
        """For each step, the sum over the rows with a later time."""
        return np.append(self.by_step(values)[:0:-1].cumsum()[::-1], 0)

    @cached_property
    def _later(self) -> Floats:
        return self.after(self.weights)

    @cached_property
    def _hazards(self) -> Floats:
        lost = self.by_step(self.weights * self.is_censored)
        return np.where(lost != 0, lost / (lost + self._later), 0)

    @cached_property
    def followed(self) -> Floats:
        """The chance of not being censored before each step, and one more for after the last."""
        return np.append(1, np.cumprod(1 - self._hazards))

    def influence(self, pulls: Floats, n_steps: int) -> Floats:
        """What each row adds to a statistic by its part in the estimated curve (Blanche et al. 2013).

        `pulls` are the statistic's derivatives by the logarithms of the rows' weights, each of which is over the chance
        of being followed to the row's time, or through the first `n_steps`.
        """
        counts = (np.arange(len(self._later)) < n_steps) & (self._later != 0)
        per_censoring = np.where(counts, self.after(pulls) / self._later, 0)
        expected = np.append(0, np.cumsum(per_censoring * self._hazards))[self.steps + self.is_censored]
        return np.asarray(self.weights * (self.is_censored * per_censoring[self.steps] - expected))
