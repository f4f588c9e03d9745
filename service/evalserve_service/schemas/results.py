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
    """Why `value` is null or, if there is a value, why `ci` is null."""


class ConfusionMatrix(Answer):
    labels: list[str]
    rows: Literal["actual"] = "actual"
    columns: Literal["predicted"] = "predicted"
    counts: list[list[float]]
    threshold: float | None = None
    """The decision threshold. Null if hard predictions or the highest class score decide the class."""


class Histogram(Answer):
    edges: list[float]
    """The bin edges. There is one more edge than there are bins."""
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
    """For a confusion-matrix metric: the threshold at which the model was judged."""
    prevalence: float | None = None
    """The request's `prevalence`, if the metric was reweighted to it."""
    value: float | None
    """The value that the gate checks. It is the metric itself or, with `versus`, the difference between the two models.
    With `contrast`, it is the difference or the ratio between the slice and its reference."""
    ci: Bounds | None
    verdict: Verdict
    reason: str | None = None
    rows_needed: int | None = None
    """For an inconclusive gate: the total number of rows that gives an 80% chance of a pass or a fail, if the estimate
    is the true value. With proxy labels or scores, it counts labelled rows. Null if more rows would not help."""


class ResultWarning(Answer):
    code: str
    message: str
    model: str | None = None
