"""Requests for an evaluation, with the fields that the tasks and the questions add."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, model_validator

from evalserve_service.questions.catalogue import Asked
from evalserve_service.schemas.arrays import (
    CellArray,
    ForecastMatrix,
    IdArray,
    LabelArray,
    NumberArray,
    NumberMatrix,
    ScoreArray,
)
from evalserve_service.schemas.base import (
    Name,
    Request,
    example,
    joined,
)
from evalserve_service.schemas.faults import MustBe
from evalserve_service.schemas.options import Columns, EvaluationOptions, ScoreOptions
from evalserve_service.schemas.rows import Join, Slices, Where
from evalserve_service.tasks.catalogue import OWN_COLUMNS, OWN_OPTIONS, OWN_OUTPUTS, TASKS, TaskChoice

ClassColumns = Annotated[
    Annotated[list[str], Field(min_length=2)] | str,
    MustBe("the name of a column of lists, or two or more columns' names"),
]


def _added(kind: Any, described: Mapping[str, str], how: str = "") -> Any:
    fields = {name: (kind | None, Field(None, description=f"{about}{how}")) for name, about in described.items()}
    return joined("Added", [Request], **fields)


_ARRAY_OUTPUTS = _added(
    ForecastMatrix, OWN_OUTPUTS, ": one list per row, or an object of columns that are matched by name."
)
_COLUMN_OUTPUTS = _added(Columns, OWN_OUTPUTS, ": a column for each, or one column of lists.")
_ARRAYS, _COLUMNS = _added(NumberArray, OWN_COLUMNS), _added(str, OWN_COLUMNS)
_EXAMPLES = [{"task": name, **task.example} for name, task in TASKS.items() if task.example]


class AllOptions(joined("Added", [TaskChoice, *OWN_OPTIONS, Asked]), EvaluationOptions):  # type: ignore[misc]
    pass


class CheckedOptions(AllOptions):
    """As a plan holds them. A check that settles one gives a copy."""

    model_config = ConfigDict(frozen=True)


class ArrayOutputs(_ARRAY_OUTPUTS, ScoreOptions):  # type: ignore[misc,valid-type]
    scores: ScoreArray | None = None
    """One score per row. Higher scores mean the positive class. In a ranking task, null marks an item that was not
    retrieved."""
    class_scores: NumberMatrix | None = None
    """One list per row, with a score for each of `classes`. Or an object of columns, which are matched to the classes
    by name."""
    predictions: LabelArray | None = None
    """The predicted class of each row, or the predicted value in a regression."""
    proxy_scores: ScoreArray | None = None
    """For a per-row task: a cheap, approximate grade for every row. `scores` then holds true grades for a random sample
    of the rows, and null for the rest."""


class ArrayModel(ArrayOutputs):
    model_config = example(name="new", scores=[0.1, 0.8])

    name: Name | None = None


class EvaluationRequest(_ARRAYS, AllOptions, ArrayOutputs):  # type: ignore[misc,valid-type]
    """Evaluate predictions that are sent as arrays, or were stored by earlier runs."""

    model_config = example(*_EXAMPLES, labels=[0, 0, 1, 0, 1, 1], scores=[0.1, 0.3, 0.35, 0.4, 0.8, 0.9])

    labels: LabelArray | None = None
    """The actual class or value of each row. Classes may be one-hot rows, in the order of `classes`. In a multilabel
    task, each row is a list of 0s and 1s or a list of label names. In a ranking task, the label is the item's
    relevance."""
    proxy_labels: LabelArray | None = None
    """A cheap, approximate label for every row, such as a model's judgement. `labels` then holds true labels for a
    random sample of the rows, and null for the rest."""
    queries: CellArray | None = None
    """In a ranking task, the query that each row belongs to. In a per-row task, the question that each row answers."""
    models: Annotated[list[ArrayModel], Field(min_length=1)] | None = None
    """The outputs of several models on the same rows."""
    runs: Annotated[list[Name], Field(min_length=1)] | None = None
    """The ids of earlier runs. Their stored predictions are used instead of `labels` and `models`."""
    combine: Literal["paired", "stacked"] = "paired"
    """How to combine the `runs`. Use `paired` for different models on the same rows. Use `stacked` for the same models
    on different rows; the slice `run` then shows which run each row came from."""
    weights: NumberArray | None = None
    """A sampling weight for each row. With `runs`, `weights` and `groups` replace the stored weights and groups."""
    groups: CellArray | None = None
    """A group id for each row, for rows that are not independent (such as several rows per patient)."""
    row_ids: IdArray | None = None
    """An id for each row, used to match these rows with the rows of other runs. For a composite id, send an object of
    columns."""
    slices: dict[Name, CellArray] = {}
    """Maps each slice's name to one value per row. The metrics are also computed for each distinct value."""

    @model_validator(mode="before")
    @classmethod
    def _arrays_by_task(cls, given: Any) -> Any:
        """What an array may hold depends on the task, which its own validator cannot see."""
        task = TASKS.get(str(given.get("task"))) if isinstance(given, dict) else None
        if not (parsers := task.parsers if task else {}):
            return given

        def marked(fields: Any) -> Any:
            if not isinstance(fields, dict):
                return fields
            return fields | {
                role: parse(fields[role]) for role, parse in parsers.items() if isinstance(fields.get(role), list)
            }

        models = given.get("models")
        return marked(given) | ({"models": list(map(marked, models))} if isinstance(models, list) else {})


class ColumnOutputs(_COLUMN_OUTPUTS, ScoreOptions):  # type: ignore[misc,valid-type]
    scores: str | None = None
    """The column of scores. Higher scores mean the positive class."""
    class_scores: ClassColumns | None = None
    """A column for each of `classes`, or one column of lists with a score for each."""
    predictions: Columns | None = None
    """The column of predicted classes, or of predicted values in a regression. In a multilabel task, it takes the same
    forms as `labels`."""
    proxy_scores: str | None = None
    """For a per-row task: the column of cheap, approximate grades. `scores` then holds true grades for a random sample
    of the rows, and is empty for the rest."""


class ColumnModel(ColumnOutputs):
    model_config = example(name="new", scores="p_new")

    name: Name | None = None


class TableEvaluationRequest(_COLUMNS, AllOptions, ColumnOutputs):  # type: ignore[misc,valid-type]
    """Evaluate predictions in the columns of a dataset or a file."""

    model_config = example(labels="target", positive_label="malignant", scores="worst radius", threshold=16.8)

    labels: Columns | None = None
    """The column of actual classes or values. Every task needs it except a per-row task. In a multilabel task, name a
    0/1 column for each label, or one column of lists."""
    proxy_labels: str | None = None
    """The column of cheap, approximate labels, such as a model's judgement. `labels` then holds true labels for a
    random sample of the rows, and is empty for the rest."""
    queries: str | None = None
    models: Annotated[list[ColumnModel], Field(min_length=1)] | None = None
    weights: str | None = None
    groups: str | None = None
    row_ids: Columns | None = None
    """The id column, used to match these rows with the rows of other runs. For a composite id, list several columns."""
    slices: Slices = {}
    """Maps each slice's name to a column, or to bins, time periods or a combination of columns. The metrics are also
    computed for each value of the slice."""
    where: Where = {}
    """A row filter. For each column, give the list of values or the range to keep."""
    join: Join | None = None
