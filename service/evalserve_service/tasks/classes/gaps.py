"""Metrics that add up gaps. Noise widens every gap, so they are biased upward and carry no interval."""

import math
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, cast

import numpy as np

from evalserve_service.statistics import kernels
from evalserve_service.statistics.arrays import Floats, Ints
from evalserve_service.statistics.metric_type import ONE_CLASS, without_interval
from evalserve_service.statistics.thresholds import ThresholdTable
from evalserve_service.tasks.classes.predictions import BinaryPredictions, ClassPredictions

_ROWS_PER_BIN = 20
_SEPARATION_BINS = 40
_CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Bins:
    """Bins of about equal weight, by falling score. Tied rows share a bin."""

    points: Ints
    positives: Floats
    negatives: Floats
    lowest_scores: Floats


def _quantile_bins(table: ThresholdTable, most: int) -> Bins:
    count = min(most, max(2, table.sample.n_rows // _ROWS_PER_BIN))
    share = (table.positives + table.negatives) / count * (1 - 1e-12)
    points = [0]
    reached = table.first_reaching(f"{most} bins", np.arange(1, count) * share, tp=True, fp=True)
    for point in np.minimum(reached, table.last).tolist():
        if point > points[-1]:
            points.append(point)
        elif len(points) > 1 and points[-2] < point - 1:
            # A tie that spans more than a bin gets one of its own, lest it swallow the rows above it.
            points.insert(-1, point - 1)
    edges = np.array(points + [table.last] * (points[-1] < table.last))
    tp, fp, thresholds = table.at(f"{most} bins", edges)
    return Bins(edges, tp[1:] - tp[:-1], fp[1:] - fp[:-1], thresholds[1:])


def calibration_bins(p: BinaryPredictions) -> tuple[Bins, Floats]:
    """The bins, and the number of positives that the probabilities promise in each."""
    if "calibration bins" not in p.shared:
        p.shared["calibration bins"] = _calibration_bins(p.ranking.table)
    return cast(tuple[Bins, Floats], p.shared["calibration bins"])


def _calibration_bins(table: ThresholdTable) -> tuple[Bins, Floats]:
    bins = _quantile_bins(table, _CALIBRATION_BINS)

    def promised() -> list[float]:
        scores = table.sample.weigh(table.scores)
        return [scores[first:stop].sum() for first, stop in pairwise(table.rows_above(bins.points).tolist())]

    return bins, table.rows.gather("promised", promised)


def _calibration_error(p: ClassPredictions) -> float:
    """Naeini, Cooper and Hauskrecht (2015); for the top class, Guo et al. (2017)."""
    bins, promised = calibration_bins(p.calibrated)
    return float(np.abs(bins.positives - promised).sum() / p.sample.total)


def _widest_gap(p: BinaryPredictions) -> float:
    if not (table := p.ranking.as_sent).has_both_classes:
        return math.nan
    gap = partial(kernels.widest_gap, table.tp, table.fp, table.positives, table.negatives)
    return float(table.steps.gather("widest gap", gap, "max"))


def _separation(p: BinaryPredictions) -> float:
    if not (table := p.ranking.as_sent).has_both_classes:
        return math.nan
    bins = _quantile_bins(table, _SEPARATION_BINS)
    signal, background = bins.positives / table.positives, bins.negatives / table.negatives
    both = signal + background
    return float(((signal - background) ** 2 / both)[both != 0].sum() / 2)


_BIASED = "This metric is biased upward, so a confidence interval for it would be misleading."
_OF_SCORES: dict[str, Any] = {"needs": "scores", "bounds": (0, 1), "direction": "higher", "undefined": ONE_CLASS}

# fmt: off
METRICS = [
    without_interval("ks", BinaryPredictions, "The Kolmogorov-Smirnov distance between the two classes' scores.",
                     _widest_gap, _BIASED, aliases=("kolmogorov_smirnov",), by_rank=True, free_of_prevalence=True,
                     **_OF_SCORES, merges=True, title="Kolmogorov-Smirnov distance"),
    without_interval("separation", BinaryPredictions,
                     "Half the sum of (s - b)^2 / (s + b), where s and b are the classes' shares in a quantile bin.",
                     _separation, _BIASED, by_rank=True, **_OF_SCORES, merges=True),
    without_interval("ece", ClassPredictions,
                     "The mean gap between the predicted probability and the observed share of positives, over "
                     "quantile bins. With more than two classes, it compares the top class's probability with how "
                     "often that class is right.", _calibration_error, _BIASED,
                     needs="probabilities", bounds=(0, 1), direction="lower", aliases=("expected_calibration_error",),
                     by_rank=True, merges=True, title="expected calibration error"),
]
# fmt: on
