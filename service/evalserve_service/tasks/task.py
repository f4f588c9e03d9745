"""What a task owns: its checks and encoding, its default metrics, its curves, its warnings, and how it is fitted."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from numpy.typing import NDArray

from evalserve_service.limits import Limits
from evalserve_service.metrics.arrays import Floats
from evalserve_service.metrics.catalogue import find_metric
from evalserve_service.metrics.curves import Columns, CurveDetail
from evalserve_service.metrics.metric_type import MetricType, Needs
from evalserve_service.metrics.predictions import Predictions
from evalserve_service.schemas.base import ScoreType, TaskName
from evalserve_service.schemas.evaluation import TargetOptions
from evalserve_service.schemas.predictions import Target
from evalserve_service.schemas.results import ResultWarning
from evalserve_service.tasks.inputs import Column, ModelInput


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


@dataclass(frozen=True)
class Scores:
    """A model's checked scores, as the columns that are stored."""

    columns: list[Floats]
    score_type: ScoreType
    warnings: list[ResultWarning] = field(default_factory=list)


class Task(ABC):
    name: ClassVar[TaskName]
    description: ClassVar[str]  # what the labels hold, in a few words
    predictions: ClassVar[type[Predictions]]  # settles which metrics it has, and its unit of sampling
    default_metrics: ClassVar[Sequence[str]]
    main_metrics: ClassVar[Sequence[str]]  # the few that a list of runs shows, the most telling first
    curves: ClassVar[Mapping[str, Curve]]
    fit: ClassVar[FitRules | None] = None
    has_threshold: ClassVar[bool] = False  # it has one score a row, which a cut turns into a class
    class_task: ClassVar["Task | None"] = None  # that of one class against the rest, if `per_class` is given
    class_curves: ClassVar[Sequence[str]] = ()
    chance_metric: ClassVar[str | None] = None  # the AUC that tells whether scores point the wrong way

    def metric(self, name: str) -> MetricType:
        """Raises `UnknownMetric`."""
        return find_metric(self.predictions, name)

    @abstractmethod
    def target(self, labels: Column, predictions: Sequence[Column], options: TargetOptions, limits: Limits) -> Target:
        """What is predicted, as the request's `options` and its columns tell."""

    @abstractmethod
    def encode(self, column: Column, target: Target) -> NDArray[Any]:
        """Labels or predictions without gaps, as they are stored."""

    @abstractmethod
    def scores(self, model: ModelInput, target: Target, options: TargetOptions) -> Scores:
        """Of a model that has some. Refuses those that do not suit the task."""

    @abstractmethod
    def warnings(self, model: str, predictions: Any, classes: Sequence[str]) -> Iterator[ResultWarning]:
        """Where a model's numbers would mislead."""

    def below_chance(self, classes: Sequence[str]) -> str:
        """What to check when `chance_metric` lies below a half."""
        return "Do the score columns follow the order of the classes?"

    def score_names(self, target: Target) -> list[str]:
        """The headings of its columns of scores in a download."""
        return ["score"] if self.has_threshold else [f"score_{label}" for label in target.classes]
