"""The lists of metrics and model types."""

from typing import Literal

from evalserve_service.models.model_type import ModelTypeInfo
from evalserve_service.schemas.base import Answer
from evalserve_service.tasks.catalogue import TaskName


class MetricParameter(Answer):
    """The number that follows the @ in the metric's name."""

    symbol: str
    """The letter that stands for the parameter in the metric's definition."""
    description: str
    allowed: str
    example: str
    """An example of the metric's full name, as written in a request."""


class MetricInfo(Answer):
    name: str
    parameter: MetricParameter | None
    aliases: list[str]
    tasks: list[TaskName]
    default_for: list[TaskName]
    """The tasks that compute this metric by default."""
    needs: Literal["labels", "scores", "probabilities", "values"]
    """The model output that the metric needs."""
    range: list[float | None]
    """The lowest and the highest value; null where there is no bound."""
    direction: Literal["higher", "lower", "none"]
    """Whether higher or lower values are better."""
    definition: str
    has_interval: bool
    """Whether the metric has a confidence interval. A gate needs a metric that has one."""


class MetricList(Answer):
    items: list[MetricInfo]


class ModelTypeList(Answer):
    items: list[ModelTypeInfo]
