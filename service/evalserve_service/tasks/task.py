"""What a task owns: its fields, checks and encoding, its metrics, curves, plots and form, and how it is fitted."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

import polars as pl
from numpy.typing import NDArray

from evalserve_service.plots.plot import Plot, Shown
from evalserve_service.schemas.base import Answer, Request
from evalserve_service.schemas.limits import Limits
from evalserve_service.schemas.options import EvaluationOptions, TargetOptions
from evalserve_service.schemas.predictions import Layout, ModelColumns, Target
from evalserve_service.schemas.results import ResultWarning
from evalserve_service.statistics.arrays import Floats
from evalserve_service.statistics.catalogue import find_metric
from evalserve_service.statistics.curves import Columns, CurveDetail
from evalserve_service.statistics.intervals import Bounds
from evalserve_service.statistics.metric_type import MetricType, Needs
from evalserve_service.statistics.predictions import Predictions
from evalserve_service.tables.columns import as_numbers
from evalserve_service.tasks.inputs import Column, Inputs, Labels, ModelInput
from evalserve_service.tasks.scores import Scores

OF_ONE_OUTCOME = (
    "scores",
    "class_scores",
    "predictions",
    "classes",
    "positive_label",
    "score_type",
    "direction",
    "proxy_labels",
)


@dataclass(frozen=True)
class Curve:
    compute: Callable[[Any, CurveDetail], Columns | None]  # from the task's predictions
    holds: type[Answer]  # the columns that `compute` gives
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


class FormOutput(NamedTuple):
    """On the page's form: one way for a file to hold what a model gave."""

    role: str  # the request's field
    text: str
    layout: Literal["per-model", "per-class", "per-level"] = "per-model"
    holds: Literal["numbers", "classes", "lists", "grades"] = "numbers"


class Task:
    name: ClassVar[str]
    description: ClassVar[str]  # what the labels hold, in a few words
    is_guessed: ClassVar[bool] = False  # from the data, where a request names no task
    needs: ClassVar[Sequence[str]] = ("labels",)  # of the fields that only some tasks have
    takes: ClassVar[Sequence[str]] = ()  # the others that it may have
    # The fields that it adds to a request. List each in `needs` or `takes` too.
    options: ClassVar[type[Request] | None] = None  # `target` keeps their values, and the metrics get them
    columns: ClassVar[Mapping[str, str]] = {}  # a number for each row, with its description
    outputs: ClassVar[Mapping[str, str]] = {}  # several numbers for each row and model, with their description
    parsers: ClassVar[Mapping[str, Callable[[list[Any]], Any]]] = {}  # for arrays that it reads in its own way
    watches: ClassVar[Sequence[str]] = ()  # columns of a table that it looks at unasked
    example: ClassVar[Mapping[str, Any]] = {}  # a request, for /docs
    form: ClassVar[Sequence[FormOutput]] = (FormOutput("scores", "numbers"),)
    # The form proposes the task for a file of these formats, or one with such a name for each column that it `needs`.
    formats: ClassVar[Sequence[str]] = ()
    usual_names: ClassVar[Mapping[str, str]] = {}  # for a field, a pattern of its column's whole name
    main_plot: ClassVar[str | None] = None  # a report leads with it; by default with the first
    takes_gaps: ClassVar[bool] = False  # a gap in its labels or scores means something, and costs no row
    has_label_sets: ClassVar[bool] = False  # a row has any number of classes
    goes_in_parts: ClassVar[bool] = False
    predictions: ClassVar[type[Predictions]]  # settles which metrics it has, and its unit of sampling
    metrics: ClassVar[Sequence[MetricType]] = ()  # those that it declares
    default_metrics: ClassVar[Sequence[str]]
    main_metrics: ClassVar[Sequence[str]]  # the few that a list of runs shows, the most telling first
    row_losses: ClassVar[Sequence[str]] = ()  # means over the rows; weak slices go by the first that a model gives
    curves: ClassVar[Mapping[str, Curve]] = {}
    fit: ClassVar[FitRules | None] = None
    has_threshold: ClassVar[bool] = False  # it has one score a row, which a cut turns into a class
    cuts_scores: ClassVar[bool] = False  # a threshold turns its scores into predictions
    class_task: ClassVar["Task | None"] = None  # that of one class against the rest, if `per_class` is given
    class_curves: ClassVar[Sequence[str]] = ()
    range_advice: ClassVar[str] = ""  # for a caller whose metric has a wider range than `gate_range` gives
    chance_metric: ClassVar[str | None] = None  # the AUC that tells whether scores point the wrong way

    def __init_subclass__(cls) -> None:
        if "form" not in vars(cls) and "predictions" in cls.needs:
            cls.form = (FormOutput("predictions", "numbers"),)
        for name, option in cls.options.model_fields.items() if cls.options else ():
            if option.default is not None:
                raise TypeError(f"The option {name} must default to None, as the requests of all tasks have it.")

    def metric(self, name: str) -> MetricType:
        """Raises `UnknownMetric`."""
        return find_metric(self.predictions, name)

    def defaults(self, options: EvaluationOptions) -> Sequence[str]:
        return self.default_metrics

    def check_metric(self, metric: MetricType, target: Target, pointer: str) -> None:
        """Refuses one of its own that this request cannot give."""

    def check_metric_rows(self, metric: MetricType, frame: pl.DataFrame, layout: Layout, pointer: str) -> None:
        """Refuses one that these rows cannot give."""

    def gate_range(self, metric: MetricType, frame: pl.DataFrame, layout: Layout, is_margin: bool) -> Bounds:
        """The values that a gate's metric can have. `is_margin` says that the gate bounds a difference of two."""
        return metric.bounds

    def check_table(self, watched: pl.DataFrame, request: Any) -> None:
        """Refuses a request that overlooks one of the columns in `watches`."""

    def as_scores(self, cells: pl.Series, pointer: str, rows: pl.Series | None, options: Any) -> pl.Series:
        """A column of scores as numbers. `rows` are as `as_numbers` takes them."""
        return as_numbers(cells, pointer, rows)

    def prepare(self, inputs: Inputs, options: EvaluationOptions) -> dict[str, Any]:
        """Brings the inputs into shape, before gaps are looked for. Gives the options that they have settled."""
        return {}

    def check_rows(self, frame: pl.DataFrame, layout: Layout) -> Iterator[ResultWarning]:
        """The checks of a table of predictions that look at several columns."""
        return iter(())

    def unanswered(self, frame: pl.DataFrame, model: ModelColumns) -> pl.Series | None:
        """The rows that count at their worst in the metrics themselves, because the model gave nothing for them."""
        return None

    def decode(self, values: pl.Series, target: Target) -> pl.Series:
        """Labels or predictions as the caller spells them."""
        return values

    def target(self, labels: Labels, predictions: Sequence[Column], options: TargetOptions, limits: Limits) -> Target:
        """What is predicted, as the request's `options` and its columns tell."""
        own = {name: getattr(options, name) for name in (self.options.model_fields if self.options else ())}
        return Target(task=self.name, **own)

    def encode(self, column: Column, target: Target) -> NDArray[Any]:
        """Labels or predictions without gaps, as they are stored."""
        return column.numbers()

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

    def sentences(self, shown: Shown) -> Iterator[str]:
        """For the summary: what its main metric leaves unsaid."""
        return iter(())

    def plots(self, shown: Shown) -> Iterator[Plot]:
        return iter(())
