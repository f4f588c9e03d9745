"""The search for the rows that pull a metric down most, by conditions on one or two binned columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from evalserve_service.statistics.arrays import Bools, Floats, Ints
from evalserve_service.statistics.budget import check_budget

_FEWEST_UNITS, _LEAST_SHARE, _MOST_SHARE = 10, 0.005, 0.8
# Each bound or value in a description must add this much to the squared z, which noise alone seldom does.
_COST_OF_A_TERM = 7
_CAPPED_SHARE = 0.005


@dataclass(frozen=True)
class Choices:
    """One column."""

    bins: Ints  # each row's
    members: Floats  # of shape (conditions, bins): 1 where the condition holds
    n_terms: Floats  # of each condition


Subgroup = tuple[tuple[int, int], ...]  # columns, each with one of its conditions


def _sums(columns: Sequence[Choices], rows: Ints, harm: Floats, mass: Floats) -> dict[tuple[int, ...], Floats]:
    """Of the harm and of the mass, by the bins of each column and of each pair."""
    bins, amounts = [column.bins[rows].astype(np.intp) for column in columns], (harm[rows], mass[rows])
    widths, found = [column.members.shape[1] for column in columns], dict[tuple[int, ...], Floats]()
    for one, width in enumerate(widths):
        found[one,] = np.array([np.bincount(bins[one], each, width) for each in amounts], np.float64)
    for one, other in combinations(range(len(columns)), 2):
        check_budget()
        cells, shape = bins[one] * widths[other] + bins[other], (2, widths[one], widths[other])
        found[one, other] = np.reshape([np.bincount(cells, each, shape[1] * shape[2]) for each in amounts], shape)
    return found


@np.errstate(all="ignore")
def _best(columns: Sequence[Choices], sums: dict[tuple[int, ...], Floats], variance: float) -> Subgroup | None:
    (all_harm, all_mass), best, found = sums[0,].sum(1), 0.0, None
    for key, table in sums.items():
        check_budget()
        first, last = columns[key[0]], columns[key[-1]]
        harm, mass = first.members @ table @ last.members.T if key[1:] else table @ first.members.T
        terms = first.n_terms[:, None] + last.n_terms if key[1:] else first.n_terms
        excess = (harm - mass * (all_harm / all_mass)).clip(0)
        scores = excess**2 / (variance * mass * (1 - mass / all_mass)) - _COST_OF_A_TERM * terms
        scores[(mass < max(_FEWEST_UNITS, _LEAST_SHARE * all_mass)) | (mass > _MOST_SHARE * all_mass)] = 0
        if scores.max() > best:
            best, found = (
                scores.max(),
                tuple(zip(key, map(int, np.unravel_index(scores.argmax(), scores.shape)), strict=True)),
            )
    return found


def subgroups(columns: Sequence[Choices], harm: Floats, mass: Floats) -> Iterator[Subgroup]:
    """The most harmful first. Each is sought among the rows outside those before it, so none is a near copy.

    `harm` is how far each row pulls the metric the wrong way. `mass` is its share of the variance, 1 for a usual unit.
    """
    counts = mass > 0
    if not (counts.any() and np.isfinite(harm).all()):
        return
    per_unit = harm[counts] / np.sqrt(mass[counts])  # a few outliers must not make a subgroup
    harm = np.minimum(harm, np.sqrt(mass) * np.quantile(per_unit, 1 - _CAPPED_SHARE, method="higher"))
    if not (variance := float((harm[counts] ** 2 / mass[counts]).mean())):
        return
    is_left: Bools = counts
    sums = _sums(columns, np.flatnonzero(is_left), harm, mass)
    while found := _best(columns, sums, variance):
        yield found
        inside = np.logical_and.reduce([is_left, *(columns[c].members[k][columns[c].bins] > 0 for c, k in found)])
        sums = {key: sums[key] - each for key, each in _sums(columns, np.flatnonzero(inside), harm, mass).items()}
        is_left = is_left & ~inside
