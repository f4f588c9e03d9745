"""The one form in which every run holds its predictions. It is stored, so a new field needs a default."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from evalserve_service.schemas.base import Better, ScoreType
from evalserve_service.schemas.questions import OperatingRule

# What fits add to the variance of their out-of-fold rows, as a share of it, where as many rows are tested as trained
# on. It is a rule of thumb: see docs/cross-validation.md.
VARIANCE_OF_FITS = 0.5
IS_UNSCORED = "is_unscored"
IS_LABELLED, PROXY = "is_labelled", "proxy_label"


class Target(BaseModel):
    """What is predicted. The values of the task's own options stand beside these fields."""

    model_config = ConfigDict(extra="allow")

    task: str
    classes: list[str] = []
    """A class's code is its place here. Of two, the negative comes first."""
    positive_label: str | None = None
    better: Better | None = None
    steps: list[float] = []
    """Each class's place on their scale, if they are known to have one. For grades, the values that words stand for."""

    @property
    def options(self) -> dict[str, Any]:
        return {name: value for name, value in (self.model_extra or {}).items() if value not in (None, [])}


class ModelColumns(BaseModel):
    name: str
    scores: list[str] = []
    """One column for two classes, and else one per class."""
    predictions: str | None = None
    proxy: str | None = None
    places: list[int] = []
    """Of `scores`, among the columns that were sent. Two for one column of scores stand for their difference."""
    score_type: ScoreType | None = None
    direction: Better = "higher"
    lacks: dict[str, str] = {}
    """Why the model gives no `labels`, `scores` or `probabilities`, where a reader would expect them."""
    threshold: float | None = None
    threshold_rule: OperatingRule | None = None
    """What chooses `threshold`, on all rows."""
    has_unmet_rule: bool = False
    """In some folds no threshold met the rule, so `predictions` flags nothing there."""
    doubt: str | None = None
    """Why the model may pass no gate: it may have seen its target."""
    lacks_a_column: bool = False
    """The scores are the positive one of two columns, which is not their difference."""
    is_out_of_fold: bool = False
    variance_factor: float = 1.0
    """The variance of the model's metrics, as a multiple of what these rows would give if they were independent."""


class Unscored(BaseModel):
    """The labelled rows that lack a model's output. They count in no metric, but against each gate."""

    n: int = 0
    """So many rows end the table. They are marked in the column `is_unscored`, and have null where a value lacks."""
    lone_values: dict[str, list[str]] = {}
    """By the slice's name, its values that only dropped rows have."""
    share: float = 0.0
    """Of any such rows that the table does not hold, as with a fit or before format 0004. No gate can then pass."""


class Layout(BaseModel):
    """Which columns of the table hold what.

    Besides those named here it has `label` and, where they apply, `row` (the position in the caller's data), `row_id`,
    `weight`, `group` and `query`. A fit adds `repeat` and `fold`, and a question on it has `split`, which numbers
    those. Classes are held as their codes or, where a row may have several, as an array of 0 and 1.
    """

    target: Target
    models: list[ModelColumns]
    slices: dict[str, str] = {}
    """The column for each name."""
    asked: dict[str, str] = {}
    """The same for the columns that questions have asked for."""
    n_labelled: int | None = None
    """With proxies. The column `is_labelled` marks those rows; in the others, the label or grade is a placeholder."""
    n_dropped: int = 0
    unscored: Unscored = Unscored()
    mixed: list[Literal["weights", "groups"]] = []
    """What differs between the runs that the models come from. The table has that of one."""
    folds_are_periods: bool = False
    tested_share: float = 1.0
    """Of the weight of all rows that a fit split, the share that is in this table."""
    n_split: int | None = None
    """For a fit: how many rows it split. Each may have been tested once, often or never."""
    gate_resamples: int = 0
    """For the gates that have no closed form, if the request has no `bootstrap`."""
    made_from: list[str] = []
    """The ids of the runs whose rows these are, and of those that they were made from in turn."""


def score_column(model: int, number: int) -> str:
    return f"model_{model}_score_{number}"


def prediction_column(model: int) -> str:
    return f"model_{model}_prediction"
