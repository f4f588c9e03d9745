"""Tells rows of 0 and 1 from lists of names, which may be numbers too."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalserve_service.schemas.errors import InvalidRequest, did_you_mean, quoted
from evalserve_service.schemas.labels import as_label_text
from evalserve_service.tasks.inputs import Column, place_in_data

_TRUTH_VALUES = {"false": "0", "true": "1"}


def exploded(lists: pl.Series) -> tuple[NDArray[Any], pl.Series]:
    """Each value's row, and the values."""
    counts = lists.list.len().fill_null(0).to_numpy()
    return np.repeat(np.arange(len(lists)), counts), lists.filter(counts > 0).explode()


def flags_or_names(column: Column, rows: pl.Series | None, classes: Sequence[str]) -> pl.Series:
    """Arrays of 0 and 1, or lists of names from `classes`. `rows` are the positions in the caller's data."""
    sets, values = _Sets(column, rows, classes), column.values
    if values.dtype != pl.Array:
        return sets.from_lists(values)
    cells = values.to_numpy()
    are_flags = not classes or (cells.shape[1] == len(classes) and not (cells > 1).any())
    return sets.from_flags(cells) if are_flags else sets.from_lists(values.arr.to_list())


@dataclass(frozen=True)
class _Sets:
    column: Column
    rows: pl.Series | None
    classes: Sequence[str]

    def _refusal(self, row: Any, what: str) -> InvalidRequest:
        held = quoted(self.column.values[int(row)].to_list())
        return InvalidRequest(f"{place_in_data(self.rows, int(row))} holds {held}, {what}", self.column.pointer)

    def _no_flags(self, row: Any) -> InvalidRequest:
        is_output = self.column.pointer.endswith("predictions")
        fix = "Send scores as class_scores." if is_output else "For numbers that are names, list them in classes."
        return self._refusal(row, f"where each label has 0 or 1. {fix}")

    def from_flags(self, cells: NDArray[Any]) -> pl.Series:
        is_gap = np.isnan(cells).all(1)
        if (is_bad := ~is_gap & ((cells != 0) & (cells != 1)).any(1)).any():
            raise self._no_flags(is_bad.argmax())
        flags = pl.Series(self.column.values.name, (cells == 1).view(np.uint8))
        return pl.select(pl.when(pl.Series(~is_gap)).then(flags)).to_series() if is_gap.any() else flags

    def _from_spelled_flags(self, lists: pl.Series, flags: pl.Series, width: int) -> pl.Series:
        if (is_ragged := lists.list.len() != width).any():
            raise self._refusal(is_ragged.arg_true()[0], f"but a row of 0 and 1 has {width:,} values here.")
        cells = np.full((len(lists), width), np.nan)
        cells[lists.is_not_null()] = flags.to_numpy().reshape(-1, width)
        return self.from_flags(cells)

    def from_lists(self, lists: pl.Series) -> pl.Series:
        (rows, cells), counts = exploded(lists), lists.list.len().drop_nulls()
        distinct = cells.unique()
        texts = as_label_text(distinct).replace("", None)
        names = cells.replace_strict(distinct, texts, return_dtype=pl.String) if len(cells) else texts
        if names.has_nulls():
            raise self._refusal(rows[names.is_null().arg_true()[0]], "which has an empty value.")
        are_known, width = texts.is_in(self.classes).all(), len(self.classes) or int(counts.head(1).sum())
        flags = names.str.to_lowercase().replace(_TRUTH_VALUES).cast(pl.Float64, strict=False)
        flags = flags.set(~flags.is_in([0.0, 1.0]).fill_null(False), None)
        may_be_names = are_known and (counts != width).any() and (lists.list.n_unique().drop_nulls() == counts).all()
        if len(cells) and cells.dtype != pl.Enum and not (flags.has_nulls() or may_be_names):
            return self._from_spelled_flags(lists, flags, width)
        if self.classes and not are_known:
            name = names[place := int((~names.is_in(self.classes)).arg_true()[0])]
            hint = did_you_mean(name, self.classes)
            raise self._refusal(rows[place], f"but {quoted(name)} is not among the classes.{hint}")
        if len(cells) and not (self.classes or texts.cast(pl.Float64, strict=False).has_nulls()):
            raise self._no_flags(rows[flags.is_null().arg_true()[0]])
        if (repeats := lists.list.n_unique() < lists.list.len()).any():
            raise self._refusal(
                repeats.arg_true()[0],
                "which has a name twice. A row holds a set of labels; for a sequence of tags, send a row for each "
                "token, and its sentence in groups.",
            )
        return lists.list.eval(pl.element().replace_strict(distinct, texts, return_dtype=pl.String))
