"""The rows' weights and groups, and what they do to a variance."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from evalserve_service.metrics import kernels
from evalserve_service.metrics.arrays import Bools, Floats, Ints

# The kurtosis of the squares of normal errors.
_USUAL_KURTOSIS = 15


@dataclass(frozen=True)
class Spread:
    std_error: float
    degrees: float
    skew: float = 0.0  # of the estimate, which is that of the units over the root of their number
    skew_error: float = 0.0
    carriers: float = math.inf  # how many equal units would make up the variance

    def at_most_skew(self) -> "Spread":
        """A sample from a long tail shows too little of its skew, so this has two standard errors more."""
        return replace(self, skew=self.skew + math.copysign(2 * self.skew_error, self.skew))


@dataclass(frozen=True)
class Sample:
    """A unit is what is drawn independently: a group or, without groups, a row.

    `weights` are relative, and None when all are equal; `scale` turns their sums into the caller's counts.
    The share of each of the `strata` is set by the caller and not by chance.
    """

    n: int
    weights: Floats | None = None
    scale: float = 1.0
    groups: Ints | None = None
    strata: Ints | None = None

    @classmethod
    def of(cls, n: int, weights: Floats | None, groups: Ints | None) -> Self:
        scale = 1.0
        if weights is not None and len(weights):
            low, high = float(weights.min()), float(weights.max())
            # A power of two scales exactly, and keeps squares of weights within range.
            scale = high if low == high > 0 else 2.0 ** math.frexp(max(high, -low))[1]
            weights = None if low == high > 0 else weights / scale
        return cls(n, weights, scale, None if groups is None else np.unique(groups, return_inverse=True)[1])

    @property
    def is_plain(self) -> bool:
        return self.weights is None and self.groups is None

    @cached_property
    def has_negative_weights(self) -> bool:
        return self.weights is not None and bool(self.weights.min() < 0)

    @cached_property
    def total(self) -> np.float64:
        return np.float64(self.n) if self.weights is None else self.weights.sum()

    @cached_property
    def n_units(self) -> int:
        return self.n if self.groups is None else int(self.groups.max()) + 1

    @cached_property
    def effective_units(self) -> float:
        return self.n if self.is_plain else self.effective(np.ones(self.n, bool))

    def weigh(self, values: NDArray[Any]) -> NDArray[Any]:
        return values if self.weights is None else values * self.weights

    def mean(self, values: Floats) -> np.float64:
        return np.float64(self.weigh(values).sum() / self.total)

    def by_unit(self, values: NDArray[Any]) -> Floats:
        return np.asarray(values if self.groups is None else np.bincount(self.groups, values), np.float64)

    def by_class(self, classes: Ints, n_classes: int) -> Floats:
        return np.bincount(classes, self.weights, n_classes).astype(np.float64)

    def effective(self, chosen: Bools) -> float:
        """How many equal units the chosen rows are worth (Kish 1965)."""
        if self.is_plain:
            return float(np.count_nonzero(chosen))
        sizes = self.by_unit(self.weigh(chosen))
        squares, *_ = kernels.power_sums(sizes)
        return float(sizes.sum() ** 2 / squares) if squares else 0.0

    def with_shares(self, classes: Ints, shares: Floats) -> "Sample":
        """The same rows, reweighted so that the classes have these shares."""
        factors = shares * self.total / self.by_class(classes, len(shares))
        return Sample(self.n, self.weigh(factors[classes]), self.scale, self.groups, classes)

    def within_strata(self, contributions: Floats) -> Floats:
        """Take out what a change in the strata's shares would contribute."""
        if self.strata is None:
            return contributions
        rates = np.bincount(self.strata, contributions) / np.bincount(self.strata, self.weights)
        return np.asarray(contributions - self.weigh(rates[self.strata]))

    def restore_shares(self, resampled: Floats) -> Floats:
        """Rescale each row of resampled weights to the strata's shares."""
        if self.strata is None:
            return resampled
        wanted = np.bincount(self.strata, self.weights)
        factors = np.array([wanted / np.bincount(self.strata, weights) for weights in resampled])
        return np.ascontiguousarray(resampled * factors[:, self.strata])

    def spread(self, contributions: Floats) -> Spread:
        """The linearised standard error (Binder 1983), from each row's weight times its influence on a metric.

        The degrees of freedom are Satterthwaite's (1946): few where a few units carry most of the variance.
        """
        variance, skew, concentration = kernels.power_sums(self.by_unit(self.within_strata(contributions)))
        excess = concentration - 1 / self.n_units
        degrees = min(2 / excess if excess > 0 else math.inf, self.n_units - 1)
        # The largest unit has about the root of `concentration` as its share of the variance, and moves the skew by
        # that share to the power 3/2. Only tails longer than normal errors give count.
        skew_error = min(max(concentration - _USUAL_KURTOSIS / self.n_units, 0) ** 0.75, abs(skew))
        return Spread(math.sqrt(variance), degrees, skew, skew_error, 1 / concentration if concentration else math.inf)


def bessel(units: float) -> float:
    """The factor by which a standard error from this many units falls short; NaN where there is none to be had."""
    return math.sqrt(units / (units - 1)) if units > 1 + 1e-9 else math.nan
