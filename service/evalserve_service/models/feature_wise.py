"""Explanations that speak of one feature at a time: boxes, densities, rules and terms."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.preprocessing import PolynomialFeatures, QuantileTransformer

from evalserve_service.models.explanation import Context
from evalserve_service.schemas.models import Box, Density, Explanation, Rule, Term
from evalserve_service.statistics.arrays import Floats

Explainer = Callable[[Any, Context], Explanation | None]


@dataclass(frozen=True)
class _Features:
    """Those that the estimator sees: each is `origin + unit * value` in the data."""

    names: list[str]
    origins: Floats
    units: Floats

    def in_data(self, feature: int, values: Any) -> Any:
        return self.origins[feature] + self.units[feature] * values


def _by_feature(explain: Callable[[Any, Context, _Features], Explanation]) -> Explainer:
    """Gives None after a step that mixes the features or bends them."""

    @wraps(explain)
    def explained(estimator: Any, context: Context) -> Explanation | None:
        if any(isinstance(step, PCA | PolynomialFeatures | QuantileTransformer) for step in context.steps):
            return None
        names, ends = np.array(context.features, object), np.outer([0, 1], np.ones(len(context.features)))
        for step in context.steps:
            if isinstance(step, SelectKBest):
                names, ends = names[step.get_support()], ends[:, step.get_support()]
            else:
                ends = step.inverse_transform(ends)  # the scaler comes first
        return explain(estimator, context, _Features(names.tolist(), ends[0], ends[1] - ends[0]))

    return explained


def _limits(values: Floats) -> list[float | None]:
    return [each if np.isfinite(each) else None for each in values.tolist()]


@_by_feature
def boxes(estimator: Any, context: Context, features: _Features) -> Explanation:
    limits = features.origins[:, None] + features.units[:, None] * estimator.limits_
    found = [
        Box(
            signal_efficiency=signal,
            background_efficiency=background,
            lower=_limits(box[:, 0]),
            upper=_limits(box[:, 1]),
        )
        for (signal, background), box in zip(estimator.efficiencies_, limits, strict=True)
    ]
    return Explanation(features=features.names, boxes=found)


@_by_feature
def densities(estimator: Any, context: Context, features: _Features) -> Explanation:
    order, found = np.argsort(np.asarray(context.codes)), []
    for place, (name, tops, shares) in enumerate(zip(features.names, estimator.tops_, estimator.shares_, strict=True)):
        edges = features.in_data(place, np.append(estimator.lowest_[place], tops))
        if edges[0] == edges[1]:  # the lowest value has a bin to itself, which is drawn as wide as the next
            edges[0] -= edges[2] - edges[1] if len(edges) > 2 else 1
        found.append(Density(feature=name, edges=edges.tolist(), densities=(shares[order] / np.diff(edges)).tolist()))
    return Explanation(features=features.names, densities=found, labels=[context.labels[place] for place in order])


def _number(value: float) -> str:
    return f"{value:.8g}"


def _condition(name: str, low: float, high: float) -> str:
    if np.isfinite(low) and np.isfinite(high):
        return f"{_number(low)} < {name} <= {_number(high)}"
    return f"{name} > {_number(low)}" if np.isfinite(low) else f"{name} <= {_number(high)}"


@_by_feature
def rules(estimator: Any, context: Context, features: _Features) -> Explanation:
    """A term's importance is the spread that it gives the model's sum."""
    texts = [
        " and ".join(_condition(features.names[own], *features.in_data(own, np.array(ends))) for own, *ends in rule)
        for rule in estimator.rules_
    ]
    count, trimmed = len(texts), features.origins + features.units * estimator.trimmed_
    texts += [f"clip({name}, {_number(a)}, {_number(b)})" for name, a, b in zip(features.names, *trimmed, strict=True)]
    coefficients = context.sign * estimator.coef_ / np.append(np.ones(count), features.units)
    importances = np.abs(estimator.coef_) * estimator.spreads_
    found = [
        Rule(
            text=texts[place],
            coefficient=coefficients[place],
            importance=importances[place],
            support=estimator.means_[place] if place < count else None,
        )
        for place in np.argsort(-importances, kind="stable")
        if coefficients[place]
    ]
    intercept = context.sign * estimator.intercept_ - coefficients[count:] @ features.origins
    return Explanation(features=features.names, rules=found, intercept=intercept)


def _hinges(term: Sequence[Any], features: _Features) -> str:
    texts = []
    for feature, knot, sign in term:
        name, at = features.names[feature], features.in_data(feature, knot)
        rising = f"{name} {'-' if at >= 0 else '+'} {_number(abs(at))}"
        texts.append(f"max(0, {rising if sign > 0 else f'{_number(at)} - {name}'})")
    return " * ".join(texts)


@_by_feature
def terms(estimator: Any, context: Context, features: _Features) -> Explanation:
    units = [np.prod([features.units[hinge.feature] for hinge in term]) for term in estimator.terms_]
    sums = context.sign * np.column_stack([estimator.intercept_, estimator.coef_ / units])
    labels = None
    if len(context.classes) > 2:
        order = np.argsort(np.asarray(context.codes))
        sums, labels = (
            (np.vstack([-sums, sums]) / 2 if len(sums) == 1 else sums)[order],
            [context.labels[i] for i in order],
        )
    intercept, *coefficients = (sums.T if labels else sums[0]).tolist()
    found = [
        Term(text=_hinges(term, features), coefficient=own)
        for term, own in zip(estimator.terms_, coefficients, strict=True)
    ]
    return Explanation(features=features.names, terms=found, intercept=intercept, labels=labels)
