"""What the catalogue knows about one type of model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from sklearn.utils.validation import has_fit_parameter

from evalserve_service.metrics.inputs import Task
from evalserve_service.models.parameters import Param, Params, Shape
from evalserve_service.models.sweeps import Sweep
from evalserve_service.schemas.validation import Scale


@dataclass(frozen=True)
class ModelType:
    """`classifier` and `regressor` take the parameters that are not null as keywords, and give an estimator."""

    name: str
    description: str
    classifier: Callable[..., Any] | None = None
    regressor: Callable[..., Any] | None = None
    params: Mapping[str, Param] = field(default_factory=dict)
    only_for: Mapping[str, Literal["classes", "regression"]] = field(default_factory=dict)
    check: Callable[[Params, Shape], None] | None = None  # raises BadParameter
    scale: Scale = "standard"
    multiclass: bool = True
    max_rows: int | None = None
    sweep: tuple[str, Sweep] | None = None  # a parameter whose values can share one fit
    top_score_wins: bool = True  # false where `predict` can disagree with the scores
    explained_by: Literal["coefficients", "prototypes"] | None = None
    is_quick: bool = False  # small fits take milliseconds, so several go in one step
    uses_features: bool = True

    @property
    def tasks(self) -> list[Task]:
        offered: dict[Task, Any] = {
            "binary": self.classifier,
            "multiclass": self.multiclass and self.classifier,
            "regression": self.regressor,
        }
        return [task for task, is_offered in offered.items() if is_offered]

    @cached_property
    def uses_weights(self) -> bool:
        return bool(has_fit_parameter(self.build(self.tasks[0], {}, 0), "sample_weight"))

    def params_for(self, task: Task) -> dict[str, Param]:
        kind = "regression" if task == "regression" else "classes"
        return {name: param for name, param in self.params.items() if self.only_for.get(name, kind) == kind}

    def build(self, task: Task, params: Params, seed: int) -> Any:
        make = self.regressor if task == "regression" else self.classifier
        assert make is not None
        estimator = make(**{name: params[name] for name in self.params if params.get(name) is not None})
        if hasattr(estimator, "random_state"):
            estimator.random_state = seed
        return estimator
