"""A regression's residuals."""

import numpy as np

from evalserve_service.schemas.results import Histogram
from evalserve_service.statistics.arrays import Floats, Ints
from evalserve_service.statistics.curves import _HISTOGRAM_BINS, Columns, CurveDetail, histogram_edges
from evalserve_service.tasks.regression.metrics import RegressionPredictions

_POINTS_PER_EXTREME = 20
_GOLDEN_RATIO = (1 + 5**0.5) / 2


def _highest(values: Floats, count: int) -> Ints:
    """Where they are. Of equal values the earlier ones count, so that parts agree with the whole."""
    if count >= len(values) or not count:
        return np.arange(len(values))[:count]
    least = np.partition(values, -count)[-count]
    return np.concatenate([np.flatnonzero(values > least), np.flatnonzero(values == least)])[:count]


def _plotted_rows(p: RegressionPredictions, most: int | None) -> Floats:
    """The predicted and the actual value of rows from all over the data, and of those with the largest errors."""
    n, scope = p.sample.n_rows, p.scope.of("plotted")
    most = min(most or n, n)
    extremes = 0 if most == n else max(1, most // _POINTS_PER_EXTREME)
    count = most - 2 * extremes
    # One row from each of equal stretches, at a place that varies, as the data may have a period.
    starts = np.arange(count + 1) * n // max(count, 1)
    spread = starts[:-1] + (np.diff(starts) * (np.arange(count) * _GOLDEN_RATIO % 1)).astype(int)
    first = int(scope.beside("rows", lambda: p.sample.n)[0][0])

    def kept(places: Ints, errors: Floats) -> Ints:
        return np.unique(np.concatenate([places, _highest(errors, extremes), _highest(-errors, extremes)]))

    def at_hand() -> Floats:
        rows = kept(spread[(spread >= first) & (spread < first + p.sample.n)] - first, p.errors)
        return np.column_stack([rows + first, p.predicted[rows], p.actual[rows]])

    found = scope.gather("points", at_hand, "rows")
    found = found[np.argsort(found[:, 0])]
    found = found[kept(np.searchsorted(found[:, 0], spread), found[:, 1] - found[:, 2]), 1:]
    return found[np.argsort(found[:, 0], kind="stable")].T


def residual_plot(p: RegressionPredictions, detail: CurveDetail) -> Columns:
    predicted, actual = _plotted_rows(p, detail.points)
    residuals = predicted - actual
    edges = histogram_edges(residuals.min(), residuals.max())
    counts = p.scope.gather(
        "histogram", lambda: np.histogram(p.errors, _HISTOGRAM_BINS, (edges[0], edges[-1]), weights=p.sample.weights)[0]
    )
    points = {"predicted": predicted, "actual": actual, "residual": residuals}
    return {**points, "edges": edges, "counts": counts * p.sample.scale}


class Residuals(Histogram):
    """Residuals are predicted minus actual values. The histogram covers all rows."""

    predicted: list[float]
    """The predicted values of up to `curve_points` rows. These rows are a sample from across the data, plus the rows
    with the largest residuals."""
    actual: list[float]
    residual: list[float]
