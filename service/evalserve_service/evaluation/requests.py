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


_ARRAY_OUTPUTS = _added(ForecastMatrix, OWN_OUTPUTS, ": one list per row, or an object of columns, which pair by name.")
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
    """One score per row; higher means positive. In a ranking, null is an item that was not retrieved."""
    class_scores: NumberMatrix | None = None
    """One list per row, with a score for each of `classes`; or an object of columns, which pair by name."""
    predictions: LabelArray | None = None
    """Hard labels, or a regression's values."""
    proxy_scores: ScoreArray | None = None
    """For a per-row task: a cheap grade for every row, while `scores` is null outside a random sample."""


class ArrayModel(ArrayOutputs):
    model_config = example(name="new", scores=[0.1, 0.8])

    name: Name | None = None


class EvaluationRequest(_ARRAYS, AllOptions, ArrayOutputs):  # type: ignore[misc,valid-type]
    """Predictions sent as arrays, or held by earlier runs."""

    model_config = example(*_EXAMPLES, labels=[0, 0, 1, 0, 1, 1], scores=[0.1, 0.3, 0.35, 0.4, 0.8, 0.9])

    labels: LabelArray | None = None
    """The actual class or value of each row. Classes may be one-hot rows, in the order of `classes`. In a
    multilabel task: rows of 0 and 1, or lists of names. In a ranking: each item's relevance."""
    proxy_labels: LabelArray | None = None
    """A cheap label for every row, such as a model's judgement, while `labels` is null outside a random sample."""
    queries: CellArray | None = None
    """For a ranking: the query that each row is an item of. For a per-row task: the question that it answers."""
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
    """The column of scores; higher means positive."""
    class_scores: ClassColumns | None = None
    """A column for each of `classes`, or one column of lists with a score for each."""
    predictions: Columns | None = None
    """The column of hard labels, or of a regression's values. In a multilabel task, as `labels`."""
    proxy_scores: str | None = None
    """For a per-row task: the column of cheap grades, while `scores` has gaps outside a random sample."""


class ColumnModel(ColumnOutputs):
    model_config = example(name="new", scores="p_new")

    name: Name | None = None


class TableEvaluationRequest(_COLUMNS, AllOptions, ColumnOutputs):  # type: ignore[misc,valid-type]
    """Predictions in the columns of a dataset or a file."""

    model_config = example(labels="target", positive_label="malignant", scores="worst radius", threshold=16.8)

    labels: Columns | None = None
    """The column of actual classes or values, which only a per-row task lacks. In a multilabel task: a column of 0
    and 1 for each label, or one column of lists."""
    proxy_labels: str | None = None
    """The column of cheap labels, such as a model's judgement, while `labels` has gaps outside a random sample."""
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
