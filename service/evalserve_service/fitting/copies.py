"""Rows that are copies of each other. A model that is tested on a copy of a training row only has to remember it."""

import numpy as np
import polars as pl
from scipy import sparse, special

from evalserve_service.schemas.results import ResultWarning
from evalserve_service.statistics.arrays import Bools, Ints

_COARSE_VALUES, _FINE_VALUES = 15, 50
_MOST_COPIES, _MOST_COPIES_SHARE = 20, 0.05  # more equal rows than both are a common case, such as all zeros
_BY_CHANCE = 0.001
_FEWEST_COPIED, _COLUMNS_TRIED = 10, 8


def _kinds(features: pl.DataFrame) -> Ints:
    """Equal rows have the same number, from 0."""
    return features.hash_rows().rank("dense").to_numpy().astype(np.int64) - 1


def _chance_of_a_match(values: pl.Series) -> float:
    counts = values.unique_counts().to_numpy().astype(np.float64)
    return float(counts @ (counts - 1) / max(len(values) * (len(values) - 1), 1))


def _share_their_target(kinds: Ints, target: pl.Series, is_repeated: Bools) -> bool:
    """Copies do. Different cases that look alike, as the customers of one town may, often do not."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(is_repeated))
    rows = rows[np.argsort(kinds[rows], kind="stable")]
    differ = np.diff(target.to_numpy()[rows].astype(np.float64))[np.diff(kinds[rows]) == 0] != 0
    return bool(differ.mean() <= (1 - _chance_of_a_match(target)) / 4)


def _exceed_chance(features: pl.DataFrame, kinds: Ints, n_tests: int) -> bool:
    """Whether there are ten times the equal pairs that independent columns would give. `kinds` are of the repeats."""
    sizes = np.unique(kinds, return_counts=True)[1]
    pairs, expected = float(sizes @ (sizes - 1) / 2), features.height * (features.height - 1) / 2
    for column in features if pairs else ():
        expected *= _chance_of_a_match(column)
        if pairs >= 10 * expected and special.gammainc(pairs, expected) < _BY_CHANCE / n_tests:
            return True
    return False


def _lack_neighbours(features: pl.DataFrame, is_counted: Bools) -> bool:
    """Coarse columns that go together repeat more than independent ones. But then many rows also differ in just one
    column, which copies do not."""
    sizes = np.bincount(kinds := _kinds(features))[kinds]
    if features.width == 1 or len(np.unique(kinds[is_counted & (sizes > 1)])) < _FEWEST_COPIED:
        return False
    near = expected = 0.0
    for place in np.random.default_rng(0).permutation(features.width)[:_COLUMNS_TRIED]:
        others = _kinds(features.drop(features.columns[place]))
        near += (np.bincount(others)[others] - sizes)[is_counted].sum()
        expected += (sizes - 1)[is_counted].sum() * (1 / _chance_of_a_match(features[:, int(place)]) - 1)
    return 5 * near < expected


def find_copies(features: pl.DataFrame, target: pl.Series, classify: bool) -> Ints | None:
    """For each row, the first of its copies, or itself. None if rows are alike only as their few values explain."""
    if not features.width:
        return None
    sizes = np.bincount(kinds := _kinds(features))
    is_counted = sizes[kinds] <= max(_MOST_COPIES, _MOST_COPIES_SHARE * len(kinds))
    is_repeated = is_counted & (sizes[kinds] > 1)
    if not (is_repeated.any() and _share_their_target(kinds, target, is_repeated)):
        return None
    # A rare class is the one that gets oversampled.
    codes = target.to_numpy() if classify else np.zeros(len(kinds))
    classes, columns = (
        np.unique(codes[is_repeated]),
        features if classify else features.with_columns(target.alias("target")),
    )
    is_coarse = all(column.n_unique() <= _COARSE_VALUES for column in features)
    are_copies = any(
        _exceed_chance(columns.filter(own), kinds[own & is_repeated], len(classes))
        and (not is_coarse or _lack_neighbours(features.filter(own), is_counted[own]))
        for own in (codes == code for code in classes)
    )
    # A lone column explains all of its own repeats.
    if not (are_copies or (features.width == 1 and len(sizes) > _FINE_VALUES and 2 * is_repeated.sum() > len(kinds))):
        return None
    firsts = np.unique(kinds, return_index=True)[1]
    return np.where(is_repeated, firsts[kinds], np.arange(len(kinds)))


def linked(one: Ints, other: Ints) -> Ints:
    """Both give each row another row that it is tied to. Rows that any chain of ties links get the same number."""
    n = len(one)
    ties = sparse.coo_array((np.ones(2 * n, bool), (np.tile(np.arange(n), 2), np.append(one, other))), (n, n))
    return np.asarray(sparse.csgraph.connected_components(ties, directed=False)[1])


def copies_warning(copies: Ints) -> ResultWarning:
    count = np.count_nonzero(copies != np.arange(len(copies)))
    message = (
        f"{count:,} of {len(copies):,} rows are copies of another row in all features, so each split keeps the copies "
        "on the same side. If they are different cases that only look alike, set cv.keep_copies_together to false."
    )
    return ResultWarning(code="copies_kept_together", message=message)
