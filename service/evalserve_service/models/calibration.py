"""Curves from a classifier's scores to probabilities: Platt's (1999) sigmoid, or isotonic (Zadrozny and Elkan 2002)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special
from sklearn.isotonic import IsotonicRegression

from evalserve_service.models.checked_input import effective_rows
from evalserve_service.models.linear_outputs import log_odds
from evalserve_service.statistics.arrays import Bools, Floats, Ints
from evalserve_service.tasks.classes.predictions import SMALLEST_PROBABILITY

Curve = Callable[[Floats], Floats]


def _curve(method: str, scores: Floats, is_member: Bools, counts: Floats) -> Curve:
    """As Platt advises, each class's rows count as one more row short of certain. So no probability is 0 or 1."""
    members, others = counts[is_member].sum(), counts[~is_member].sum()
    if not (members and others):
        return lambda new: np.full(len(new), (members + 1) / (members + others + 2))
    least, most = 1 / (others + 2), (members + 1) / (members + 2)
    if method == "isotonic":
        steps = IsotonicRegression(out_of_bounds="clip").fit(scores, is_member, counts)
        return lambda new: np.asarray(steps.predict(new).clip(least, max(most, least)))
    targets = np.where(is_member, most, least)
    twice = (
        np.tile(scores, 2)[:, None],
        np.repeat([1, 0], len(scores)),
        np.append(counts * targets, counts * (1 - targets)),
    )
    ((slope,),), (offset,) = log_odds(*twice, penalty=1e-6)
    return lambda new: np.asarray(special.expit(slope * new + offset))


def _columns(scores: Floats, are_probabilities: bool) -> Floats:
    """Probabilities become log odds, in which a sigmoid can leave good ones as they are."""
    columns = np.atleast_2d(scores.T)
    return np.asarray(
        special.logit(columns.clip(SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY)) if are_probabilities else columns
    )


@dataclass(frozen=True)
class Calibration:
    """For the positive class's scores, or for each class's against the rest."""

    curves: list[Curve]
    of_probabilities: bool

    @classmethod
    def of(cls, method: str, scores: Floats, of_probabilities: bool, codes: Ints, weights: Floats) -> Self:
        counts = weights * (effective_rows(weights[weights > 0]) / weights.sum())
        columns = enumerate(_columns(scores, of_probabilities), start=scores.ndim == 1)
        return cls([_curve(method, column, codes == code, counts) for code, column in columns], of_probabilities)

    def probabilities(self, scores: Floats) -> Floats:
        if not len(scores):
            return scores
        columns = zip(self.curves, _columns(scores, self.of_probabilities), strict=True)
        found = np.column_stack([curve(column) for curve, column in columns])
        return found[:, 0] if scores.ndim == 1 else found / found.sum(1, keepdims=True)
