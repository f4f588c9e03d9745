"""The lists of datasets, metrics and model types."""

from typing import Literal

from evalserve_service.schemas.base import Answer, Task
from evalserve_service.schemas.datasets import Dataset
from evalserve_service.schemas.validation_results import ModelTypeInfo


class DatasetPage(Answer):
    items: list[Dataset]
    next: str | None
    """The `cursor` of the next page, or null on the last."""


class MetricInfo(Answer):
    name: str
    aliases: list[str]
    tasks: list[Task]
    needs: Literal["labels", "scores", "probabilities", "values"]
    """What a model must give for the metric to be computed."""
    range: list[float | None]
    """The lowest and the highest value; null where there is no bound."""
    direction: Literal["higher", "lower", "none"]
    """Which way is better."""
    definition: str


class MetricList(Answer):
    items: list[MetricInfo]


class ModelTypeList(Answer):
    items: list[ModelTypeInfo]
