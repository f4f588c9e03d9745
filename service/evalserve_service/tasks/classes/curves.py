"""Curves, as columns. Each function takes a model's predictions, and gives None if their rows have no such curve."""

from itertools import pairwise, starmap
from typing import Any, cast

import numpy as np

from evalserve_service.statistics import kernels
from evalserve_service.statistics.arrays import Floats, Ints
from evalserve_service.statistics.curves import Columns, CurveDetail, histogram_edges
from evalserve_service.statistics.intervals import critical_value, wilson
from evalserve_service.statistics.scope import together
from evalserve_service.statistics.thresholds import Points, ThresholdTable
from evalserve_service.tasks.classes.gaps import calibration_bins
from evalserve_service.tasks.classes.predictions import BinaryPredictions, ClassPredictions

_DECISION_THRESHOLDS = np.arange(1, 100) / 100
_JUST_ABOVE_ZERO = np.nextafter([0.0], 1)


def _first_negatives(table: ThresholdTable) -> float:
    """`fp` at the first point that has any."""

    def at_hand() -> Floats:
        places = kernels.first_reaching(table.tp, table.fp, False, True, _JUST_ABOVE_ZERO, False)
        return np.column_stack([(found := places[places < len(table.fp)]) + table.start, table.fp[found]])

    return float(min(table.steps.gather("first negatives", at_hand, "rows").tolist())[1])


def _thinned_points(table: ThresholdTable, most: int | None) -> Ints:
    """Both ends, and points evenly spaced in each class's count and in the logarithm of the false positives."""
    if most is None or table.last < most:
        return np.arange(table.last + 1)
    in_tail = (most - 2) // 4
    per_class = (most - 2 - in_tail) // 2

    def evenly(name: str, total: np.float64) -> Ints:
        targets = (np.arange(per_class) + 0.5) * total / max(per_class, 1)
        points = table.first_reaching(f"even {name}", targets, **{name: True})
        # A step that several targets fall in is a corner of the curve, so its start takes a spare place.
        return np.append(points, points[1:][points[1:] == points[:-1]] - 1)

    def tail() -> Ints:
        if not (in_tail and table.negatives > 0):
            return np.empty(0, int)
        first = _first_negatives(table)
        targets = first * max(1, table.negatives / 10 / first) ** ((np.arange(in_tail) - 1) / max(in_tail - 2, 1))
        targets[0] = 0
        return table.first_reaching("tail", np.nextafter(targets * (1 + 1e-12), np.inf), fp=True) - 1

    chosen = together([lambda: evenly("tp", table.positives), lambda: evenly("fp", table.negatives), tail])
    points = np.sort(np.concatenate([[0, table.last], *chosen]).clip(0, table.last))
    return np.asarray(points[np.concatenate([[True], points[1:] != points[:-1]])])


def _points_of(p: BinaryPredictions, detail: CurveDetail) -> tuple[Points, Points]:
    """Those that the curves keep. The second start at the top score, as above it no row is flagged."""
    if (key := ("points", detail.points)) not in p.shared:
        points = _thinned_points(table := p.ranking.by_cut, detail.points)
        has_top = points[1] == 1
        found = table.at("curves", points if has_top else np.concatenate([[0, 1], points[1:]]))
        found = found._replace(thresholds=p.ranking.scale.sign * found.thresholds + 0.0)
        kept = found if has_top else Points(*(np.concatenate([column[:1], column[2:]]) for column in found))
        p.shared[key] = kept, Points(*(column[1:] for column in found))
    return cast(tuple[Points, Points], p.shared[key])


def roc(p: BinaryPredictions, detail: CurveDetail) -> Columns | None:
    if not (table := p.ranking.as_sent).has_both_classes:
        return None
    (tp, fp, thresholds), _ = _points_of(p, detail)
    return {"fpr": fp / table.negatives, "tpr": tp / table.positives, "threshold": thresholds}


def _flagged(p: BinaryPredictions, detail: CurveDetail) -> tuple[Floats, Floats, Floats]:
    """The true positives, all flagged rows and the thresholds."""
    _, (tp, fp, thresholds) = _points_of(p, detail)
    kept = ((flagged := tp + fp) > 0) & (tp >= 0) & (tp <= flagged)
    return tp[kept], flagged[kept], thresholds[kept]


def precision_recall(p: BinaryPredictions, detail: CurveDetail) -> Columns | None:
    if not (table := p.ranking.as_sent).positives > 0:
        return None
    tp, flagged, thresholds = _flagged(p, detail)
    return {"recall": tp / table.positives, "precision": tp / flagged, "threshold": thresholds}


def gain(p: BinaryPredictions, detail: CurveDetail) -> Columns | None:
    if not (table := p.ranking.as_sent).positives > 0:
        return None
    tp, flagged, thresholds = _flagged(p, detail)
    recall, share = tp / table.positives, flagged / (table.positives + table.negatives)
    return {"flagged": share, "gain": recall, "lift": recall / share, "threshold": thresholds}


def score_distribution(p: BinaryPredictions, detail: CurveDetail) -> Columns:
    table, sign = p.ranking.by_cut, p.ranking.scale.sign
    edges = histogram_edges(table.lowest, table.highest)
    above = table.flagged_at("histogram", np.append(edges[:-1], np.inf))
    positive, negative = (above[:, :-1] - above[:, 1:]) * p.sample.scale
    return {"edges": sign * edges[::sign] + 0.0, "negative": negative[::sign], "positive": positive[::sign]}


def reliability(p: ClassPredictions, detail: CurveDetail) -> Columns:
    table, sample = p.calibrated.ranking.table, p.sample
    bins, promised = calibration_bins(p.calibrated)
    counts = bins.positives + bins.negatives
    has_share = counts > 0
    observed = np.where(has_share, bins.positives / counts, 0).clip(0, 1)
    predicted = np.where(has_share, promised / counts, bins.lowest_scores).clip(0, 1)
    sizes = counts if sample.is_plain else _effective_sizes(table, bins.points, observed)
    lower, upper = wilson(observed * sizes, (1 - observed) * sizes, critical_value(detail.confidence))
    rising = {
        "edges": np.append(table.highest, bins.lowest_scores),
        "counts": counts * sample.scale,
        "predicted": predicted,
        "observed": observed,
        "lower": np.where(has_share & (sizes > 0), lower, 0).clip(0, observed),
        "upper": np.where(has_share & (sizes > 0), upper, 1).clip(observed, 1),
    }
    return {name: column[::-1] for name, column in rising.items()}


def _effective_sizes(table: ThresholdTable, points: Ints, shares: Floats) -> Floats:
    """The number of independent rows that would give each bin's share its variance (Korn and Graubard 1998)."""
    sample = table.sample

    def of_bin(rows: slice, share: float) -> list[float]:
        weights = np.ones(rows.stop - rows.start) if sample.weights is None else sample.weights[rows]
        of_units = [weights, weights * (table.positive[rows] - share)]
        if sample.groups is not None:
            of_units = [np.bincount(sample.groups[rows], each).astype(np.float64) for each in of_units]
        return [weights.sum(), *(np.einsum("i,i", each, each) for each in (weights, *of_units))]

    def sums() -> Any:
        bins = starmap(slice, pairwise(table.rows_above(points).tolist()))
        return np.transpose(list(map(of_bin, bins, shares)))

    total, squares, unit_squares, deviations = table.rows.gather("bin sizes", sums)
    by_variance = np.fmin(total**2 / squares, shares * (1 - shares) * total**2 / deviations)
    return np.where((shares > 0) & (shares < 1), by_variance, np.where(unit_squares, total**2 / unit_squares, 0))


def net_benefit(p: BinaryPredictions, detail: CurveDetail) -> Columns:
    """Vickers and Elkin (2006)."""
    table = p.ranking.table
    tp, fp = table.flagged_at("decisions", _DECISION_THRESHOLDS)
    odds, total = _DECISION_THRESHOLDS / (1 - _DECISION_THRESHOLDS), table.positives + table.negatives
    return {
        "threshold": _DECISION_THRESHOLDS,
        "model": (tp - odds * fp) / total,
        "treat_all": (table.positives - odds * table.negatives) / total,
    }
