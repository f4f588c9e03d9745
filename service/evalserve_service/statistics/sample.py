"""The rows' weights and groups, and what they do to a variance."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from evalserve_service.statistics import summing
from evalserve_service.statistics.arrays import Floats, Ints
from evalserve_service.statistics.scope import WHOLE, Key, Scope
from evalserve_service.statistics.sharing import Value, cached_property, in_threads

# With fewer rows, threads spend more on waiting for the interpreter's lock than they gain.
_ROWS_WORTH_A_THREAD = 50_000


@dataclass(frozen=True)
class Spread:
    std_error: float
    degrees: float
    skew: float = 0.0  # of the estimate, which is that of the units over the root of their number
    carriers: float = math.inf  # how many equal units would make up the variance
    pulls: tuple[float, float] = (0.0, 0.0)  # the most that one unit lowers and raises the estimate by


@dataclass(frozen=True)
class Sample:
    """A unit is what is drawn independently: a group or, without groups, a row.

    `weights` are relative, and None when all are equal; `scale` turns their sums into the caller's counts.
    The share of each of the `strata` is set by the caller and not by chance, through `factors` on their weights.
    `n` and the arrays are of the rows at hand. All that the methods sum is of all rows of the `scope`.
    """

    n: int
    weights: Floats | None = None
    scale: float = 1.0
    groups: Ints | None = None  # only where all rows are at hand
    scope: Scope = WHOLE
    strata: Ints | None = None
    factors: Floats | None = None

    @classmethod
    def of(cls, n: int, weights: Floats | None, groups: Ints | None, scope: Scope = WHOLE) -> Self:
        scale = 1.0
        if weights is not None:
            ((low, high),) = scope.extremes("weights", weights)
            # A power of two scales exactly, and keeps squares of weights within range.
            scale = high if low == high > 0 else 2.0 ** math.frexp(max(high, -low))[1]
            weights = None if low == high > 0 else weights / scale
        return cls(n, weights, scale, None if groups is None else np.unique(groups, return_inverse=True)[1], scope)

    def carried_to(self, ranked: Scope, order: Ints) -> "Sample":
        """With the arrays of the rows that are at hand once they are ranked, in their `order`."""
        if ranked.is_whole and self.is_plain:
            return self
        if ranked.is_whole:
            arrays = {name: getattr(self, name) for name in ("weights", "groups", "strata")}
            carried = replace(self, **{name: each.take(order) for name, each in arrays.items() if each is not None})
            vars(carried)["_sums"] = self._sums
            return carried
        n, as_sent, classes = ranked.carried()
        weights = None if self.weights is None else np.ones(n) if as_sent is None else as_sent / self.scale
        if self.factors is None or weights is None:
            return replace(self, n=n, weights=weights)
        strata = None if self.strata is None else classes
        return replace(self, n=n, weights=weights * self.factors[classes], strata=strata)

    @property
    def is_plain(self) -> bool:
        return self.weights is None and self.groups is None

    @cached_property
    def _sums(self) -> Floats:
        if (weights := self.weights) is None:
            return self.scope.gather("sums", lambda: [self.n, self.n, self.n, 0])
        return self.scope.gather(
            "sums", lambda: [self.n, weights.sum(), np.einsum("i,i", weights, weights), np.count_nonzero(weights < 0)]
        )

    @property
    def n_rows(self) -> int:
        return int(self._sums[0])

    @property
    def total(self) -> np.float64:
        return np.float64(self._sums[1])

    @property
    def squared_weights(self) -> np.float64:
        return np.float64(self._sums[2])

    @property
    def n_negative_weights(self) -> int:
        return int(self._sums[3])

    @cached_property
    def has_negative_weights(self) -> bool:
        return self.weights is not None and self.n_negative_weights > 0

    @cached_property
    def n_units(self) -> int:
        return self.n_rows if self.groups is None else int(self.groups.max(initial=-1)) + 1

    @cached_property
    def effective_units(self) -> float:
        """How many equal units the rows are worth (Kish 1965)."""
        if self.is_plain:
            return self.n_rows
        squares = self.squared_weights if self.groups is None else self._unit_squares(self.weigh(np.ones(self.n)))
        return float(self.total**2 / squares) if squares else 0.0

    @cached_property
    def units_per_row(self) -> float:
        """The share of its unit that a typical row is."""
        return 1.0 if self.groups is None else float(self.effective_units * self.squared_weights / self.total**2)

    @property
    def is_worth_threads(self) -> bool:
        return self.scope.is_whole and self.n >= _ROWS_WORTH_A_THREAD

    def side_by_side(self, name: object, keys: Iterable[Key], compute: Callable[[Key], Value]) -> dict[Key, Value]:
        """As `Scope.each`, on several cores if that pays."""
        if not self.is_worth_threads:
            return self.scope.of(name).each(keys, compute)
        keys = list(keys)
        return dict(zip(keys, in_threads([partial(compute, key) for key in keys]), strict=True))

    def weigh(self, values: NDArray[Any]) -> NDArray[Any]:
        return values if self.weights is None else values * self.weights

    def weighed_in_place(self, values: Floats) -> Floats:
        return values if self.weights is None else np.multiply(values, self.weights, out=values)

    def weighted_sum(self, values: Floats) -> float:
        return float(values.sum() if self.weights is None else np.einsum("i,i", values, self.weights))

    def means(self, scope: Scope, columns: Iterable[Floats]) -> Floats:
        return scope.gather("sums", lambda: list(map(self.weighted_sum, columns))) / self.total

    def by_unit(self, values: NDArray[Any]) -> Floats:
        return np.asarray(values if self.groups is None else np.bincount(self.groups, values), np.float64)

    def _unit_squares(self, values: Floats) -> float:
        return summing.power_sums(self.by_unit(values))[0]

    def squares_by_class(self, values: Floats, classes: Ints, n_classes: int) -> Floats:
        """Of the rows at hand: for each class, the sum of squares of the units' sums of `values`."""
        if self.groups is None:
            return np.asarray(tally(classes, values, n_classes)[1])
        return np.array([self._unit_squares(values * (classes == code)) for code in range(n_classes)])

    def _class_weights(self, classes: Ints, n_classes: int) -> Any:
        if self.weights is not None:
            return tally(classes, self.weights, n_classes)[0]
        if n_classes == 2:
            return [self.n - (positives := np.count_nonzero(classes)), positives]
        return np.bincount(classes, minlength=n_classes)

    def by_class(self, classes: Ints, n_classes: int) -> Floats:
        """The weight of each of the actual classes."""
        return self.scope.gather("classes", lambda: self._class_weights(classes, n_classes))

    @np.errstate(invalid="ignore")
    def effective_by_class(self, scope: Scope, classes: Ints, n_classes: int) -> Floats:
        """As `effective_units`. NaN for a class without any weight."""

        def sums() -> Any:
            if self.weights is not None and self.groups is None:
                return tally(classes, self.weights, n_classes)
            weights = self._class_weights(classes, n_classes)
            if self.is_plain:
                return weights, weights
            return weights, self.squares_by_class(self.weigh(np.ones(self.n)), classes, n_classes)

        weights, squares = scope.gather("class units", sums)
        return np.asarray(weights * (weights / squares))

    def factors_for(self, class_weights: Floats, shares: Floats) -> Floats:
        """What each actual class's weights are multiplied by to have these shares."""
        return np.asarray(shares * self.total / class_weights)

    def with_factors(self, classes: Ints, factors: Floats, sets_shares: bool) -> "Sample":
        """The same rows, reweighted by their actual classes. In a slice, the shares still vary by chance."""
        scope, strata = self.scope.of("reweighted"), classes if sets_shares else None
        return Sample(self.n, self.weigh(factors[classes]), self.scale, self.groups, scope, strata, factors)

    def with_shares(self, classes: Ints, shares: Floats) -> "Sample":
        factors = self.factors_for(self.by_class(classes, len(shares)), shares)
        return self.with_factors(classes, factors, sets_shares=True)

    def within_strata(self, scope: Scope, contributions: Floats) -> Floats:
        """Take out what a change in the strata's shares would contribute."""
        if (strata := self.strata) is None or self.factors is None:
            return contributions
        count = len(self.factors)
        sums, weights = scope.gather(
            "strata", lambda: [np.bincount(strata, values, count) for values in (contributions, self.weights)]
        )
        return np.asarray(contributions - self.weigh((sums / weights)[strata]))

    def restore_shares(self, resampled: Floats) -> Floats:
        """Rescale each row of resampled weights to the strata's shares."""
        if self.strata is None:
            return resampled
        wanted = np.bincount(self.strata, self.weights)
        factors = np.array([wanted / np.bincount(self.strata, weights) for weights in resampled])
        return np.ascontiguousarray(resampled * factors[:, self.strata])

    def spread(self, scope: Scope, contributions: Callable[[], Floats]) -> Spread:
        """The linearised standard error (Binder 1983), from each row's weight times its influence on a metric.

        The degrees of freedom are Satterthwaite's (1946): few where a few units carry most of the variance.
        """

        def sums() -> list[float]:
            pulls = self.by_unit(self.within_strata(scope, contributions()))
            return [*summing.power_sums(pulls), -pulls.min(initial=0), pulls.max(initial=0)]

        variance, skew, concentration, down, up = scope.gather("spread", sums, "powers").tolist()
        if not variance:
            return Spread(0.0, self.n_units - 1)
        excess = concentration - 1 / self.n_units
        degrees = min(2 / excess if excess > 0 else math.inf, self.n_units - 1)
        return Spread(math.sqrt(variance), degrees, skew, 1 / concentration if concentration else math.inf, (-down, up))


def tally(codes: Ints, values: Floats, n_codes: int) -> Floats:
    """For each code, the sum of its `values` and that of their squares."""
    return summing.tally(np.ascontiguousarray(codes, np.uint8 if n_codes <= 256 else np.int32), values, n_codes)


def bessel(units: float) -> float:
    """The factor by which a standard error from this many units falls short; NaN where there is none to be had."""
    return math.sqrt(units / (units - 1)) if units > 1 + 1e-9 else math.nan


def kish(weights: Floats) -> float:
    """How many equal units these weights are worth (Kish 1965)."""
    return float(np.nan_to_num(weights.sum() ** 2 / np.einsum("i,i", weights, weights)))
