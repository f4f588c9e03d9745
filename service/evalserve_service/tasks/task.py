"""What a task owns: its checks and encoding, its default metrics, its curves, its warnings, and how it is fitted."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import polars as pl
from numpy.typing import NDArray

from evalserve_service.limits import Limits
from evalserve_service.metrics.arrays import Floats
from evalserve_service.metrics.catalogue import find_metric
from evalserve_service.metrics.curves import Columns, CurveDetail
from evalserve_service.metrics.metric_type import MetricType, Needs
from evalserve_service.metrics.predictions import Predictions
from evalserve_service.schemas.base import TaskName
from evalserve_service.schemas.evaluation import EvaluationOptions, TargetOptions
from evalserve_service.schemas.predictions import Layout, Target
from evalserve_service.schemas.results import ResultWarning
from evalserve_service.tasks.inputs import Column, Inputs, Labels, ModelInput
from evalserve_service.tasks.scores import Scores

# The fields of a request that only some tasks have.
ROLES = (
    *("labels", "queries", "scores", "class_scores", "predictions", "quantile_predictions"),
    *("classes", "positive_label", "score_type", "direction", "quantiles", "better"),
)
OF_ONE_OUTCOME = ("scores", "class_scores", "predictions", "classes", "positive_label", "score_type", "direction")


@dataclass(frozen=True)
class Curve:
    compute: Callable[[Any, CurveDetail], Columns | None]  # from the task's predictions
    needs: Needs
    comes_with: str | None = None  # a metric; without it, the curve is given only when it is named
    at_prevalence: bool = True


@dataclass(frozen=True)
class FitRules:
    """How models are fitted to a task and judged."""

    classify: bool  # by classifiers, and else by regressors
    metric: str  # ranks the models unless the request names another
    squared_error: str  # the metric that splits into bias and variance
    overfitting: tuple[str, float]  # a metric, and the gap between training and test rows that tells of it


class Task(ABC):
    name: ClassVar[TaskName]
    description: ClassVar[str]  # what the labels hold, in a few words
    is_guessed: ClassVar[bool] = False  # from the data, where a request names no task
    needs: ClassVar[Sequence[str]] = ("labels",)  # of a request's `ROLES`
    takes: ClassVar[Sequence[str]] = ()  # the others that it may have
    has_label_sets: ClassVar[bool] = False  # a row has any number of classes
    goes_in_parts: ClassVar[bool] = False
    predictions: ClassVar[type[Predictions]]  # settles which metrics it has, and its unit of sampling
    default_metrics: ClassVar[Sequence[str]]
    main_metrics: ClassVar[Sequence[str]]  # the few that a list of runs shows, the most telling first
    curves: ClassVar[Mapping[str, Curve]]
    fit: ClassVar[FitRules | None] = None
    has_threshold: ClassVar[bool] = False  # it has one score a row, which a cut turns into a class
    cuts_scores: ClassVar[bool] = False  # a threshold turns its scores into predictions
    class_task: ClassVar["Task | None"] = None  # that of one class against the rest, if `per_class` is given
    class_curves: ClassVar[Sequence[str]] = ()
    chance_metric: ClassVar[str | None] = None  # the AUC that tells whether scores point the wrong way

    def metric(self, name: str) -> MetricType:
        """Raises `UnknownMetric`."""
        return find_metric(self.predictions, name)

    def defaults(self, options: EvaluationOptions) -> Sequence[str]:
        return self.default_metrics

    def check_metric(self, metric: MetricType, target: Target, pointer: str) -> None:  # noqa: B027
        """Refuses one of its own that this request cannot give."""

    def prepare(self, inputs: Inputs, options: EvaluationOptions) -> None:  # noqa: B027
        """Brings the inputs into shape, before gaps are looked for."""

    def check_rows(self, frame: pl.DataFrame, layout: Layout) -> Iterator[ResultWarning]:
        """The checks of a table of predictions that look at several columns."""
        return iter(())

    def decode(self, values: pl.Series, target: Target) -> pl.Series:
        """Labels or predictions as the caller spells them."""
        return values

    @abstractmethod
    def target(self, labels: Labels, predictions: Sequence[Column], options: TargetOptions, limits: Limits) -> Target:
        """What is predicted, as the request's `options` and its columns tell."""

    @abstractmethod
    def encode(self, column: Column, target: Target) -> NDArray[Any]:
        """Labels or predictions without gaps, as they are stored."""

    def scores(self, model: ModelInput, labels: Labels, target: Target, options: TargetOptions) -> Scores:
        """Of a model that has some. Refuses those that do not suit the task, or that may mean something else."""
        return Scores(list(range(len(model.score_columns))))

    def encode_scores(self, columns: Sequence[Column]) -> list[Floats]:
        """The columns at the places that `scores` gave, without gaps, as they are stored."""
        return [column.numbers() for column in columns]

    def warnings(
        self, model: str, predictions: Any, classes: Sequence[str], metrics: Sequence[str]
    ) -> Iterator[ResultWarning]:
        """What a reader of a model's `metrics` should know of its predictions."""
        return iter(())

    def below_chance(self, classes: Sequence[str]) -> str:
        """What to check when `chance_metric` lies below a half."""
        return "Do the score columns follow the order of the classes?"

    def score_names(self, target: Target) -> list[str]:
        """The headings of its columns of scores in a download."""
        return (
            [f"score_{label}" for label in target.classes] if target.classes and not self.has_threshold else ["score"]
        )
