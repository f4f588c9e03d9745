"""The options that all tasks and all kinds of run share."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from evalserve_service.schemas.base import Better, Label, Name, Request, RunRequest, ScoreType, Seed, Share
from evalserve_service.schemas.faults import MustBe
from evalserve_service.schemas.questions import Contrast, Gate, Threshold

Columns = Annotated[str | Annotated[list[str], Field(min_length=1)], MustBe("a column's name, or a list of names")]

DEFAULT_METRICS = "default"


def _no_boolean(count: object) -> object:
    if count is True:
        raise ValueError("give the number of resamples, such as 1000")
    return count


class TargetOptions(RunRequest):
    """What evaluations and validations both take."""

    task: str | None = None
    positive_label: Label | None = None
    """The positive class. A binary task requires it unless the labels are 0/1, -1/1 or false/true."""
    classes: Annotated[list[Label], Field(min_length=2)] | None = None
    """All classes, in order. This is the order of the `class_scores` columns, of a multiclass confusion matrix, and of
    the scale for ordinal metrics. By default the classes are sorted, and columns named after classes are matched by
    name."""
    on_missing: Literal["error", "drop"] = "error"
    """What to do with missing values. `drop` leaves out rows with an empty or null value, and counts them."""
    confidence: Annotated[float, Field(ge=0.5, le=0.999999)] = 0.95
    metrics: Annotated[list[Name], Field(min_length=1, max_length=100)] | None = None
    """The metrics to compute. Any metric named by a gate, a contrast or `metric` is added. `default` stands for the
    task's default metrics. A parameter follows an @, as in `fbeta@2`. GET /v1/metrics lists all metrics."""
    curves: Annotated[list[Name], Field(max_length=100)] | None = None
    """The curves to compute, such as `roc`. By default all curves are computed. An empty list computes none."""
    curve_points: Annotated[int, Field(ge=2, le=100_000)] = 500
    """Curves are thinned to this many of their points. Unless it is given, over 40 classes share 20,000 points."""
    timeout_seconds: Annotated[float, Field(gt=0, le=30 * 86_400)] = 3600
    """The time limit for a queued run. The run fails after this much work; time spent waiting does not count."""


class ScoreOptions(Request):
    threshold: Threshold | None = None
    """The decision threshold. A row is predicted positive when its score is at least this value. The default is 0.5 for
    probabilities and 0 for other scores. If you give a rule, it chooses a threshold for each model on all rows.
    `{"run": ID}` reuses the threshold of another run."""
    score_type: ScoreType | None = None
    """The kind of scores. The default is `probability` if all scores lie in [0, 1]. With `logit`, the sigmoid or
    softmax is applied before thresholds and probability metrics. With `percent`, thresholds are in percent too.
    `confidence` means that each score is the probability of the class in `predictions`."""
    direction: Better | None = None
    """Which scores mean positive or relevant. The default is `higher`. Use `lower` for ranks and distances: a row is
    then predicted positive when its score is at most the threshold."""


class Questions(Request):
    """What evaluations and cross-validations can both be asked."""

    max_fpr: Annotated[float, Field(ge=1e-9, le=1)] | None = None
    """Adds the partial AUC up to this false positive rate."""
    prevalence: Annotated[Share, Field(ge=1e-12)] | None = None
    """The share of positives expected in deployment."""
    contrasts: Annotated[list[Contrast], Field(max_length=100)] = []
    gates: Annotated[list[Gate], Field(max_length=100)] = []
    exact_slices: Annotated[list[Name], Field(max_length=1000)] = []
    """The slices whose values are matched exactly. In these slices, values that differ only in case or punctuation,
    such as `Aa` and `aa`, count as different values."""


class EvaluationOptions(Questions, ScoreOptions, TargetOptions):
    store_predictions: bool = True
    """Whether to store the predictions with the run. If false, only the result is stored."""
    full_curves: bool = False
    """Keep every point of the curves."""
    auc_interval: Literal["logit", "wald"] = "logit"
    bootstrap: Annotated[int, Field(ge=0), BeforeValidator(_no_boolean)] = 0
    """The number of bootstrap resamples of rows, or of groups. If it is set, intervals come from the bootstrap instead
    of closed-form formulas."""
    seed: Seed = 0
    better: Better | None = None
    """For a per-row task: whether higher or lower scores are better. The default is higher."""
