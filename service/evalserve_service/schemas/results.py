"""What the results of all tasks and questions share."""

from typing import Annotated, Literal

from pydantic import Field

from evalserve_service.schemas.base import Answer, Label, Verdict
from evalserve_service.schemas.questions import OperatingRule, SliceChoice

Bounds = Annotated[list[float], Field(min_length=2, max_length=2)]


class Metric(Answer):
    value: float | None
    ci: Bounds | None = None
    ci_method: str | None = None
    std_error: float | None = None
    reason: str | None = None
    """Why `value`, or else `ci`, is null."""


class ConfusionMatrix(Answer):
    labels: list[str]
    rows: Literal["actual"] = "actual"
    columns: Literal["predicted"] = "predicted"
    counts: list[list[float]]
    threshold: float | None = None
    """Null where hard predictions or the highest class score decide."""


class Histogram(Answer):
    edges: list[float]
    """One more than there are bins."""
    counts: list[float]


class GateResult(Answer):
    metric: str
    at_least: float | None = None
    at_most: float | None = None
    model: str
    versus: str | None = None
    operating_point: OperatingRule | None = None
    slice: SliceChoice | None = None
    contrast: Literal["difference", "ratio"] | None = None
    reference: list[Label] | None = None
    of_class: Label | None = Field(None, alias="class")
    threshold: float | None = None
    """For a metric from counts: the threshold at which the model was judged."""
    prevalence: float | None = None
    """The request's `prevalence`, if the metric was taken at it."""
    value: float | None
    """The metric or, with `versus`, the model's minus the other's. With `contrast`, the slice's minus or over its
    reference's."""
    ci: Bounds | None
    verdict: Verdict
    reason: str | None = None
    rows_needed: int | None = None
    """If it is inconclusive: the rows in all that give an 80% chance of a decision, if the truth is as estimated. With
    proxies, the labelled rows. Null where more rows would not help."""


class ResultWarning(Answer):
    code: str
    message: str
    model: str | None = None
