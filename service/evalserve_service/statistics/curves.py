"""What all curves share, and histograms."""

from dataclasses import dataclass

import numpy as np

from evalserve_service.statistics.arrays import Floats
from evalserve_service.statistics.sample import Sample

Columns = dict[str, Floats]
_HISTOGRAM_BINS = 40


@dataclass(frozen=True)
class CurveDetail:
    points: int | None  # the most that a curve keeps; None keeps all
    confidence: float


def histogram_edges(low: float, high: float) -> Floats:
    if high - low <= max(1e-9 * abs(high), 1e-300):
        margin = max(abs(high) * 1e-6, 0.5)
        low, high = low - margin, high + margin
    return np.linspace(low, high, _HISTOGRAM_BINS + 1)


def histogram(values: Floats, sample: Sample) -> Columns:
    """Of all rows at once. A few whole numbers get a bin each."""
    low, high = float(values.min()), float(values.max())
    is_whole = high - low <= _HISTOGRAM_BINS and abs(high) < 2**50 and (values == values.round()).all()
    edges = np.arange(low - 0.5, high + 1, dtype=np.float64) if is_whole else histogram_edges(low, high)
    counts = np.histogram(values, len(edges) - 1, (edges[0], edges[-1]), weights=sample.weights)[0]
    return {"edges": edges, "counts": counts.astype(np.float64) * sample.scale}
