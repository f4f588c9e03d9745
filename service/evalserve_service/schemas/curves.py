"""Curves, as columns of equal length."""

from evalserve_service.schemas.base import Answer


class RocCurve(Answer):
    fpr: list[float]
    tpr: list[float]
    threshold: list[float]
    """Empty in a mean over folds, whose points belong to no one threshold."""
    tpr_lower: list[float] = []
    """In a mean over folds: one standard deviation below the mean."""
    tpr_upper: list[float] = []


class PrCurve(Answer):
    recall: list[float]
    precision: list[float]
    threshold: list[float]
    """Empty in a mean over folds."""


class ScoreDistribution(Answer):
    edges: list[float]
    """One more than there are bins."""
    negative: list[float]
    positive: list[float]


class GainCurve(Answer):
    flagged: list[float]
    """The share of rows at or above the threshold."""
    gain: list[float]
    """The share of all positives among them."""
    lift: list[float]
    threshold: list[float]


class CalibrationCurve(Answer):
    edges: list[float]
    """One more than there are bins, which hold about equal numbers of rows."""
    counts: list[float]
    predicted: list[float]
    observed: list[float]
    lower: list[float]
    """Wilson's interval of the observed share."""
    upper: list[float]


class NetBenefitCurve(Answer):
    threshold: list[float]
    model: list[float]
    treat_all: list[float]
    """Treating nobody has a net benefit of 0."""


class Residuals(Answer):
    """Residuals are predicted minus actual."""

    predicted: list[float]
    """Up to `curve_points` rows by prediction: from all over the data, and those with the largest residuals."""
    actual: list[float]
    residual: list[float]
    edges: list[float]
    """With `counts`, a histogram of the residuals of all rows."""
    counts: list[float]


class Histogram(Answer):
    edges: list[float]
    """One more than there are bins."""
    counts: list[float]


class ByCut(Answer):
    """A ranking's metrics at each K."""

    k: list[int]
    ndcg: list[float]
    precision: list[float]
    recall: list[float]
    hit_rate: list[float]


class ByLevel(Answer):
    """A quantile forecast at each of its levels."""

    level: list[float]
    observed: list[float]
    """The share of actual values at or below the forecast. Ideally the level."""
    lower: list[float]
    """Wilson's interval of that share."""
    upper: list[float]
    pinball: list[float]


class Curves(Answer):
    """A curve that the input cannot give is null."""

    roc: RocCurve | None = None
    pr: PrCurve | None = None
    score_distribution: ScoreDistribution | None = None
    gain: GainCurve | None = None
    calibration: CalibrationCurve | None = None
    net_benefit: NetBenefitCurve | None = None
    residuals: Residuals | None = None
    by_k: ByCut | None = None
    by_level: ByLevel | None = None
    distribution: Histogram | None = None
