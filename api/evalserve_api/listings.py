"""The lists of metrics and model types."""

from typing import Literal

from evalserve_service.models.model_type import ModelTypeInfo
from evalserve_service.schemas.base import Answer
from evalserve_service.tasks.catalogue import TaskName


class MetricParameter(Answer):
    """The number that follows the @ in the metric's name."""

    symbol: str
    """What the definition calls it."""
    description: str
    allowed: str
    example: str
    """The whole name, as a request would give it."""


class MetricInfo(Answer):
    name: str
    parameter: MetricParameter | None
    aliases: list[str]
    tasks: list[TaskName]
    default_for: list[TaskName]
    """The tasks that give it unasked."""
    needs: Literal["labels", "scores", "probabilities", "values"]
    """What a model must give for the metric to be computed."""
    range: list[float | None]
    """The lowest and the highest value; null where there is no bound."""
    direction: Literal["higher", "lower", "none"]
    """Which way is better."""
    definition: str
    has_interval: bool
    """Without one it cannot decide a gate."""


class MetricList(Answer):
    items: list[MetricInfo]


class ModelTypeList(Answer):
    items: list[ModelTypeInfo]
