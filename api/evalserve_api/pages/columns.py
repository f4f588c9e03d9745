"""What the form that picks columns starts from. The guesses only fill the form: the reader confirms them."""

import re
from dataclasses import dataclass

import polars as pl

from evalserve_service.labels import as_label_text
from evalserve_service.schemas.datasets import ColumnProfile, ColumnType

_MOST_CLASSES = 20
_TRUTH = re.compile(r"(^|[\W_])(target|labels?|truth|true|actual|outcome|class|y)($|[\W_])", re.IGNORECASE)
_OUTPUT = re.compile(r"score|prob|pred|^p[\W_]|^y_?hat", re.IGNORECASE)
_MOST_TICKED = 5


@dataclass(frozen=True)
class ColumnChoice:
    name: str
    type: ColumnType
    labels: list[str]  # empty if there are too many to be classes
    is_truth: bool
    is_output: bool
    is_feature: bool


def column_choices(table: pl.DataFrame, profiles: list[ColumnProfile]) -> list[ColumnChoice]:
    usable = [column for column in profiles if column.type != "other"]
    outputs = [column.name for column in usable if _OUTPUT.search(column.name)]
    truth = max(
        reversed(usable),
        key=lambda column: (column.name not in outputs, bool(_TRUTH.search(column.name)), column.n_distinct == 2),
        default=None,
    )
    return [
        ColumnChoice(
            column.name,
            column.type,
            _labels(table[column.name]) if (column.n_distinct or 0) <= _MOST_CLASSES else [],
            is_truth=column is truth,
            is_output=column is not truth and column.name in outputs[:_MOST_TICKED],
            is_feature=column.type != "date" and not (column.type == "text" and column.n_distinct == table.height),
        )
        for column in usable
    ]


def _labels(column: pl.Series) -> list[str]:
    return as_label_text(column.unique().sort().head(_MOST_CLASSES + 1)).drop_nulls().to_list()
