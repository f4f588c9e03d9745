"""The results of a cross-validation and of the curves over complexity, and the list of model types."""

from collections.abc import Iterator

from evalserve_service.plots.plot import Shown
from evalserve_service.questions.classes import ClassResult
from evalserve_service.questions.result import ModelResult, ResultBase
from evalserve_service.schemas.base import Answer, Problem
from evalserve_service.schemas.models import Explanation, ParamValue
from evalserve_service.schemas.results import Bounds, Metric
from evalserve_service.schemas.wording import value_text, with_interval


class FoldMetric(Metric):
    """`value` is the mean over the folds where the metric is defined."""

    std: float | None = None
    """The sample standard deviation over those folds."""
    n_folds: int = 0


class Fold(Answer):
    repeat: int
    fold: int
    name: str | None = None
    """The value that was held out, under `leave_one_group_out` and `predefined`."""
    n_train: int
    n_test: int
    metrics: dict[str, float | None]
    train_metrics: dict[str, float | None]
    params: dict[str, ParamValue]
    """The parameters of this fold's fit, with what a search chose."""
    threshold: float | None = None
    """The request's, or the one that its rule chose on this fold's training rows."""
    fit_seconds: float


class Overtraining(Answer):
    """The scores of one class's training rows against those of its test rows."""

    label: str
    ks: float
    """The Kolmogorov-Smirnov distance, from the scores themselves and not from the histograms."""
    p_value: float
    edges: list[float]
    """One more than there are bins."""
    train: list[float]
    """The share of the class's training rows in each bin."""
    test: list[float]


class Importance(Answer):
    feature: str
    value: float | None
    """How much worse `metric` gets when the column is permuted in the test folds."""
    ci: Bounds | None = None
    reason: str | None = None


class ValidatedClass(ClassResult):
    metrics: dict[str, FoldMetric]  # type: ignore[assignment]


class ValidatedModel(ModelResult):
    type: str
    metrics: dict[str, FoldMetric] = {}  # type: ignore[assignment]
    train_metrics: dict[str, FoldMetric] = {}
    per_class: list[ValidatedClass] = []
    folds: list[Fold] = []
    overtraining: list[Overtraining] = []
    """On the first split."""
    explanation: Explanation | None = None
    importance: list[Importance] | None = None
    """The most important column first."""
    error: Problem | None = None
    """Why the model could not be fitted."""


class Baseline(Answer):
    """Guessing the training rows' class shares, or their mean."""

    metrics: dict[str, FoldMetric]


class CrossValidationResult(ResultBase):
    metric: str
    """The metric that ranks, tunes and compares."""
    models: list[ValidatedModel]
    baseline: Baseline
    best_model: str | None
    """Null if `metric` is undefined for every model."""


class CurvePoint(Answer):
    train: FoldMetric
    test: FoldMetric
    metrics: dict[str, FoldMetric] = {}
    """On the test rows: `metric`, and any that the request's `metrics` names."""
    train_metrics: dict[str, FoldMetric] = {}
    error: Problem | None = None
    """Why the model could not be fitted at this point."""


class ValidationPoint(CurvePoint):
    value: ParamValue


class LearningPoint(CurvePoint):
    size: float
    n_train: int
    """The mean over the folds, rounded."""


class CurveResult(ResultBase):
    model: str
    metric: str


class ValidationCurveResult(CurveResult):
    param: str
    points: list[ValidationPoint]
    best_value: ParamValue
    simplest_within_one_se: ParamValue
    """The simplest value whose test metric lies within one standard error of the best."""

    def own_sentences(self, shown: Shown) -> Iterator[str]:
        for point in self.points:
            if point.value == self.best_value and point.test.value is not None:
                best, simplest = value_text(self.best_value), value_text(self.simplest_within_one_se)
                value, name = with_interval(point.test.value, point.test.ci), shown.metric(self.metric).plain_name
                yield f"The best {self.param} is {best}, at which the {name} is {value}."
                yield from [f"The simplest that comes within one standard error of it is {simplest}."] * (
                    simplest != best
                )
                return


class LearningCurveResult(CurveResult):
    points: list[LearningPoint]

    def own_sentences(self, shown: Shown) -> Iterator[str]:
        points = sorted((each for each in self.points if each.test.value is not None), key=lambda each: each.size)
        name = shown.metric(self.metric).plain_name
        for point in points[-2:]:
            value = with_interval(point.test.value or 0, point.test.ci)
            yield f"With {point.n_train:,} training rows, the {name} is {value}."


class BiasVariancePoint(Answer):
    value: ParamValue
    bias2: float | None = None
    """On a dataset it includes the noise."""
    variance: float | None = None
    noise: float | None = None
    """Null on a dataset, where it cannot be told from bias."""
    error: float | None = None
    """bias2 + variance + noise"""
    train_error: float | None = None
    metrics: dict[str, FoldMetric] = {}
    """Those that the request's `metrics` names: the mean over the rounds, on the rows that each left out."""
    mean_fit: list[float] = []
    """For `synthetic`: the mean prediction at each of the result's `x`."""
    fits: list[list[float]] = []
    """For `synthetic`: the predictions of the first few rounds."""
    reason: str | None = None
    """Why the numbers are null."""


class BiasVarianceResult(CurveResult):
    param: str
    rounds: int
    points: list[BiasVariancePoint]
    best_value: ParamValue
    x: list[float] = []
    """For `synthetic`: the points over which bias and variance are averaged."""
    truth: list[float] = []
    """For `synthetic`: the polynomial at `x`."""

    def own_sentences(self, shown: Shown) -> Iterator[str]:
        for point in self.points:
            if point.value == self.best_value and point.error and point.variance is not None:
                yield f"The error is lowest where {self.param} is {value_text(self.best_value)}."
                yield (
                    f"There, {point.variance / point.error:.0%} of it is variance, which more training rows would "
                    "lessen. The rest is bias and noise."
                )
                return
