"""scikit-learn's regression trees, for a target in any unit."""

import math
from typing import Any, Self

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

from evalserve_service.statistics.arrays import Floats


class _InAnyUnit:
    """scikit-learn splits no node whose variance is below 2e-16. A unit that is a power of two changes no digit, so
    where that does not matter the fit is its own."""

    ccp_alpha: float

    def fit(self, X: Any, y: Floats, sample_weight: Floats | None = None) -> Self:
        spread = 1.0 if self.ccp_alpha else min(float(np.std(y)) or 1.0, 1.0)  # the pruning's strength has a unit
        unit = 2.0 ** math.floor(math.log2(spread))
        super().fit(X, np.asarray(y) / unit, sample_weight)  # type: ignore[misc]
        trees: list[Any] = getattr(self, "estimators_", [self])
        for each in trees:
            each.tree_.value[:] *= unit
        return self


class TreeRegressor(_InAnyUnit, DecisionTreeRegressor):  # type: ignore[misc]
    pass


class ForestRegressor(_InAnyUnit, RandomForestRegressor):  # type: ignore[misc]
    pass
