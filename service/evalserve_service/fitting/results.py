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
    """A metric across folds. `value` is the mean over the folds where the metric is defined."""

    std: float | None = None
    """The sample standard deviation over those folds."""
    n_folds: int = 0


class Fold(Answer):
    repeat: int
    fold: int
    name: str | None = None
    """The group or column value that this fold held out, for `leave_one_group_out` and `predefined`."""
    n_train: int
    n_test: int
    metrics: dict[str, float | None]
    train_metrics: dict[str, float | None]
    params: dict[str, ParamValue]
    """The parameters of this fold's model, including any that a grid search chose."""
    threshold: float | None = None
    """The threshold from the request, or the threshold that the request's rule chose on this fold's training rows."""
    fit_seconds: float


class Overtraining(Answer):
    """An overfitting check that compares one class's training scores with its test scores."""

    label: str
    ks: float
    """The Kolmogorov-Smirnov distance between the training and test scores. It is computed from the scores, not from
    the histograms."""
    p_value: float
    edges: list[float]
    """The bin edges. There is one more edge than there are bins."""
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
    """Each class's training scores compared with its test scores, on the first split."""
    explanation: Explanation | None = None
    importance: list[Importance] | None = None
    """The permutation importance of each column, most important first."""
    error: Problem | None = None
    """Why the model could not be fitted."""


class Baseline(Answer):
    """A baseline that ignores the features. It predicts the training rows' class shares, or their mean in a
    regression."""

    metrics: dict[str, FoldMetric]


class CrossValidationResult(ResultBase):
    metric: str
    """The metric used to rank, tune and compare the models."""
    models: list[ValidatedModel]
    baseline: Baseline
    best_model: str | None
    """The name of the best model by `metric`. Null if `metric` is undefined for every model."""


class CurvePoint(Answer):
    train: FoldMetric
    test: FoldMetric
    metrics: dict[str, FoldMetric] = {}
    """The metrics on the test rows: `metric`, and any others in the request's `metrics`."""
    train_metrics: dict[str, FoldMetric] = {}
    error: Problem | None = None
    """Why the model could not be fitted at this point."""


class ValidationPoint(CurvePoint):
    value: ParamValue


class LearningPoint(CurvePoint):
    size: float
    n_train: int
    """The number of training rows, averaged over the folds and rounded."""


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
    """The squared bias. On a real dataset it includes the noise."""
    variance: float | None = None
    noise: float | None = None
    """The noise variance. Null on a real dataset, where noise cannot be separated from bias."""
    error: float | None = None
    """The total error: bias2 + variance + noise."""
    train_error: float | None = None
    metrics: dict[str, FoldMetric] = {}
    """The metrics in the request's `metrics`. Each is computed on a round's held-out rows, and averaged over the
    rounds."""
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
