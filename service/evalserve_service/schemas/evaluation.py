"""Requests for an evaluation."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from evalserve_service.schemas.arrays import CellArray, LabelArray, NumberArray, NumberMatrix, ScoreArray
from evalserve_service.schemas.base import Label, Name, Request, RunRequest, ScoreType, Seed, Share, TaskName, example
from evalserve_service.schemas.faults import MustBe
from evalserve_service.schemas.questions import Contrast, Gate, OperatingRule, Threshold
from evalserve_service.schemas.rows import Join, Slices, Where

ClassColumns = Annotated[
    Annotated[list[str], Field(min_length=2)] | str,
    MustBe("the name of a column of lists, or two or more columns' names"),
]

DEFAULT_METRICS = "default"


def _no_boolean(count: object) -> object:
    if count is True:
        raise ValueError("give the number of resamples, such as 1000")
    return count


class TargetOptions(RunRequest):
    """What evaluations and validations both take."""

    task: TaskName | None = None
    """By default regression if a label or prediction has a fraction, else by the number of classes."""
    positive_label: Label | None = None
    """Needed for a binary task unless the labels lie within 0/1, -1/1 or false/true."""
    classes: Annotated[list[Label], Field(min_length=2)] | None = None
    """The order of the `class_scores` columns and of a multiclass matrix. Sorted by default."""
    on_missing: Literal["error", "drop"] = "error"
    """`drop` leaves out rows with an empty or null value, and counts them."""
    confidence: Annotated[float, Field(ge=0.5, le=0.999999)] = 0.95
    metrics: Annotated[list[Name], Field(min_length=1, max_length=100)] | None = None
    """Only these are computed, with any that a gate, a contrast or `metric` names. `default` stands for the usual
    ones. A parameter follows an @, as in `fbeta@2`; GET /v1/metrics lists them all."""
    curves: Annotated[list[Name], Field(max_length=100)] | None = None
    """The curves to compute, such as `roc`: all by default, and none for an empty list."""
    curve_points: Annotated[int, Field(ge=2, le=100_000)] = 500
    """Curves are thinned to this many of their points."""
    timeout_seconds: Annotated[float, Field(gt=0, le=30 * 86_400)] = 3600
    """A queued run fails once it has been worked on for this long."""


class ScoreOptions(Request):
    threshold: Threshold | None = None
    """A row is called positive when its score is at least this: by default 0.5 for probabilities, 0 for scores. A rule
    chooses it for each model, on all rows."""
    score_type: ScoreType | None = None
    """By default `probability` if all scores lie in [0, 1]. With `logit`, thresholds and the metrics of probabilities
    apply after the sigmoid or the softmax."""


class Questions(Request):
    """What evaluations and cross-validations can both be asked."""

    max_fpr: Annotated[float, Field(ge=1e-9, le=1)] | None = None
    """Adds the partial AUC up to this false positive rate."""
    operating_points: Annotated[list[OperatingRule], Field(max_length=100)] = []
    prevalence: Annotated[Share, Field(ge=1e-12)] | None = None
    """The share of positives in deployment."""
    contrasts: Annotated[list[Contrast], Field(max_length=100)] = []
    gates: Annotated[list[Gate], Field(max_length=100)] = []


class EvaluationOptions(Questions, ScoreOptions, TargetOptions):
    store_predictions: bool = True
    """False keeps the result alone."""
    full_curves: bool = False
    """Keep every point of the curves."""
    auc_interval: Literal["logit", "wald"] = "logit"
    bootstrap: Annotated[int, Field(ge=0), BeforeValidator(_no_boolean)] = 0
    """Resamples of rows, or of groups, that give the intervals instead of the closed forms."""
    seed: Seed = 0


class ArrayOutputs(ScoreOptions):
    scores: ScoreArray | None = None
    """One score per row; higher means positive."""
    class_scores: NumberMatrix | None = None
    """One list per row, with a score for each of `classes`."""
    predictions: LabelArray | None = None
    """Hard labels, or a regression's values."""


class ArrayModel(ArrayOutputs):
    name: Name | None = None


class EvaluationRequest(EvaluationOptions, ArrayOutputs):
    """Predictions sent as arrays, or held by earlier runs."""

    model_config = example(labels=[0, 0, 1, 0, 1, 1], scores=[0.1, 0.3, 0.35, 0.4, 0.8, 0.9])

    labels: LabelArray | None = None
    """The actual class or value of each row. Classes may be one-hot rows, in the order of `classes`."""
    models: Annotated[list[ArrayModel], Field(min_length=1)] | None = None
    """Several models on the same rows."""
    runs: Annotated[list[Name], Field(min_length=1)] | None = None
    """Ids of runs whose stored predictions stand in for `labels` and `models`."""
    combine: Literal["paired", "stacked"] = "paired"
    """`paired`: the `runs` are different models on the same rows. `stacked`: they are the same models on different
    rows, which the slice `run` tells apart."""
    weights: NumberArray | None = None
    """Sampling weights. With `runs`, these and `groups` take the place of the stored ones."""
    groups: CellArray | None = None
    """Rows with the same value belong together."""
    row_ids: CellArray | None = None
    """What pairs these rows with those of other runs."""
    slices: dict[Name, CellArray] = {}
    """A value per row, under a name: the metrics are also given for each value."""


class ColumnOutputs(ScoreOptions):
    scores: str | None = None
    """The column of scores; higher means positive."""
    class_scores: ClassColumns | None = None
    """A column for each of `classes`, or one column of lists with a score for each."""
    predictions: str | None = None
    """The column of hard labels, or of a regression's values."""


class ColumnModel(ColumnOutputs):
    name: Name | None = None


class TableEvaluationRequest(EvaluationOptions, ColumnOutputs):
    """Predictions in the columns of a dataset or a file."""

    model_config = example(labels="target", positive_label="malignant", scores="worst radius", threshold=16.8)

    labels: str
    """The column of actual classes or values."""
    models: Annotated[list[ColumnModel], Field(min_length=1)] | None = None
    weights: str | None = None
    groups: str | None = None
    row_ids: str | None = None
    slices: Slices = {}
    """A column under a name, or bins, periods or crossed columns: the metrics are also given for each of its values."""
    where: Where = {}
    """Keep only the rows whose column holds one of these values, or lies in this range."""
    join: Join | None = None
