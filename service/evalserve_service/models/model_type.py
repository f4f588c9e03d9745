"""What the catalogue knows about one type of model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from sklearn.utils.validation import has_fit_parameter

from evalserve_service.models.explanation import Context
from evalserve_service.models.parameters import Param, Params, Shape
from evalserve_service.models.sweeps import Sweep
from evalserve_service.schemas.base import Answer
from evalserve_service.schemas.models import Explanation, Scale
from evalserve_service.tasks.catalogue import TASKS, TaskName
from evalserve_service.tasks.task import Task


@dataclass(frozen=True)
class ModelType:
    """`classifier` and `regressor` take the parameters that are not null as keywords, and give an estimator."""

    name: str
    description: str
    classifier: Callable[..., Any] | None = None
    regressor: Callable[..., Any] | None = None
    params: Mapping[str, Param] = field(default_factory=dict)
    only_for: Mapping[str, Literal["classes", "regressions"]] = field(default_factory=dict)
    check: Callable[[Params, Shape], None] | None = None  # raises BadParameter
    scale: Scale = "standard"
    multiclass: bool = True
    max_rows: int | None = None
    sweep: tuple[str, Sweep] | None = None  # a parameter whose values can share one fit
    top_score_wins: bool = True  # false where `predict` can disagree with the scores
    explained_by: Callable[[Any, Context], Explanation | None] | None = None  # from the estimator, fitted on all rows
    negative_weights: Literal["dropped", "used", "refused"] = "dropped"
    takes_gaps: bool = False  # and text as codes, in the columns that its estimator's `categories` lists
    selects_signal: bool = False  # its estimator's `signal` is set to the place of the positive class
    library: str | None = None  # one of the extra `boosting`
    is_quick: bool = False  # small fits take milliseconds, so several go in one step
    uses_features: bool = True
    takes_rows: bool = False  # in place of each value of a feature, the number of its row
    # By the parameters and the mean weight: whether weights of mean 1 would give another fit.
    heeds_weight_scale: Callable[[Params, float], bool] = lambda params, mean: False

    def _suits(self, task: Task) -> bool:
        if task.fit is None or not task.fit.classify:
            return bool(task.fit and self.regressor)
        return bool(self.classifier and (self.multiclass or task.has_threshold))

    @property
    def tasks(self) -> list[TaskName]:
        return [name for name, task in TASKS.items() if self._suits(task)]

    @cached_property
    def uses_weights(self) -> bool:
        return bool(has_fit_parameter(self.build(self.classifier is not None, {}, 0), "sample_weight"))

    def swept(self, params: Params) -> str | None:
        """The parameter whose values can share a fit with these others. What follows the rounds depends on the last."""
        return self.sweep[0] if self.sweep and not (params.get("early_stopping") or params.get("prune")) else None

    def params_for(self, classify: bool) -> dict[str, Param]:
        kind = "classes" if classify else "regressions"
        return {name: param for name, param in self.params.items() if self.only_for.get(name, kind) == kind}

    def build(self, classify: bool, params: Params, seed: int) -> Any:
        make = self.classifier if classify else self.regressor
        assert make is not None
        estimator = make(**{name: params[name] for name in self.params if params.get(name) is not None})
        if hasattr(estimator, "random_state"):
            estimator.random_state = seed
        return estimator


class ModelTypeInfo(Answer):
    type: str
    description: str
    tasks: list[TaskName]
    params: dict[str, Any]
    """The JSON Schema of the type's parameters."""
    scale: Scale
    """The default feature scaling for this model type."""
    uses_weights: bool
    max_rows: int | None
    """The maximum number of training rows for this model type."""
