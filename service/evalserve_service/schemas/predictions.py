"""The one form in which every run holds its predictions. It is stored, so a new field needs a default."""

from dataclasses import dataclass

from pydantic import BaseModel

from evalserve_service.schemas.base import ScoreType, TaskName
from evalserve_service.table import Table


class Target(BaseModel):
    task: TaskName
    classes: list[str] = []
    """A class's code is its place here. Of two, the negative comes first."""
    positive_label: str | None = None


class ModelColumns(BaseModel):
    name: str
    scores: list[str] = []
    """One column for two classes, and else one per class."""
    predictions: str | None = None
    score_type: ScoreType | None = None
    threshold: float | None = None
    lacks_a_column: bool = False
    """The scores are the positive one of two columns."""
    is_out_of_fold: bool = False


class Layout(BaseModel):
    """Which columns of the table hold what.

    Besides those named here it has `label` and, where they apply, `row` (the position in the caller's data), `row_id`,
    `weight` and `group`. A fit adds `repeat` and `fold`. Classes are held as their codes.
    """

    target: Target
    models: list[ModelColumns]
    slices: dict[str, str] = {}
    """The column for each name."""
    n_dropped: int = 0
    n_split: int | None = None
    """For a fit: how many rows it split. Each may have been tested once, often or never."""


@dataclass(frozen=True)
class PredictionTable:
    layout: Layout
    table: Table


def score_column(model: int, number: int) -> str:
    return f"model_{model}_score_{number}"


def prediction_column(model: int) -> str:
    return f"model_{model}_prediction"
