"""The curves of two classes, as columns of equal length."""

from evalserve_service.schemas.base import Answer


class RocCurve(Answer):
    fpr: list[float]
    tpr: list[float]
    threshold: list[float]
    """The threshold at each point. Empty for a curve that is averaged over folds."""
    tpr_lower: list[float] = []
    """For a curve that is averaged over folds: the mean true positive rate minus one standard deviation."""
    tpr_upper: list[float] = []


class PrCurve(Answer):
    recall: list[float]
    precision: list[float]
    threshold: list[float]
    """The threshold at each point. Empty for a curve that is averaged over folds."""


class ScoreDistribution(Answer):
    edges: list[float]
    """The bin edges. There is one more edge than there are bins."""
    negative: list[float]
    positive: list[float]


class GainCurve(Answer):
    flagged: list[float]
    """The share of rows at or above the threshold."""
    gain: list[float]
    """The share of all positives that are among the flagged rows."""
    lift: list[float]
    threshold: list[float]


class CalibrationCurve(Answer):
    edges: list[float]
    """The bin edges. There is one more edge than there are bins. The bins hold about equal numbers of rows."""
    counts: list[float]
    predicted: list[float]
    observed: list[float]
    lower: list[float]
    """The lower end of the Wilson interval for the observed share."""
    upper: list[float]


class NetBenefitCurve(Answer):
    threshold: list[float]
    model: list[float]
    treat_all: list[float]
    """The net benefit of treating everyone. Treating nobody has a net benefit of 0."""
