"""One fit that serves many values of a parameter.

Each function takes the estimator for the largest of the rising `values`. For each value in turn it yields what
a fit with that value would say about each of the queries: probabilities, or a regression's values.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from evalserve_service.models.training import Training, raw_output
from evalserve_service.statistics.arrays import Floats

Stages = Iterator[Sequence[Floats]]
Sweep = Callable[[Any, Training, list[Floats], list[int]], Stages]


def _at(values: list[int], stages: Stages) -> Stages:
    """Boosting may end early, and then its last stage stands for all later ones."""
    reached, stage = 1, next(stages)
    for value in values:
        while reached < value:
            reached, stage = reached + 1, next(stages, stage)
        yield stage


def over_epochs(network: Any, training: Training, queries: list[Floats], values: list[int]) -> Stages:
    for epoch in network.epochs(training.x, training.y, training.weights):
        if epoch in values:
            yield [raw_output(network, x) for x in queries]


def over_rounds(booster: Any, training: Training, queries: list[Floats], values: list[int]) -> Stages:
    training.fit(booster)
    staged = booster.staged_predict_proba if is_classifier(booster) else booster.staged_predict
    # Some stages are one array, changed in place from round to round.
    for stage in _at(values, zip(*map(staged, queries), strict=True)):
        yield [raw.copy() for raw in stage]


def over_library_rounds(booster: Any, training: Training, queries: list[Floats], values: list[int]) -> Stages:
    training.fit(booster)
    for value in values:
        yield [booster.after(x, value) for x in queries]


def over_adaboost_rounds(booster: Any, training: Training, queries: list[Floats], values: list[int]) -> Stages:
    if is_classifier(booster):
        yield from over_rounds(booster, training, queries, values)
        return
    # The regressor's own stages ask every earlier tree again in each round.
    trees = training.fit(booster).estimators_
    opinions = [np.column_stack([tree.predict(x) for tree in trees]) for x in queries]
    for value in values:
        yield [_weighted_median(each[:, :value], booster.estimator_weights_) for each in opinions]


def _weighted_median(opinions: Floats, weights: Floats) -> Floats:
    order, rows = opinions.argsort(1), np.arange(len(opinions))
    cumulative = weights[order].cumsum(1)
    median: Floats = opinions[rows, order[rows, (cumulative >= cumulative[:, -1:] / 2).argmax(1)]]
    return median


def over_trees(forest: Any, training: Training, queries: list[Floats], values: list[int]) -> Stages:
    sums: list[Any] = [0.0] * len(queries)
    for count, tree in enumerate(training.fit(forest).estimators_, 1):
        sums = [total + raw_output(tree, x) for total, x in zip(sums, queries, strict=True)]
        if count in values:
            yield [total / count for total in sums]


def over_neighbours(knn: Any, training: Training, queries: list[Floats], values: list[int]) -> Stages:
    n_rows, n_features = training.x.shape
    # scikit-learn picks its algorithm by this rule, and the algorithms round and break ties differently.
    for uses_tree, group in groupby(values, lambda k: n_features <= 15 and k < n_rows // 2):
        counts = list(group)
        training.fit(knn.set_params(algorithm="kd_tree" if uses_tree else "brute"))
        yield from zip(*(_votes(knn, training, x, counts) for x in queries), strict=True)


def _votes(knn: Any, training: Training, x: Floats, counts: list[int]) -> Iterator[Floats]:
    distances, neighbours = knn.kneighbors(x, min(counts[-1] + 1, len(training.x)))
    weights = np.ones_like(distances)
    if knn.weights == "distance":
        is_same = distances == 0
        weights = np.where(is_same[:, :1], is_same, 1 / np.where(is_same, 1, distances))
    # Brute force expands the square, so that its rounding grows with the rows' norms.
    rounding = 1e-13 * (np.square(x).sum(1) + np.square(training.x).sum(1).max()) * x.shape[1]
    is_tied = np.diff(np.square(distances), append=np.inf) <= rounding[:, np.newaxis]
    is_exact = knn.algorithm == "kd_tree" or all(np.array_equal(a, a.round()) for a in (x, training.x))
    classify, rows = is_classifier(knn), np.arange(len(x))
    labels = np.searchsorted(knn.classes_, training.y) if classify else training.y
    sums = np.zeros((len(x), len(knn.classes_)) if classify else len(x))
    for last in range(counts[-1]):
        if classify:
            sums[rows, labels[neighbours[:, last]]] += weights[:, last]
        else:
            sums += labels[neighbours[:, last]] * weights[:, last]
        if last + 1 not in counts:
            continue
        raw = sums / (sums.sum(1, keepdims=True) if classify else weights[:, : last + 1].sum(1))
        if is_tied[:, last].any():
            # Which of equally near rows is taken depends on k, so a search for this k decides. Where rounding
            # can also depend on the other queries, all of them are asked again.
            unsure = is_tied[:, last] if is_exact else slice(None)
            raw[unsure] = raw_output(training.fit(clone(knn).set_params(n_neighbors=last + 1)), x[unsure])
        yield raw
