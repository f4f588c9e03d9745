"""What the form that picks columns starts from. The guesses only fill the form: the reader confirms them."""

import re
from dataclasses import dataclass

import polars as pl

from evalserve_service.profiling.results import ColumnProfile
from evalserve_service.schemas.datasets import ColumnType
from evalserve_service.schemas.labels import as_label_text

_MOST_CLASSES = 1000
_MOST_LABELS = 50_000  # of all columns together, as the page holds them
_TRUTH = "target|labels?|truth|true|actual|outcome|gold|relevance|y"
# Whole names come before parts of names: `outcome` is surer than `label_source`, and `ticket_class` says nothing.
_TRUTH_NAMES = (
    rf"^(({_TRUTH}|ground)[\W_]?)+(class|value)?$",
    r"^class$",
    rf"(^|[\W_])({_TRUTH})$",
)
_OUTPUT = r"score|prob|pred|logit|forecast|^p[\W_]|^y_?hat|^[pq]\d"
_ID = r"(^|[\W_])(id|index|row|key|no|nr|number)$|^(unnamed|#)|(?-i:[a-z]Id$)"


@dataclass(frozen=True)
class ColumnChoice:
    name: str
    type: ColumnType
    labels: list[str]  # empty if they cannot be classes
    is_truth: bool
    is_output: bool
    is_feature: bool


def _is_named(column: ColumnProfile, pattern: str) -> bool:
    return bool(re.search(pattern, column.name, re.IGNORECASE))


def _truth(columns: list[ColumnProfile]) -> ColumnProfile | None:
    """None unless one column stands out. A wrong guess would give a wrong report that looks right."""
    others = [column for column in columns if not _is_named(column, _OUTPUT) and column.type != "other"]
    for pattern in (*_TRUTH_NAMES, ""):
        if named := [column for column in others if _is_named(column, pattern)]:
            return named[0] if len(named) == 1 else None
    return None


def _numbers_rows(values: pl.Series, column: ColumnProfile) -> bool:
    if column.n_distinct != len(values) or not (column.type == "text" or values.dtype.is_integer()):
        return False
    return column.type == "text" or values.is_sorted() or _is_named(column, _ID)


def _labels(values: pl.Series, column: ColumnProfile) -> list[str]:
    if column.n_distinct is None or column.n_distinct > _MOST_CLASSES or column.type == "date":
        return []
    has_fractions = values.dtype.is_float() and column.n_distinct > 2 and (values != values.round()).any()
    return [] if has_fractions else as_label_text(values.drop_nulls().unique().sort()).to_list()


def column_choices(table: pl.DataFrame, profiles: list[ColumnProfile]) -> list[ColumnChoice]:
    truth, labels, room = _truth(profiles), {}, _MOST_LABELS
    for column in sorted(profiles, key=lambda each: (each is not truth, each.n_distinct or 0)):
        labels[column.name] = _labels(table[column.name], column) if room > 0 else []
        room -= len(labels[column.name])
    return [
        ColumnChoice(
            column.name,
            column.type,
            labels[column.name],
            is_truth=column is truth,
            is_output=_is_named(column, _OUTPUT),
            is_feature=column.type not in ("date", "other") and not _numbers_rows(table[column.name], column),
        )
        for column in profiles
    ]
