"""Requests for an evaluation."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from evalserve_service.schemas.arrays import (
    CellArray,
    ForecastMatrix,
    IdArray,
    LabelArray,
    LabelSets,
    NumberArray,
    NumberMatrix,
    ScoreArray,
    as_grades,
)
from evalserve_service.schemas.base import (
    HAS_GRADES,
    HAS_LABEL_SETS,
    Better,
    Label,
    Name,
    Request,
    RunRequest,
    ScoreType,
    Seed,
    Share,
    TaskName,
    example,
)
from evalserve_service.schemas.examples import OF_NAMED_TASKS
from evalserve_service.schemas.faults import MustBe
from evalserve_service.schemas.questions import Contrast, Gate, OperatingRule, Threshold
from evalserve_service.schemas.rows import Join, Slices, Where

ClassColumns = Annotated[
    Annotated[list[str], Field(min_length=2)] | str,
    MustBe("the name of a column of lists, or two or more columns' names"),
]

Columns = Annotated[str | Annotated[list[str], Field(min_length=1)], MustBe("a column's name, or a list of names")]

DEFAULT_METRICS = "default"


def _as_levels(given: list[float]) -> list[float]:
    """0.1 in single precision is 0.10000000149, which stands for 0.1 all the same."""
    levels = [
        short if np.float32(short := round(each, 6)) == np.float32(each) and short < 1 else each for each in given
    ]
    if len({round(level, 7) for level in levels}) < len(levels):
        raise ValueError("a level is listed twice")
    return levels


def _no_boolean(count: object) -> object:
    if count is True:
        raise ValueError("give the number of resamples, such as 1000")
    return count


class TargetOptions(RunRequest):
    """What evaluations and validations both take."""

    task: TaskName | None = None
    """By default regression if a label or prediction has a fraction, else binary or multiclass by the number of
    classes. The others must be named, and cannot be fitted."""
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
    """Curves are thinned to this many of their points."""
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
    operating_points: Annotated[list[OperatingRule], Field(max_length=100)] = []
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
    quantiles: Annotated[list[Share], Field(min_length=1, max_length=999), AfterValidator(_as_levels)] | None = None
    """For a quantile task: the levels that `quantile_predictions` forecast, in their order. Columns with
    names such as `q10` or `q0.9` give their own."""
    better: Better | None = None
    """For a per-row task: whether higher scores are better, as by default, or lower ones."""


class ArrayOutputs(ScoreOptions):
    scores: ScoreArray | None = None
    """One score per row; higher means positive. In a ranking, null is an item that was not retrieved."""
    class_scores: NumberMatrix | None = None
    """One list per row, with a score for each of `classes`; or an object of columns, which pair by name."""
    predictions: LabelArray | None = None
    """Hard labels, or a regression's values."""
    quantile_predictions: ForecastMatrix | None = None
    """One list per row, with a forecast for each of `quantiles`; or an object of columns, which pair by name."""


class ArrayModel(ArrayOutputs):
    name: Name | None = None


class EvaluationRequest(EvaluationOptions, ArrayOutputs):
    """Predictions sent as arrays, or held by earlier runs."""

    model_config = example(*OF_NAMED_TASKS, labels=[0, 0, 1, 0, 1, 1], scores=[0.1, 0.3, 0.35, 0.4, 0.8, 0.9])

    labels: LabelArray | None = None
    """The actual class or value of each row. Classes may be one-hot rows, in the order of `classes`. In a
    multilabel task: rows of 0 and 1, or lists of names. In a ranking: each item's relevance."""
    queries: CellArray | None = None
    """For a ranking: the query that each row is an item of."""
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
    row_ids: IdArray | None = None
    """What pairs these rows with those of other runs. An id of several parts is an object of columns."""
    slices: dict[Name, CellArray] = {}
    """A value per row, under a name: the metrics are also given for each value."""

    @model_validator(mode="before")
    @classmethod
    def _arrays_by_task(cls, given: Any) -> Any:
        """What an array may hold depends on the task, which its own validator cannot see."""
        if not isinstance(given, dict) or given.get("task") not in (HAS_LABEL_SETS, HAS_GRADES):
            return given
        roles, parse = (
            (("labels", "predictions"), LabelSets) if given["task"] == HAS_LABEL_SETS else (("scores",), as_grades)
        )

        def marked(fields: Any) -> Any:
            if not isinstance(fields, dict):
                return fields
            return fields | {role: parse(fields[role]) for role in roles if isinstance(fields.get(role), list)}

        models = given.get("models")
        return marked(given) | ({"models": list(map(marked, models))} if isinstance(models, list) else {})


class ColumnOutputs(ScoreOptions):
    scores: str | None = None
    """The column of scores; higher means positive."""
    class_scores: ClassColumns | None = None
    """A column for each of `classes`, or one column of lists with a score for each."""
    predictions: Columns | None = None
    """The column of hard labels, or of a regression's values. In a multilabel task, as `labels`."""
    quantile_predictions: Columns | None = None
    """A column for each of `quantiles`, or one column of lists."""


class ColumnModel(ColumnOutputs):
    name: Name | None = None


class TableEvaluationRequest(EvaluationOptions, ColumnOutputs):
    """Predictions in the columns of a dataset or a file."""

    model_config = example(labels="target", positive_label="malignant", scores="worst radius", threshold=16.8)

    labels: Columns | None = None
    """The column of actual classes or values, which only a per-row task lacks. In a multilabel task: a column of 0
    and 1 for each label, or one column of lists."""
    queries: str | None = None
    models: Annotated[list[ColumnModel], Field(min_length=1)] | None = None
    weights: str | None = None
    groups: str | None = None
    row_ids: Columns | None = None
    """The column that pairs these rows with those of other runs, or several that do so together."""
    slices: Slices = {}
    """A column under a name, or bins, periods or crossed columns: the metrics are also given for each of its values."""
    where: Where = {}
    """Keep only the rows whose column holds one of these values, or lies in this range."""
    join: Join | None = None
