"""Finds a feature that all but gives the target away (Kaufman et al. 2012)."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import special
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from evalserve_service.fitting.data import Data
from evalserve_service.statistics.arrays import Floats, Ints
from evalserve_service.statistics.estimates import value_of
from evalserve_service.statistics.rows import Output, Truth
from evalserve_service.tasks.catalogue import task_for_classes
from evalserve_service.tasks.regression.metrics import RegressionPredictions

_MOST_ROWS = 10_000
_MOST_SUSPECTS = 10
_FEWEST_OF_A_CLASS = 5
_FEWEST_VALUES = 30
_ROWS_PER_LEAF = 5

# How far from perfect a giveaway may be. The petals of iris, which are honest features, fall short by 0.04 and 0.02.
_ACCURACY_SLACK = 0.025
_AUC_SLACK = 0.01
_ROWS_FOR_FULL_SLACK = 30
_R2 = 0.98


def _sample(data: Data, random: np.random.Generator) -> tuple[Ints, Ints]:
    """Rows in random order, without the rarest classes, and each class's number of independent rows among them."""
    rows, groups = random.permutation(data.n), data.truth.groups
    classes = data.y[rows] if data.classify else np.zeros(data.n, int)
    sizes = np.bincount(classes)
    rows = rows[random.random(data.n) < (max(_MOST_ROWS // len(sizes), 50) / sizes[classes])]
    classes = data.y[rows] if data.classify else np.zeros(len(rows), int)
    units = np.unique((rows if groups is None else groups[rows]) * len(sizes) + classes) % len(sizes)
    counts = np.bincount(units, minlength=len(sizes))
    return rows[counts[classes] >= _FEWEST_OF_A_CLASS], counts[counts >= _FEWEST_OF_A_CLASS]


def _could_be_chance(data: Data, counts: Ints) -> bool:
    if not data.classify:
        return bool(counts.sum() < _FEWEST_VALUES)
    orders = special.gammaln(counts.sum() + 1) - special.gammaln(counts + 1).sum()
    return len(counts) < 2 or bool(orders < math.log(1000 * len(data.features) * counts.sum()))


def _by_level(codes: Floats, y: Floats, classify: bool, units: Ints) -> Floats:
    """Each level as its commonest class or its mean. A level of too few rows or groups proves nothing: it is a gap."""
    levels = np.unique(codes, return_inverse=True)[1]
    sizes = np.bincount(np.unique(units * len(levels) + levels) % len(levels))
    if classify:
        pairs, counts = np.unique(np.column_stack([levels, y]), axis=0, return_counts=True)
        order = np.argsort(counts / np.bincount(y.astype(int))[pairs[:, 1].astype(int)], kind="stable")
        values = np.empty(len(sizes))
        values[pairs[order, 0].astype(int)] = pairs[order, 1]
    else:
        values = np.bincount(levels, y) / np.bincount(levels)
    return np.where(sizes >= _ROWS_PER_LEAF, values, np.nan)[levels]


def _roughness(values: Floats, y: Floats, classify: bool) -> float:
    """How much the targets of rows that are neighbours in this feature differ, as a share of how much any two do."""
    steps = np.diff(y[np.argsort(values, kind="stable")])
    if classify:
        shares = np.bincount(y.astype(int)) / len(y)
        return float(np.mean(steps != 0) / (1 - shares @ shares))
    return float(np.square(steps).mean() / (2 * y.var()))


def _evidence(values: Floats, y: Floats, classify: bool) -> str | None:
    """What a few cuts on this one feature achieve, if that is suspiciously much."""
    # Ranks survive the trees' single precision, whatever the feature's units.
    x = np.where(np.isnan(values), np.nan, np.unique(values, return_inverse=True)[1])[:, np.newaxis]
    if not classify:
        tree = DecisionTreeRegressor(max_leaf_nodes=32, min_samples_leaf=min(max(len(y) // 15, 3), _ROWS_PER_LEAF))
        r2 = value_of(RegressionPredictions(Truth(y), Output(predictions=tree.fit(x, y).predict(x))), "r2") or 0
        return f"explains {r2:.1%} of the target's variance" if r2 >= _R2 else None
    classes, codes = np.unique(y, return_inverse=True)
    tree = DecisionTreeClassifier(max_leaf_nodes=len(classes) + 1, class_weight="balanced").fit(x, codes)
    truth, predictions = Truth(codes, len(classes)), task_for_classes(len(classes)).predictions
    accuracy = value_of(predictions(truth, Output(predictions=tree.predict(x))), "balanced_accuracy") or 0
    # A few rows of a rare class fall into a narrow band by luck.
    trust = min(1, np.bincount(codes).min() / _ROWS_FOR_FULL_SLACK)
    if accuracy >= 1 - trust * _ACCURACY_SLACK:
        return f"has a balanced accuracy of {accuracy:.1%}"
    if len(classes) == 2 and not np.isnan(x).any():
        auc = 0.5 + abs((value_of(predictions(truth, Output(x[:, 0], "score")), "roc_auc") or 0.5) - 0.5)
        return f"has an AUC of {auc:.3f}" if auc >= 1 - trust * _AUC_SLACK else None
    return None


def giveaways(data: Data) -> Iterator[tuple[str, str]]:
    """Each such feature, and what it achieves alone."""
    # A curve through one feature is what such a regression is for.
    if len(data.features) < (1 if data.classify else 2):
        return
    rows, counts = _sample(data, np.random.default_rng(0))
    y = data.y[rows].astype(np.float64)
    if _could_be_chance(data, counts) or not np.ptp(y):
        return
    x, units = data.x[rows], rows if data.truth.groups is None else data.truth.groups[rows]
    for column in data.levels:
        x[:, column] = _by_level(x[:, column], y, data.classify, units)
    roughness = np.array([_roughness(values, y, data.classify) for values in x.T])
    # Beside a rare class, a few strays of the common one make a telling feature look rough.
    is_skewed = data.classify and counts.min() < counts.sum() / 10
    for column in np.argsort(roughness, kind="stable")[:_MOST_SUSPECTS]:
        if roughness[column] < (0.9 if is_skewed else 0.25) and (found := _evidence(x[:, column], y, data.classify)):
            yield data.plan.features[column], found
