"""What a checked evaluation asks for. It is stored with the run's table, so a new field needs a default."""

from typing import Literal

from pydantic import BaseModel

from evalserve_service.evaluation.target import Target
from evalserve_service.metrics.inputs import Task, default_threshold
from evalserve_service.schemas.evaluation import EvaluationOptions
from evalserve_service.schemas.results import ResultWarning


class ModelPlan(BaseModel):
    name: str
    scores: list[str] = []
    """The table's columns: one in a binary task, else one per class."""
    predictions: str | None = None
    is_probability: bool = False
    threshold: float | None = None
    is_out_of_fold: bool = False

    @property
    def score_type(self) -> Literal["probability", "score"] | None:
        return None if not self.scores else "probability" if self.is_probability else "score"

    def cut(self, task: Task) -> float | None:
        """The threshold that decides the classes, if one does."""
        if self.threshold is None and task == "binary" and self.predictions is None:
            return default_threshold(self.is_probability)
        return self.threshold


class Plan(BaseModel):
    target: Target
    models: list[ModelPlan]
    slices: dict[str, str] = {}
    """The table's column for each name."""
    n_dropped: int = 0
    options: EvaluationOptions
    warnings: list[ResultWarning] = []
    """Those about what the table no longer shows."""
