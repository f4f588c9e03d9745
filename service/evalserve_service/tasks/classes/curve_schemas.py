"""The curves of two classes, as columns of equal length."""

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
