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
    """Needed for a binary task unless the labels lie within 0/1, -1/1 or false/true."""
    classes: Annotated[list[Label], Field(min_length=2)] | None = None
    """All classes, in the order of the `class_scores` columns, of a multiclass matrix and of their scale. By default
    they are sorted, and columns that are named for them pair by name."""
    on_missing: Literal["error", "drop"] = "error"
    """`drop` leaves out rows with an empty or null value, and counts them."""
    confidence: Annotated[float, Field(ge=0.5, le=0.999999)] = 0.95
    metrics: Annotated[list[Name], Field(min_length=1, max_length=100)] | None = None
    """Only these are computed, with any that a gate, a contrast or `metric` names. `default` stands for the usual
    ones. A parameter follows an @, as in `fbeta@2`; GET /v1/metrics lists them all."""
    curves: Annotated[list[Name], Field(max_length=100)] | None = None
    """The curves to compute, such as `roc`: all by default, and none for an empty list."""
    curve_points: Annotated[int, Field(ge=2, le=100_000)] = 500
    """Curves are thinned to this many of their points. Unless it is given, over 40 classes share 20,000 points."""
    timeout_seconds: Annotated[float, Field(gt=0, le=30 * 86_400)] = 3600
    """A queued run fails once it has been worked on for this long."""


class ScoreOptions(Request):
    threshold: Threshold | None = None
    """A row is called positive when its score is at least this: by default 0.5 for probabilities, 0 for scores. A rule
    chooses it for each model, on all rows, and `{"run": ID}` takes the one that another run used."""
    score_type: ScoreType | None = None
    """By default `probability` if all scores lie in [0, 1]. With `logit`, thresholds and the metrics of probabilities
    apply after the sigmoid or the softmax. With `percent`, thresholds are in percent too. `confidence` is the
    probability of the class in `predictions`."""
    direction: Better | None = None
    """Which scores mean positive or relevant: `higher`, as by default, or `lower`, as with ranks and distances. With
    `lower`, a row is called positive when its score is at most the threshold."""


class Questions(Request):
    """What evaluations and cross-validations can both be asked."""

    max_fpr: Annotated[float, Field(ge=1e-9, le=1)] | None = None
    """Adds the partial AUC up to this false positive rate."""
    prevalence: Annotated[Share, Field(ge=1e-12)] | None = None
    """The share of positives in deployment."""
    contrasts: Annotated[list[Contrast], Field(max_length=100)] = []
    gates: Annotated[list[Gate], Field(max_length=100)] = []
    exact_slices: Annotated[list[Name], Field(max_length=1000)] = []
    """The slices in which values that differ only in case or punctuation, such as `Aa` and `aa`, are different."""


class EvaluationOptions(Questions, ScoreOptions, TargetOptions):
    store_predictions: bool = True
    """False keeps the result alone."""
    full_curves: bool = False
    """Keep every point of the curves."""
    auc_interval: Literal["logit", "wald"] = "logit"
    bootstrap: Annotated[int, Field(ge=0), BeforeValidator(_no_boolean)] = 0
    """Resamples of rows, or of groups, that give the intervals instead of the closed forms."""
    seed: Seed = 0
    better: Better | None = None
    """For a per-row task: whether higher scores are better, as by default, or lower ones."""
