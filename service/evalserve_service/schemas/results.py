"""The result of an evaluation. A cross-validation's result extends these types."""

from typing import Annotated, Literal

from pydantic import Field

from evalserve_service.schemas.base import Answer, Better, Label, ScoreType, TaskName, Verdict
from evalserve_service.schemas.curves import Curves, Histogram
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


class ClassResult(Answer):
    """One class against the rest."""

    label: str
    support: float
    metrics: dict[str, Metric]
    curves: Curves


class OperatingPoint(Answer):
    rule: str
    value: float | None = None
    threshold: float | None = None
    tp: float | None = None
    fp: float | None = None
    fn: float | None = None
    tn: float | None = None
    objective: Metric | None = None
    """What the rule makes best, such as the significance or the cost per row. Null for a floor or a cap."""
    metrics: dict[str, Metric] = {}
    metrics_at_prevalence: dict[str, Metric] = {}
    """With `prevalence`: the same point in deployment."""
    reason: str | None = None
    """Why no point meets the rule."""


class AtPrevalence(Answer):
    prevalence: float
    metrics: dict[str, Metric]
    curves: Curves


class SliceResult(Answer):
    by: str
    value: str
    n: int
    threshold: float | None = None
    """That of the metrics from counts; null as in the confusion matrix."""
    metrics: dict[str, Metric]


class ContrastResult(Answer):
    by: str
    value: str
    metric: str
    reference: list[str] | None = None
    """Null for all other rows."""
    difference: float | None
    """The slice's metric minus the reference's."""
    ci: Bounds | None = None
    ratio: float | None = None
    ratio_ci: Bounds | None = None
    p_value: float | None = None
    p_adjusted: float | None = None
    """Holm's adjustment over the slice's values."""
    reason: str | None = None
    """Why one of these is null."""


class ModelResult(Answer):
    name: str
    score_type: ScoreType | None = None
    direction: Better = "higher"
    """With `lower`, a row is called positive when its score is at most the threshold."""
    metrics: dict[str, Metric]
    confusion_matrix: ConfusionMatrix | None = None
    curves: Curves = Curves()
    per_class: list[ClassResult] = []
    operating_points: list[OperatingPoint] = []
    at_prevalence: AtPrevalence | None = None
    slices: list[SliceResult] = []
    contrasts: list[ContrastResult] = []


class Differences(Histogram):
    """a minus b in each query or row. The counts are weights, if there are any."""

    above: float
    """Where a is above b."""
    below: float
    equal: float


class Comparison(Answer):
    a: str
    b: str
    metric: str
    difference: float | None
    """a minus b."""
    ci: Bounds | None = None
    test: str
    p_value: float | None = None
    p_adjusted: float | None = None
    """Holm's adjustment over all pairs, within this metric."""
    reason: str | None = None
    differences: Differences | None = None
    """In a ranking, and for the mean of a per-row task."""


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


class ResultWarning(Answer):
    code: str
    message: str
    model: str | None = None


class ResultBase(Answer):
    task: TaskName
    n: int
    n_dropped: int = 0
    classes: list[str] | None = None
    """For a binary task, the negative and then the positive class."""
    positive_label: str | None = None
    better: Better | None = None
    """For a per-row task."""
    comparisons: list[Comparison] = []
    gates: list[GateResult] = []
    verdict: Verdict | None = None
    """The worst verdict of the gates."""
    warnings: list[ResultWarning] = []


class EvaluationResult(ResultBase):
    n_units: int | None = None
    """The rows, groups or queries that count as independent draws."""
    models: list[ModelResult]
