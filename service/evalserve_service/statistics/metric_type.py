"""The declaration of a metric. One that is incomplete raises `TypeError`, so its module cannot be imported."""

import inspect
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from functools import wraps
from typing import Any, Literal

from evalserve_service.statistics.arrays import ScoreType
from evalserve_service.statistics.intervals import Bounds
from evalserve_service.statistics.predictions import Predictions
from evalserve_service.statistics.rows import Options
from evalserve_service.statistics.scale import gives_probabilities

Needs = Literal["labels", "scores", "probabilities", "values"]
Direction = Literal["higher", "lower", "none"]
PairedTest = Literal["delong", "mcnemar", "paired_t", "paired_delta", "paired_bootstrap"]

ONE_CLASS = "The rows hold only one class."


def can_give(needs: Needs, score_type: ScoreType | None) -> bool:
    """Whether a model with such scores, or with none, gives what a metric or a curve needs."""
    return gives_probabilities(score_type) if needs == "probabilities" else needs != "scores" or score_type is not None


@dataclass(frozen=True)
class Parameter:
    """The number after the `@` in a metric's name."""

    symbol: str
    description: str
    allowed: str  # `accepts`, in words
    accepts: Callable[[float], bool]
    example: str


@dataclass(frozen=True)
class MetricType:
    """The constructors of each kind, such as `loss` and `of_counts`, fill in most of this."""

    name: str
    predictions: type[Predictions]  # it is a metric of each task whose predictions are of this class
    definition: str
    statistic: Callable[..., Any]  # from the predictions, and any parameter, to a `Statistic`
    _: KW_ONLY
    needs: Needs
    bounds: Bounds
    direction: Direction
    title: str = ""  # in plain words, unless `name` is; {} stands for the parameter
    test: PairedTest | None = None
    is_always_tested: bool = False  # models are compared on it unasked, though it has no test of its own
    no_interval: str | None = None  # why it has neither an interval nor a test
    undefined: str = "Its formula has no finite value on these rows."  # why its value is, when it is
    parameter: Parameter | None = None
    aliases: tuple[str, ...] = ()
    narrower: Callable[[type[Predictions], Options], Bounds] | None = None  # the range, where that varies
    per_class: str | None = None  # the metric of one class against the rest that this one averages
    is_macro: bool = False  # each class counts the same, so one that has no row leaves a part of it unknown
    by_rank: bool = False  # it sorts the scores
    needs_max_fpr: bool = False
    needs_every_row: bool = False  # one row can make it undefined, so a mean over folds may skip no fold
    free_of_prevalence: bool = False  # the share of positives does not change what it says of a model
    merges: bool = False  # it takes all that it needs of other rows through its scope, and so can run in parts
    direction_is_asked: bool = False  # the request's `better` takes the place of `direction`
    needs_class_order: bool = False
    is_trivial: Callable[[str, int], bool] | None = None  # by its parameter and the number of classes
    of_labels_alone: bool = False  # every model has the same value

    def __post_init__(self) -> None:
        if (self.test is None) == (self.no_interval is None):
            raise TypeError(f"The metric {self.name} needs exactly one of test and no_interval.")
        if not (self.definition and self.bounds[0] < self.bounds[1]):
            raise TypeError(f"The metric {self.name} needs a definition and a range.")
        if self.no_interval is None and inspect.isabstract(self.statistic):
            raise TypeError(f"The statistic of the metric {self.name} lacks a method of its kind.")
        try:
            inspect.signature(self.statistic).bind(*range(1 if self.parameter is None else 2))
        except TypeError:
            raise TypeError(f"The metric {self.name} must take the predictions, and then any parameter.") from None

    @property
    def pattern(self) -> str:
        """The name as the manual writes it, such as `fbeta@B`."""
        return f"{self.name}@{self.parameter.symbol}" if self.parameter else self.name

    @property
    def plain_name(self) -> str:
        name, _, argument = self.name.partition("@")
        title = self.title or name.replace("_", " ")
        return title.format(argument) if "{}" in title else f"{title} at {argument}" if argument else title

    @property
    def has_own_test(self) -> bool:
        """Whether its paired test is one that was made for it, which the bootstrap does not replace."""
        return self.test in ("delong", "mcnemar", "paired_t")

    @property
    def sign(self) -> int:
        """The factor that makes higher better."""
        return -1 if self.direction == "lower" else 1

    def directed(self, better: Direction | None) -> "MetricType":
        return replace(self, direction=better) if better and self.direction_is_asked else self

    def at(self, argument: str) -> "MetricType":
        """The metric with its parameter filled in."""
        statistic, number = self.statistic, float(argument)
        return replace(self, name=f"{self.name}@{argument}", statistic=lambda p: statistic(p, number), parameter=None)

    def bounds_for(self, predictions: type[Predictions], options: Options) -> Bounds:
        return self.narrower(predictions, options) if self.narrower else self.bounds

    def lacking(self, score_type: ScoreType | None, max_fpr: float | None) -> str | None:
        """What it needs that a model with such scores, or with none, does not give."""
        if not can_give(self.needs, score_type):
            return self.needs
        return "max_fpr" if self.needs_max_fpr and not max_fpr else None


@dataclass(frozen=True)
class PointEstimate:
    """Stands for the statistic of a metric that has no interval."""

    value: float


def without_interval(
    name: str, predictions: type[Predictions], definition: str, value: Callable[..., float], reason: str, **more: Any
) -> MetricType:
    statistic = wraps(value)(lambda *given: PointEstimate(value(*given)))
    return MetricType(name, predictions, definition, statistic, no_interval=reason, **more)
