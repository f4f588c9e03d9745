"""A checked request, as the plain data that a worker runs."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any, Self, TypeVar

from pydantic import BaseModel

from evalserve_service.evaluation.selection import Selection, select
from evalserve_service.models.catalogue import MODEL_TYPES
from evalserve_service.models.model_type import ModelType
from evalserve_service.models.parameters import Params
from evalserve_service.schemas.base import ScoreType
from evalserve_service.schemas.predictions import Layout, ModelColumns, Target, prediction_column, score_column
from evalserve_service.schemas.validation import Scale, Scheme, Splitting
from evalserve_service.tasks.catalogue import TASKS
from evalserve_service.tasks.task import FitRules, Task
from evalserve_service.work import Plan


class SplitRule(BaseModel):
    scheme: Scheme
    folds: int = 0
    repeats: int = 1
    test_size: float = 0
    gap: int = 0

    @classmethod
    def of(cls, cv: Splitting) -> Self:
        return cls(**{name: value for name, value in vars(cv).items() if value is not None})


class ModelPlan(BaseModel):
    name: str
    type: str
    params: Params = {}
    """All of them, the steps' included."""
    scale: Scale = "none"
    steps: list[str] = []
    grid: dict[str, list[Any]] = {}
    inner_folds: int = 0
    is_probability: bool = False
    source: str | None = None
    """For the type `column`: where in the table its column is."""

    @property
    def entry(self) -> ModelType:
        return MODEL_TYPES[self.type]

    @property
    def n_candidates(self) -> int:
        return math.prod(map(len, self.grid.values()))

    @property
    def fits_per_split(self) -> int:
        return 1 + self.inner_folds * self.n_candidates

    def candidates(self) -> list[Params]:
        """By the parameters' names, the last varying fastest. Of equally good candidates the first is chosen."""
        names = sorted(self.grid)
        return [dict(zip(names, values, strict=True)) for values in product(*(self.grid[name] for name in names))]


class FitPlan(Plan):
    """What all kinds of fitting run have. The table has `row`, `label`, a column `x0`, `x1`, ... per feature, and
    `weight`, `group`, `time` and `part` where they are given."""

    target: Target
    fit_order: list[int] = []
    """The classes' codes, as their labels sort. Splitters and estimators see the classes in this order."""
    features: list[str]
    n: int
    n_dropped: int = 0
    width: int
    """The most columns that the features take when encoded."""
    rule: SplitRule | None = None
    """None where the splits are rounds, each drawn at random."""
    n_splits: int = 0
    models: list[ModelPlan] = []
    metric: str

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
    def is_leave_one_out(self) -> bool:
        return self.rule is not None and self.rule.scheme == "leave_one_out"

    @property
    def is_pooled(self) -> bool:
        """Whether the test rows count together, as an evaluation's do, and not fold by fold."""
        return self.n_splits == 1 or self.is_leave_one_out

    @property
    def keeps_predictions(self) -> bool:
        return self.is_pooled

    @property
    def fits(self) -> int:
        return self.n_splits * len(self.variants) * sum(model.fits_per_split for model in self.models)

    @property
    def baseline(self) -> ModelPlan:
        return ModelPlan(name="baseline", type="baseline", is_probability=self.fit_rules.classify)

    def score_type(self, model: ModelPlan) -> ScoreType | None:
        return None if not self.fit_rules.classify else "probability" if model.is_probability else "score"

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
                is_out_of_fold=True,
            )
            for number, model in enumerate(models)
        ]
        return Layout(target=self.target, models=columns, n_dropped=self.n_dropped, n_split=self.n)


class SweepPlan(FitPlan):
    param: str = ""
    values: list[Any] = []

    @property
    def variants(self) -> list[Params]:
        return [{self.param: value} for value in self.values]


KindPlan = TypeVar("KindPlan", bound=FitPlan)
