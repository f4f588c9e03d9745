"""Which of a network's weights to remove.

By their size; by optimal brain damage (LeCun, Denker and Solla 1990), which takes the Hessian's diagonal; or by the
optimal brain surgeon (Hassibi and Stork 1993), which takes all of it and also moves the other weights.
"""

from collections.abc import Callable

import numpy as np

from evalserve_service.statistics.arrays import Bools, Floats

_SURGERIES = 10  # the Hessian is computed anew for each
_DAMPING = 0.03  # as a share of the mean curvature; it keeps the steps within reach of the quadratic form


def damage(parameters: Floats, curvatures: Floats) -> Floats:
    """How much the loss grows if each one alone is set to 0."""
    return curvatures * parameters**2 / 2


def surgery(parameters: Floats, inverse: Floats, place: int) -> tuple[float, Floats]:
    """How much the loss grows if this one is set to 0 and the others make up for it, and how all of them change."""
    step = parameters[place] / inverse[place, place]
    return parameters[place] * step / 2, -step * inverse[place]


def least(saliencies: Floats, count: int) -> Bools:
    is_chosen = np.zeros(len(saliencies), bool)
    is_chosen[np.argsort(saliencies, kind="stable")[:count]] = True
    return is_chosen


def operate(parameters: Floats, n_weights: int, count: int, hessian_at: Callable[[Floats], Floats]) -> Bools:
    """Removes `count` of the first `n_weights` of the `parameters`, in place. Gives which those are."""
    is_gone = np.zeros(len(parameters), bool)
    for batch in np.array_split(np.arange(count), min(_SURGERIES, count)):
        left = np.flatnonzero(~is_gone)
        hessian = hessian_at(parameters)[np.ix_(left, left)]
        inverse = np.linalg.inv(hessian + (_DAMPING * hessian.diagonal().mean() + 1e-12) * np.eye(len(left)))
        for _ in batch:
            may_go = np.flatnonzero((left < n_weights) & ~is_gone[left])
            place = may_go[(parameters[left[may_go]] ** 2 / inverse.diagonal()[may_go]).argmin()]
            parameters[left] += surgery(parameters[left], inverse, place)[1]
            inverse -= np.outer(inverse[place], inverse[place] / inverse[place, place])
            is_gone[left[place]] = True
        parameters[is_gone] = 0
    return is_gone[:n_weights]
