"""The table of an accepted run, as arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalserve_service.fitting.plan import FitPlan
from evalserve_service.statistics.arrays import Bools, Floats, Ints
from evalserve_service.statistics.rows import Truth


def _ranks(values: pl.Series) -> Ints:
    """From 0, in sorted order; a gap comes last."""
    ranks = values.rank("dense").cast(pl.Int64)
    ranks = ranks.fill_null(values.drop_nulls().n_unique() + 1)
    return (ranks - 1).to_numpy()


@dataclass(frozen=True)
class Data:
    plan: FitPlan
    table: pl.DataFrame

    @property
    def n(self) -> int:
        return self.table.height

    def _ranks_of(self, column: str) -> Ints | None:
        return _ranks(self.table[column]) if column in self.table else None

    @cached_property
    def truth(self) -> Truth:
        target, weights = self.plan.target, self.table["weight"].to_numpy() if "weight" in self.table else None
        labels = self.table["label"].to_numpy(writable=True)
        return Truth(labels, len(target.classes), weights, self._ranks_of("group"), steps=tuple(target.steps))

    @property
    def n_groups(self) -> int:
        return 0 if self.truth.groups is None else int(self.truth.groups.max()) + 1

    @property
    def given_groups(self) -> Ints | None:
        return None if self.plan.groups_are_ties else self.truth.groups

    @cached_property
    def ties(self) -> Ints | None:
        """Rows with the same number are copies, or have their target from the same row of a joined dataset."""
        return self._ranks_of("tie")

    @property
    def classify(self) -> bool:
        return self.plan.fit_rules.classify

    @cached_property
    def y(self) -> NDArray[Any]:
        """The target as estimators see it: a class is its place in the plan's `fit_order`."""
        return np.argsort(self.plan.fit_order)[self.truth.values] if self.classify else self.truth.values

    @cached_property
    def fit_weights(self) -> Floats | None:
        """For the estimators that cannot learn from a negative weight, which are most."""
        return None if self.truth.weights is None else self.truth.weights.clip(0)

    @cached_property
    def parts(self) -> Ints | None:
        return self._ranks_of("part")

    @cached_property
    def times(self) -> Ints:
        """Each row's place among the distinct times. Without times, the rows came in order."""
        times = self._ranks_of("time")
        return np.arange(self.n) if times is None else times

    @cached_property
    def is_for_intervals(self) -> Bools:
        """A random `share_for_intervals` of the rows, or of the groups."""
        units = np.arange(self.n) if self.truth.groups is None else self.truth.groups
        return np.random.default_rng(self.plan.seed).random(self.n)[units] < self.plan.share_for_intervals

    @cached_property
    def in_order(self) -> Ints:
        return np.argsort(self.times, kind="stable")

    @cached_property
    def features(self) -> list[pl.Series]:
        return [self.table[f"x{column}"] for column in range(len(self.plan.features))]

    @cached_property
    def levels(self) -> dict[int, list[str | None]]:
        texts = ((column, values) for column, values in enumerate(self.features) if values.dtype == pl.String)
        return {column: values.unique().sort(nulls_last=True).to_list() for column, values in texts}

    @cached_property
    def x(self) -> Floats:
        """A gap in numbers is NaN, and text is an index into `levels`."""
        x = np.empty((self.n, len(self.features)))
        for column, values in enumerate(self.features):
            x[:, column] = _ranks(values) if values.dtype == pl.String else values.to_numpy()
        return x

    @cached_property
    def with_gaps(self) -> Ints:
        return np.flatnonzero(np.isnan(self.x).any(0))
