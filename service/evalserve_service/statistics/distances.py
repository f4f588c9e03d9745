"""How far apart two samples of one column are, from their counts in the same bins.

Both distances are the largest difference in the share of some set of bins. The upper end of an interval allows for the
noise in the true largest one. The lower end allows for the noise in all of them, since the largest was picked.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from evalserve_service.statistics.arrays import Floats, Ints
from evalserve_service.statistics.intervals import Bounds, critical_value

_PSI_BINS = 10
_LEAST_EXPECTED = 5


@dataclass(frozen=True)
class Side:
    counts: Floats  # in each bin; the last one holds the gaps
    units: float  # how many independent rows they are worth
    degrees: float = math.inf

    @property
    def shares(self) -> Floats:
        return np.asarray(self.counts / self.counts.sum())

    @classmethod
    def of(cls, bins: Ints, n_bins: int, groups: Ints | None, is_ordered: bool) -> "Side":
        """With groups, the largest design effect (Kish 1965) among some sets of bins stands for all."""
        counts, n = np.bincount(bins, minlength=n_bins).astype(np.float64), len(bins)
        if groups is None:
            return cls(counts, n)
        sizes = np.bincount(groups := np.unique(groups, return_inverse=True)[1])
        if len(sizes) == 1:
            return cls(counts, 1, 1)
        cuts = np.unique(counts.cumsum().searchsorted(n * np.arange(1, 6) / 6))
        sets = (bins <= cut for cut in cuts) if is_ordered else (bins == each for each in np.argsort(-counts)[:5])
        effects = [1.0]
        for inside in (*sets, bins == n_bins - 1):
            if 0 < (share := inside.mean()) < 1:
                squares = np.square(np.bincount(groups, inside) - sizes * share).sum() * len(sizes) / (len(sizes) - 1)
                effects.append(squares / (n * share * (1 - share)))
        kish = n**2 / float(np.square(sizes, dtype=float).sum())
        # A column that is constant here may still go by group.
        return cls(counts, n / max(effects) if effects[1:] else kish, max(kish - 1, 1))


@dataclass(frozen=True)
class Distance:
    one: Side
    other: Side
    is_ordered: bool

    def _running(self, side: Side) -> Floats:
        """The shares up to each bin: with the gaps last, and with the gaps first."""
        below = side.shares[:-1].cumsum()
        return np.concatenate([below, below + side.shares[-1], side.shares[-1:]])

    @property
    def value(self) -> float:
        if self.is_ordered:
            return float(min(np.abs(self._running(self.one) - self._running(self.other)).max(), 1))
        return float(min(np.abs(self.one.shares - self.other.shares).sum() / 2, 1))

    @property
    def _scale(self) -> float:
        return math.sqrt(1 / self.one.units + 1 / self.other.units)

    def _noise_in_bins(self) -> float:
        """A bound on the mean total variation between two samples, beyond the true one."""
        ours, theirs, n, m = self.one.shares, self.other.shares, self.one.units, self.other.units
        pooled = (n * ours + m * theirs) / (n + m)
        own = ours * (1 - ours) / n + theirs * (1 - theirs) / m
        return float(np.sqrt(np.maximum(own, pooled * (1 - pooled) * self._scale**2)).sum() / 2)

    def interval(self, confidence: float) -> Bounds:
        z, value = critical_value(confidence, min(self.one.degrees, self.other.degrees)), self.value
        largest_error = z * self._scale / 2  # that of a share of one half
        if self.is_ordered:  # Kolmogorov (1933); Smirnov (1939)
            noise = math.sqrt(math.log(4 / (1 - confidence)) / 2) * self._scale * z / critical_value(confidence)
        else:
            noise = self._noise_in_bins() + largest_error
        return max(value - noise, 0.0), min(value + largest_error, 1.0)

    @property
    def p_value(self) -> float:
        if self.is_ordered:
            return float(special.kolmogorov(self.value / self._scale))
        # Pearson's test, with the rare values taken together.
        table = np.array([side.shares * side.units for side in (self.one, self.other)])
        is_rare = table.sum(0) * table.sum(1).min() / table.sum() < _LEAST_EXPECTED
        table = np.column_stack([table[:, ~is_rare], table[:, is_rare].sum(1)])
        table = table[:, table.sum(0) > 0]
        expected = np.outer(table.sum(1), table.sum(0)) / table.sum()
        degrees = table.shape[1] - 1
        return float(special.chdtrc(degrees, (np.square(table - expected) / expected).sum())) if degrees else 1.0

    @property
    def psi(self) -> float:
        """Over the other side's deciles, or over the values; gaps have a bin. An empty bin counts half a row."""
        table = np.array([self.one.counts, self.other.counts])
        if self.is_ordered:
            known = self.other.counts[:-1]
            deciles = (_PSI_BINS * (known.cumsum() - known) // max(known.sum(), 1)).clip(max=_PSI_BINS - 1)
            table = np.array([np.bincount(np.append(deciles, _PSI_BINS).astype(int), each) for each in table])
        ours, theirs = np.maximum(table[:, table.sum(0) > 0], 0.5) / table.sum(1, keepdims=True)
        return float((ours - theirs) @ np.log(ours / theirs))
