"""The share of the comparable pairs of rows in which the one that has the event sooner has the higher score.

This is Harrell's C (Harrell et al. 1982). With each pair divided by the squared chance of being followed, it is
Uno's (Uno et al. 2011). As in R's `survival`, a competing event ends a row's follow-up, and the variance is the
infinitesimal jackknife's.
"""

import numpy as np

from evalserve_service.statistics.arrays import Floats, Ints
from evalserve_service.statistics.compiling import FLOATS, ORDER, kernel
from evalserve_service.statistics.intervals import Bounds
from evalserve_service.statistics.sample import bessel
from evalserve_service.statistics.statistic import Resamples, Smooth
from evalserve_service.tasks.survival.censoring import Censoring
from evalserve_service.tasks.survival.predictions import EVENT, Risks


@kernel(ORDER, ORDER, FLOATS, FLOATS)
def _outranked(blocks: Ints, ranks: Ints, weights: Floats, asks: Floats) -> Floats:
    """For each row that `asks`: the weight in earlier blocks with a lower rank, a tie counting half; and all of it.

    The weights by rank are kept in a Fenwick (1994) tree, so each row takes a logarithmic time.
    """
    size = ranks.max() + 1
    tree, tied, found, start, total = np.zeros(size + 1), np.zeros(size), np.zeros((2, len(ranks))), 0, 0.0
    for stop in range(1, len(ranks) + 1):
        if stop < len(ranks) and blocks[stop] == blocks[start]:
            continue
        for i in range(start, stop):
            if asks[i]:
                below, at = tied[ranks[i]] / 2, ranks[i]
                while at:
                    below, at = below + tree[at], at & (at - 1)
                found[0, i], found[1, i] = below, total
        for i in range(start, stop):
            if weights[i]:
                tied[ranks[i]] += weights[i]
                total, at = total + weights[i], ranks[i] + 1
                while at <= size:
                    tree[at] += weights[i]
                    at += at & -at
        start = stop
    return found


class Concordance(Smooth):
    def __init__(self, p: Risks, is_unos: bool) -> None:
        self.sample, self.scope = p.sample, p.scope.of("concordance", is_unos)
        steps, is_event = p.timeline[0], p.truth.values == EVENT
        # A row that is censored at the time of an event has outlasted it.
        self._order = order = np.argsort(blocks := 2 * steps + ~is_event)
        self._blocks, self._ranks, self._is_event = blocks[order], p.ranks[order], is_event[order]
        self._n_steps = int(p.timeline[1].searchsorted(p.options.of_task["horizon"], "right")) if is_unos else None
        self._weights = p.weights[order]
        self._leads, self._as_sooner = self._pairs(self._weights)
        self._sums = self._as_sooner @ self._leads
        self.value = float(self._sums[0] / self._sums[1])
        self._units = min(p.units(self._unsorted(self._leads)), p.sample.effective_units)

    def _unsorted(self, values: Floats) -> Floats:
        found = np.empty(len(values))
        found[self._order] = values
        return found

    def _pairs(self, weights: Floats) -> tuple[Floats, Floats]:
        """Each row's weight as the sooner one of a pair; and the concordant and the whole weight of its later ones."""
        leads, steps = weights * self._is_event, self._blocks // 2
        if self._n_steps is not None:
            followed = Censoring(steps, ~self._is_event, weights).followed[steps]
            leads = np.where((steps < self._n_steps) & (leads != 0), leads / followed**2, 0)
        backwards = (np.ascontiguousarray(each[::-1]) for each in (self._blocks, self._ranks, weights, leads))
        return leads, _outranked(*backwards)[:, ::-1]

    def contributions(self) -> Floats:
        as_later = _outranked(self._blocks, self._ranks.max() - self._ranks, self._leads, self._weights)
        concordant, comparable = self._as_sooner * self._leads + as_later * self._weights
        factor = 1 if self.sample.groups is None else bessel(self.sample.effective_units)
        return self._unsorted((concordant - self.value * comparable) * (factor / self._sums[1]))

    def resample(self, resamples: Resamples) -> Floats:
        sums = np.array(
            [pairs @ leads for leads, pairs in (self._pairs(each[self._order]) for each in resamples.weights)]
        )
        return np.asarray(sums[:, 0] / sums[:, 1])

    @property
    def limiting_units(self) -> float:
        return self._units

    def group_range(self, bounds: Bounds) -> Bounds:
        return 0.5, 1
