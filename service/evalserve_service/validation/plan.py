"""A checked request, as the plain data that a worker runs."""

import math
from itertools import product
from typing import Any

from pydantic import BaseModel

from evalserve_service.evaluation.target import Target
from evalserve_service.models.catalogue import MODEL_TYPES
from evalserve_service.models.model_type import ModelType
from evalserve_service.models.parameters import Params
from evalserve_service.schemas.questions import MetricGate
from evalserve_service.schemas.results import ResultWarning
from evalserve_service.schemas.validation import Scale, Scheme


class SplitRule(BaseModel):
    scheme: Scheme
    folds: int = 0
    repeats: int = 1
    test_size: float = 0
    gap: int = 0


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


class Plan(BaseModel):
    """The table has `row`, `label`, a column `x0`, `x1`, ... per feature, and `weight`, `group`, `time` and `part`
    where they are given."""

    target: Target
    fit_order: list[int] = []
    """The classes' codes, as their labels sort. Splitters and estimators see the classes in this order."""
    features: list[str]
    n: int
    n_dropped: int = 0
    width: int
    """The most columns that the features take when encoded."""
    rule: SplitRule | None = None
    """None in a bias-variance decomposition, whose rounds are its splits."""
    n_splits: int = 0
    models: list[ModelPlan] = []
    metric: str
    seed: int
    confidence: float
    curve_points: int
    importance: bool = False
    gates: list[MetricGate] = []
    param: str = ""
    values: list[Any] = []
    sizes: list[float] = []
    noise: float | None = None
    """For synthetic data, whose first `n` rows are the training points and whose labels are the truth."""
    warnings: list[ResultWarning] = []

    @property
    def variants(self) -> list[Params]:
        """What each point of a curve changes in the model's parameters; a cross-validation has one point."""
        return [{self.param: value} for value in self.values] or [{}] * max(len(self.sizes), 1)

    @property
    def is_leave_one_out(self) -> bool:
        return self.rule is not None and self.rule.scheme == "leave_one_out"

    @property
    def is_pooled(self) -> bool:
        """Whether the test rows are measured together, as an evaluation's are, and not fold by fold."""
        return self.n_splits == 1 or self.is_leave_one_out

    @property
    def fits(self) -> int:
        return self.n_splits * len(self.variants) * sum(model.fits_per_split for model in self.models)
