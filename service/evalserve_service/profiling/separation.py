"""How well each feature alone predicts the target."""

from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalserve_service.profiling.results import FeatureSeparation
from evalserve_service.statistics.arrays import Floats, Ints
from evalserve_service.statistics.estimates import value_of
from evalserve_service.statistics.rows import Output, Truth
from evalserve_service.tables.columns import column_type, stray_word
from evalserve_service.tasks.catalogue import task_for_classes
from evalserve_service.tasks.regression.metrics import RegressionPredictions

_FOLDS = 5


def separation(features: list[pl.Series], truth: pl.Series, weights: Floats) -> list[FeatureSeparation]:
    """Best first. `truth` is a regression's numbers or class labels as text, and the rows are in random order."""
    metric: Literal["r2", "roc_auc", "roc_auc_ovo"]
    metric = "r2" if truth.dtype.is_numeric() else "roc_auc" if truth.n_unique() == 2 else "roc_auc_ovo"
    found = []
    for feature in features:
        if column_type(feature.dtype) != "other":
            stray = stray_word(feature)
            value = None if stray else _value_alone(feature, truth, weights, metric)
            reason = stray or "The target varies too little among the rows that have a value for this feature."
            found.append(
                FeatureSeparation(
                    feature=feature.name, metric=metric, value=value, reason=reason if value is None else None
                )
            )
    return sorted(found, key=lambda entry: 1 if entry.value is None else -entry.value)


def _value_alone(feature: pl.Series, truth: pl.Series, weights: Floats, metric: str) -> float | None:
    is_text = feature.dtype == pl.String
    values: NDArray[Any] = (
        _codes(feature.fill_null("")) if is_text else feature.to_physical().cast(pl.Float64).to_numpy()
    )
    known = np.isfinite(values)
    values, truth, weights = values[known], truth.filter(known), weights[known]
    if truth.n_unique() < 2 or not weights.sum() > 0:
        return None
    if metric == "r2":
        actual = _in_range(truth.to_numpy())
        fitted = (
            _held_out_means(values, actual[:, None], weights)[:, 0]
            if is_text
            else _line(_in_range(values), actual, weights)
        )
        explained = value_of(RegressionPredictions(Truth(actual, weights=weights), Output(predictions=fitted)), metric)
        return None if explained is None else max(explained, 0)
    classes = _codes(truth)
    if not is_text:
        return _mean_pair_auc(values, classes, weights) if np.bincount(classes, weights).min() > 0 else None
    count = int(classes.max()) + 1
    shares = _held_out_means(values, np.eye(count)[classes], weights)
    output = Output(shares[:, 1] if count == 2 else shares, "score")
    return value_of(task_for_classes(count).predictions(Truth(classes, count, weights), output), metric)


def _mean_pair_auc(values: Floats, classes: Ints, weights: Floats) -> float:
    """The mean over pairs of classes of their AUC in its better direction (Hand and Till 2001)."""
    ranks = np.unique(values, return_inverse=True)[1]
    counts = np.zeros((ranks.max() + 1, classes.max() + 1))
    np.add.at(counts, (ranks, classes), weights)
    sizes = counts.sum(0)
    auc = counts.T @ (counts.cumsum(0) - counts / 2) / np.outer(sizes, sizes)
    return float(np.maximum(auc, 1 - auc)[np.triu_indices(len(sizes), 1)].mean())


def _held_out_means(levels: Ints, outcomes: Floats, weights: Floats) -> Floats:
    """Each row's level's mean in the other folds, so that a level for every row earns nothing."""
    means, weights = np.empty_like(outcomes), weights.clip(0)
    folds = np.arange(len(levels)) % _FOLDS
    for fold in range(_FOLDS):
        train = folds != fold
        own = weights[train]
        sums = np.zeros((levels.max() + 1, outcomes.shape[1]))
        np.add.at(sums, levels[train], (outcomes[train] - own @ outcomes[train] / (own.sum() or 1)) * own[:, None])
        sizes = np.bincount(levels[train], own, len(sums)).clip(1e-300)
        means[~train] = np.average(outcomes, 0, weights) + (sums / sizes[:, None])[levels[~train]]
    return means.round(12)


def _line(values: Floats, actual: Floats, weights: Floats) -> Floats:
    centred, mean = values - np.average(values, weights=weights), np.average(actual, weights=weights)
    spread = weights @ centred**2
    return np.asarray(mean + (weights * centred @ (actual - mean) / spread if spread > 0 else 0) * centred)


def _in_range(values: Floats) -> Floats:
    return np.asarray(values / (np.abs(values).max() or 1))


def _codes(cells: pl.Series) -> Ints:
    return np.asarray(cells.rank("dense").cast(pl.Int64).to_numpy() - 1)
