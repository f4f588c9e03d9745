"""One set of training and test rows, and their features as each model needs them."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalserve_service.fitting.data import Data
from evalserve_service.fitting.plan import ModelPlan
from evalserve_service.models.encoding import Encoder
from evalserve_service.models.parameters import Params, Shape
from evalserve_service.models.preprocessing import STEP_TYPES, scaler
from evalserve_service.statistics.arrays import Floats, Ints
from evalserve_service.statistics.rows import Truth

_KEPT_BYTES = 2**27


@dataclass(frozen=True)
class Prepared:
    """The features after `steps`, which were fitted on the training rows alone."""

    train: Floats
    test: Floats
    steps: tuple[Any, ...] = ()
    categories: tuple[int, ...] = ()  # the columns that hold codes

    def then(self, step: Any, y: NDArray[Any]) -> "Prepared":
        train = step.fit_transform(self.train, y)
        return Prepared(train, step.transform(self.test) if len(self.test) else train[:0], (*self.steps, step))


def _keeps_gaps(model: ModelPlan) -> bool:
    return model.entry.takes_gaps and model.scale == "none" and not model.steps


@dataclass
class Fold:
    """Models whose preprocessing starts alike share the work on that start."""

    data: Data
    train: Ints
    test: Ints
    _prepared: dict[Hashable, Prepared] = field(default_factory=dict)

    @cached_property
    def y(self) -> NDArray[Any]:
        return self.data.y[self.train]

    @cached_property
    def test_truth(self) -> Truth:
        return self.data.truth.take(self.test)

    @cached_property
    def train_truth(self) -> Truth:
        return self.data.truth.take(self.train)

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.data.x[self.train], self.data.levels, self.data.with_gaps)

    def features(self, model: ModelPlan, rows: Ints) -> NDArray[Any]:
        """A copy, with one column for each feature."""
        if not model.entry.takes_rows:
            return self.data.x[rows]
        return rows[:, np.newaxis].repeat(len(self.data.plan.features), 1)

    def encoded(self, model: ModelPlan, features: Floats) -> Floats:
        if model.entry.takes_rows:
            return features
        return self.encoder.with_gaps(features) if _keeps_gaps(model) else self.encoder.transform(features)

    def prepared(self, model: ModelPlan, params: Params) -> Prepared:
        data, seed = self.data, self.data.plan.seed
        if not model.entry.uses_features:
            column = data.table[model.source].to_numpy() if model.source else np.zeros(data.n)
            return Prepared(column[self.train, np.newaxis], column[self.test, np.newaxis])
        encoded = (self.encoded(model, self.features(model, rows)) for rows in (self.train, self.test))
        if model.entry.takes_rows or _keeps_gaps(model):
            return Prepared(next(encoded), next(encoded), categories=tuple(data.levels))
        key: tuple[Any, ...] = ()
        found = self._prepared.get(key) or self._keep(key, Prepared(next(encoded), next(encoded)))
        if model.scale != "none":
            key += (model.scale,)
            found = self._prepared.get(key) or self._keep(
                key, found.then(scaler(model.scale, len(self.train), seed), self.y)
            )
        for step in model.steps:
            key += (step, *(params[f"{step}.{name}"] for name in STEP_TYPES[step].params))
            shape = Shape(len(self.train), found.train.shape[1], data.classify)
            found = self._prepared.get(key) or self._keep(
                key, found.then(STEP_TYPES[step].build(params, shape, seed), self.y)
            )
        return found

    def _keep(self, key: Hashable, prepared: Prepared) -> Prepared:
        if sum(each.train.nbytes for each in self._prepared.values()) > _KEPT_BYTES:
            self._prepared.clear()
        self._prepared[key] = prepared
        return prepared
