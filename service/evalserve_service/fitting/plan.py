"""A checked request, as the plain data that a worker runs."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any, Self, TypeVar

from pydantic import BaseModel

from evalserve_service.evaluation.work import Plan
from evalserve_service.evidence.selection import Selection, select
from evalserve_service.fitting.requests import FitWeights, IntervalMethod, Scheme, Splitting
from evalserve_service.models.catalogue import known_types
from evalserve_service.models.model_type import ModelType
from evalserve_service.models.parameters import Params
from evalserve_service.schemas.base import ScoreType
from evalserve_service.schemas.models import Scale
from evalserve_service.schemas.predictions import (
    VARIANCE_OF_FITS,
    Layout,
    ModelColumns,
    Target,
    prediction_column,
    score_column,
)
from evalserve_service.schemas.questions import OperatingRule, RunThreshold
from evalserve_service.statistics.predictions import Predictions
from evalserve_service.statistics.rows import Options, Output, Truth
from evalserve_service.tasks.catalogue import TASKS
from evalserve_service.tasks.task import FitRules, Task


class SplitRule(BaseModel):
    scheme: Scheme
    folds: int = 0
    repeats: int = 1
    test_size: float = 0
    gap: int = 0

    @classmethod
    def of(cls, cv: Splitting) -> Self:
        return cls(**{name: value for name, value in vars(cv).items() if value is not None})

    @property
    def is_random(self) -> bool:
        """Whether chance, and not the data, says which rows are tested together."""
        return self.scheme.endswith("kfold") or bool(self.test_size)


CALIBRATION_FOLDS = 5


class ModelPlan(BaseModel):
    name: str
    type: str
    params: Params = {}
    """All of them, the steps' included."""
    scale: Scale = "none"
    steps: list[str] = []
    grid: dict[str, list[Any]] = {}
    inner_folds: int = 0
    threshold: float | OperatingRule | None = None
    is_probability: bool = False
    calibrate: str | None = None
    calibrates_probabilities: bool = False
    """Whether it would give probabilities without `calibrate`."""
    lacks: dict[str, str] = {}
    """As in `ModelColumns`."""
    source: str | None = None
    """For the type `column`: where in the table its column is."""

    @property
    def entry(self) -> ModelType:
        return known_types.get()[self.type]

    @property
    def n_candidates(self) -> int:
        return math.prod(map(len, self.grid.values()))

    @property
    def fits_per_split(self) -> int:
        return (1 + self.inner_folds * self.n_candidates) * (1 + CALIBRATION_FOLDS * bool(self.calibrate))

    @property
    def uncalibrated(self) -> "ModelPlan":
        if not self.calibrate:
            return self
        return self.model_copy(
            update={"calibrate": None, "is_probability": self.calibrates_probabilities, "threshold": None}
        )

    def candidates(self) -> list[Params]:
        """By the parameters' names, the last varying fastest. Of equally good candidates the first is chosen."""
        names = sorted(self.grid)
        return [dict(zip(names, values, strict=True)) for values in product(*(self.grid[name] for name in names))]


class FitPlan(Plan):
    """What all kinds of fitting run have. The table has `row`, `label`, a column `x0`, `x1`, ... per feature, and
    `weight`, `group`, `tie`, `row_id`, `time`, `part` and the slices where they are given."""

    target: Target
    fit_order: list[int] = []
    """The classes' codes, as their labels sort. Splitters and estimators see the classes in this order."""
    features: list[str]
    n: int
    n_dropped: int = 0
    lost_share: float = 0.0
    """Of the labelled rows, those that a join found no features for."""
    groups_are_ties: bool = False
    """The request names no groups, and the rows that are tied to each other stand for them."""
    are_features_named: bool = False
    width: int
    """The most columns that the features take when encoded."""
    rule: SplitRule | None = None
    """None where the splits are rounds, each drawn at random."""
    n_splits: int = 0
    models: list[ModelPlan] = []
    metric: str
    slices: dict[str, str] = {}
    """The column for each name."""
    asked: dict[str, str] = {}
    interval: IntervalMethod = "auto"
    fit_weights: FitWeights = "as_given"
    are_splits_checked: bool = True
    """False if that would have held up the request. The job then checks them, and sets the next two fields."""
    tested_per_trained: float = 1.25
    """The rows that are ever tested, over those of a training set."""
    unequal_use: float = 1.0
    """What it does to a variance that some rows are tested more often than others (Kish 1965)."""
    has_tiny_groups: bool = False
    """Whether the groups or predefined folds that are held out mostly have very few rows, or only one class."""
    share_for_intervals: float = 1.0
    """Of the out-of-fold rows, if a curve has too many to keep."""

    @property
    def task(self) -> Task:
        return TASKS[self.target.task]

    @property
    def fit_rules(self) -> FitRules:
        assert self.task.fit is not None
        return self.task.fit

    @property
    def seed(self) -> int:
        return self.options.seed

    @property
    def variants(self) -> list[Params]:
        """What each point of a curve changes in the model's parameters. Without a curve there is one point."""
        return [{}]

    @property
    def training_shares(self) -> list[float]:
        """The shares of a split's training rows that are fitted on."""
        return [1.0]

    @property
    def copies_rows(self) -> bool:
        """Whether a training set can hold a row more than once."""
        return False

    @property
    def has_tiny_folds(self) -> bool:
        """Whether a fold's own metrics would mean nothing."""
        return self.rule is not None and (self.rule.scheme == "leave_one_out" or self.has_tiny_groups)

    @property
    def folds_are_periods(self) -> bool:
        return self.rule is not None and self.rule.scheme == "time_series"

    @property
    def is_pooled(self) -> bool:
        """Whether the test rows count together, as an evaluation's do, and not fold by fold."""
        return self.n_splits == 1 or self.has_tiny_folds

    @property
    def keeps_predictions(self) -> bool:
        return self.is_pooled

    def repeats_for_intervals(self) -> int:
        """The repeats that test a row for the first time, if the intervals come from the rows."""
        if self.rule is None or self.interval != "auto":
            return 0
        return self.rule.repeats if self.rule.test_size else 1

    def variance_factor(self, model: ModelPlan) -> float:
        """The variance of a mean over the folds, as a multiple of that from each tested row taken once."""
        if self.rule is None or (self.is_pooled and self.interval != "auto"):
            return 1.0
        is_fitted = model.entry.uses_features or isinstance(model.threshold, OperatingRule)
        of_fits = VARIANCE_OF_FITS * self.tested_per_trained * is_fitted
        return (self.unequal_use + of_fits) * self.share_for_intervals

    @property
    def fits(self) -> int:
        return self.n_splits * len(self.variants) * sum(model.fits_per_split for model in self.models)

    @property
    def baseline(self) -> ModelPlan:
        classify, threshold = self.fit_rules.classify, self.options.threshold
        threshold = None if isinstance(threshold, RunThreshold) else threshold
        return ModelPlan(name="baseline", type="baseline", is_probability=classify, threshold=threshold)

    def predictions(self, truth: Truth, output: Output, keep_order: bool = False) -> Predictions:
        return self.task.predictions(truth, output, Options(self.options.max_fpr, keep_order=keep_order))

    def score_type(self, model: ModelPlan) -> ScoreType | None:
        if not self.fit_rules.classify:
            return None
        return "probability" if model.is_probability else (model.source and model.params.get("score_type")) or "score"

    def selection(self, model: ModelPlan) -> Selection:
        return select(self.task, self.options, self.score_type(model), also=[self.metric])

    def layout(self, models: Sequence[ModelPlan]) -> Layout:
        """Of the table of these models' predictions."""
        width = len(self.task.score_names(self.target))
        columns = [
            ModelColumns(
                name=model.name,
                scores=[score_column(number, place) for place in range(width)],
                predictions=prediction_column(number),
                score_type=self.score_type(model),
                threshold=None if isinstance(model.threshold, OperatingRule) else model.threshold,
                lacks=model.lacks,
                is_out_of_fold=True,
                variance_factor=self.variance_factor(model),
            )
            for number, model in enumerate(models)
        ]
        layout = Layout(
            target=self.target,
            models=columns,
            slices=self.slices,
            asked=self.asked,
            n_dropped=self.n_dropped,
            n_split=self.n,
        )
        layout.unscored.share = self.lost_share
        return layout


class SweepPlan(FitPlan):
    param: str = ""
    values: list[Any] = []

    @property
    def variants(self) -> list[Params]:
        return [{self.param: value} for value in self.values]


KindPlan = TypeVar("KindPlan", bound=FitPlan)
