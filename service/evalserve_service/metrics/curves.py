"""Curves, as columns. Each function takes a model's predictions, and gives None if their rows have no such curve."""

from dataclasses import dataclass

import numpy as np

from evalserve_service.metrics.arrays import Bools, Floats, Ints
from evalserve_service.metrics.classes import BinaryPredictions, ClassPredictions
from evalserve_service.metrics.gaps import calibration_bins
from evalserve_service.metrics.intervals import critical_value, wilson
from evalserve_service.metrics.regression import RegressionPredictions
from evalserve_service.metrics.sample import Sample
from evalserve_service.metrics.thresholds import ThresholdTable

Columns = dict[str, Floats]

_HISTOGRAM_BINS = 40
_DECISION_THRESHOLDS = np.arange(1, 100) / 100


@dataclass(frozen=True)
class CurveDetail:
    points: int | None  # the most that a curve keeps; None keeps all
    confidence: float


def _thinned_points(table: ThresholdTable, sample: Sample, most: int | None) -> Ints:
    """Both ends, and points evenly spaced in each class's count and in the logarithm of the false positives."""
    last = len(table.tp) - 1
    if most is None or last < most:
        return np.arange(last + 1)
    tp, fp = (np.maximum.accumulate(c) if sample.has_negative_weights else c for c in (table.tp, table.fp))
    in_tail = (most - 2) // 4
    per_class = (most - 2 - in_tail) // 2
    chosen = [np.array([0, last])]
    for counts in (tp, fp):
        points = np.searchsorted(counts, (np.arange(per_class) + 0.5) * counts[-1] / max(per_class, 1))
        # A step that several targets fall in is a corner of the curve, so its start takes a spare place.
        chosen += [points, points[1:][points[1:] == points[:-1]] - 1]
    if in_tail and fp[-1] > 0:
        first = fp[np.searchsorted(fp, 0, side="right")]
        targets = first * max(1, fp[-1] / 10 / first) ** ((np.arange(in_tail) - 1) / max(in_tail - 2, 1))
        targets[0] = 0
        chosen.append(np.searchsorted(fp, targets * (1 + 1e-12), side="right") - 1)
    points = np.sort(np.minimum(np.maximum(np.concatenate(chosen), 0), last))
    return np.asarray(points[np.concatenate([[True], points[1:] != points[:-1]])])


def _points_of(p: BinaryPredictions, detail: CurveDetail) -> Ints:
    if detail.points not in p.curve_points:
        p.curve_points[detail.points] = _thinned_points(p.ranking.table, p.sample, detail.points)
    return p.curve_points[detail.points]


def roc(p: BinaryPredictions, detail: CurveDetail) -> Columns | None:
    if not (table := p.ranking.table).has_both_classes:
        return None
    points = _points_of(p, detail)
    fpr, tpr = table.fp[points] / table.fp[-1], table.tp[points] / table.tp[-1]
    return {"fpr": fpr, "tpr": tpr, "threshold": table.thresholds_at(points)}


def _flagged(p: BinaryPredictions, detail: CurveDetail) -> tuple[Floats, Floats, Floats]:
    """The true positives, all flagged rows and the thresholds from the top score down: above it no row is flagged."""
    table = p.ranking.table
    points = _points_of(p, detail)
    points = points[1:] if points[1] == 1 else np.append(1, points[1:])
    tp, flagged = table.tp[points], table.tp[points] + table.fp[points]
    kept = (flagged > 0) & (tp >= 0) & (tp <= flagged)
    return tp[kept], flagged[kept], table.thresholds_at(points[kept])


def precision_recall(p: BinaryPredictions, detail: CurveDetail) -> Columns | None:
    if not (table := p.ranking.table).tp[-1] > 0:
        return None
    tp, flagged, thresholds = _flagged(p, detail)
    return {"recall": tp / table.tp[-1], "precision": tp / flagged, "threshold": thresholds}


def gain(p: BinaryPredictions, detail: CurveDetail) -> Columns | None:
    if not (table := p.ranking.table).tp[-1] > 0:
        return None
    tp, flagged, thresholds = _flagged(p, detail)
    recall, share = tp / table.tp[-1], flagged / (table.tp[-1] + table.fp[-1])
    return {"flagged": share, "gain": recall, "lift": recall / share, "threshold": thresholds}


def _histogram_edges(low: float, high: float) -> Floats:
    if high - low <= 1e-9 * abs(high):
        margin = max(abs(high) * 1e-6, 0.5)
        low, high = low - margin, high + margin
    return np.linspace(low, high, _HISTOGRAM_BINS + 1)


def score_distribution(p: BinaryPredictions, detail: CurveDetail) -> Columns:
    table, sample = p.ranking.table, p.sample
    edges = _histogram_edges(table.scores[-1], table.scores[0])
    points = np.append(table.points_at(edges[:-1]), 0)
    negative, positive = ((c[points[:-1]] - c[points[1:]]) * sample.scale for c in (table.fp, table.tp))
    return {"edges": edges, "negative": negative, "positive": positive}


def reliability(p: ClassPredictions, detail: CurveDetail) -> Columns:
    table, sample = p.calibrated.ranking.table, p.sample
    bins, promised = calibration_bins(table, sample)
    counts = bins.positives + bins.negatives
    has_share = counts > 0
    observed = np.where(has_share, bins.positives / counts, 0).clip(0, 1)
    predicted = np.where(has_share, promised / counts, table.thresholds_at(bins.points[1:])).clip(0, 1)
    sizes = counts
    if not sample.is_plain:
        starts = table.rows_above(bins.points)
        bin_of_row = table.unsorted(np.repeat(np.arange(len(counts)), np.diff(starts)))
        positive = table.unsorted(table.positive)
        sizes = np.array([_effective_size(sample, bin_of_row == b, positive, observed[b]) for b in range(len(counts))])
    lower, upper = wilson(observed * sizes, (1 - observed) * sizes, critical_value(detail.confidence))
    rising = {
        "edges": np.append(table.scores[0], table.thresholds_at(bins.points[1:])),
        "counts": counts * sample.scale,
        "predicted": predicted,
        "observed": observed,
        "lower": np.where(has_share & (sizes > 0), lower, 0).clip(0, observed),
        "upper": np.where(has_share & (sizes > 0), upper, 1).clip(observed, 1),
    }
    return {name: column[::-1] for name, column in rising.items()}


def _effective_size(sample: Sample, in_bin: Bools, positive: Bools, share: float) -> float:
    """The number of independent rows that would give the bin's share its variance (Korn and Graubard 1998)."""
    weights = sample.weigh(in_bin.astype(np.float64))
    rows = float(weights.sum() ** 2 / np.square(weights).sum())
    if not 0 < share < 1:
        return sample.effective(in_bin)
    variance = np.square(sample.by_unit(weights * (positive - share))).sum() / weights.sum() ** 2
    return float(min(rows, share * (1 - share) / variance))


def net_benefit(p: BinaryPredictions, detail: CurveDetail) -> Columns:
    """Vickers and Elkin (2006)."""
    table = p.ranking.table
    points, odds = table.points_at(_DECISION_THRESHOLDS), _DECISION_THRESHOLDS / (1 - _DECISION_THRESHOLDS)
    total = table.tp[-1] + table.fp[-1]
    return {
        "threshold": _DECISION_THRESHOLDS,
        "model": (table.tp[points] - odds * table.fp[points]) / total,
        "treat_all": (table.tp[-1] - odds * table.fp[-1]) / total,
    }


def residual_plot(p: RegressionPredictions, detail: CurveDetail) -> Columns:
    actual, predicted, residuals, sample, most = p.actual, p.predicted, p.errors, p.sample, detail.points
    rows = np.argsort(predicted)
    if most is not None and len(rows) > most:
        is_kept = np.zeros(len(rows), bool)
        is_kept[rows[np.linspace(0, len(rows) - 1, most - 2).astype(int)]] = True
        is_kept[[residuals.argmin(), residuals.argmax()]] = True
        rows = rows[is_kept[rows]]
    edges = _histogram_edges(residuals.min(), residuals.max())
    counts = np.histogram(residuals, _HISTOGRAM_BINS, (edges[0], edges[-1]), weights=sample.weights)[0]
    points = {"predicted": predicted[rows], "actual": actual[rows], "residual": residuals[rows]}
    return {**points, "edges": edges, "counts": counts * sample.scale}
