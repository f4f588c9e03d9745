"""Reads a request field (labels, scores and so on) into columns, from arrays or from a table's column names."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from evalserve_service.schemas.errors import InvalidRequest, quoted
from evalserve_service.schemas.labels import joint_keys
from evalserve_service.schemas.limits import Limits
from evalserve_service.schemas.rows import Slicing
from evalserve_service.tables.columns import (
    as_numbers,
    as_plain_text,
    category_order,
    column_type,
    find_column,
    record_fields,
)
from evalserve_service.tables.found import check_unpacked
from evalserve_service.tables.name_lists import as_lists
from evalserve_service.tables.slices import as_slice, slice_values
from evalserve_service.tables.vectors import is_vectors, spark_vectors, split_vectors
from evalserve_service.tasks.inputs import Column

Convert = Callable[[pl.Series, str, pl.Series | None], pl.Series]


@dataclass
class ArrayReader:
    limits: Limits

    def _split(self, matrix: pl.Series, pointer: str) -> list[pl.Series]:
        """Rows of numbers, or named columns."""
        if isinstance(matrix.dtype, pl.Struct):
            self.limits.check("max_classes", len(matrix.dtype.fields), "columns", pointer)
            return matrix.struct.unnest().get_columns()
        assert isinstance(matrix.dtype, pl.Array)
        self.limits.check("max_classes", width := matrix.dtype.size, "values in a row", pointer)
        cells = matrix.reshape((-1,))
        return [cells.gather_every(width, place) for place in range(width)]

    def keys(self, given: Any, pointer: str) -> Column:
        parts = self._split(given, pointer) if given.dtype == pl.Struct else [given]
        return Column(joint_keys(parts, pointer), pointer)

    def numbers(self, given: Any, pointer: str, convert: Convert = as_numbers) -> Column:
        return Column(given if convert is as_numbers else convert(given, pointer, None), pointer)

    def slice(self, given: Any, pointer: str, is_exact: bool) -> Column:
        return Column(as_slice(given, pointer, self.limits, is_exact), pointer)

    def cells(self, given: Any, pointer: str) -> Column:
        if isinstance(given, str):
            raise InvalidRequest("With arrays there are no columns to name. Map each name to its values.", pointer)
        return Column(given, pointer)

    def class_scores(self, given: Any, pointer: str) -> list[Column]:
        return [Column(each, pointer) for each in self._split(given, pointer)]

    def labels(self, given: Any, pointer: str) -> list[pl.Series]:
        """One column, or one for each class."""
        return self._split(given, pointer) if given.dtype in (pl.Array, pl.Struct) else [given]

    def order_of(self, labels: pl.Series) -> list[str]:
        """If they are an ordered category."""
        return []

    def forecasts(self, given: Any, pointer: str) -> list[Column]:
        return self.class_scores(given, pointer)

    def label_sets(self, given: Any, pointer: str, classes: Sequence[str]) -> Column | list[Column]:
        """A column of lists, or a named column of 0 and 1 for each label."""
        if given.dtype == pl.String:
            return Column(as_lists(given, classes, pointer, None), pointer)
        if not given.dtype.is_nested():
            raise InvalidRequest(
                "Each row must be a list: either a 0 or 1 for each label, or the names of the row's labels.", pointer
            )
        return self.class_scores(given, pointer) if given.dtype == pl.Struct else Column(given, pointer)


@dataclass
class ColumnReader(ArrayReader):
    frame: pl.DataFrame
    rows: pl.Series | None
    has_lists: bool
    is_absent: Callable[[str], pl.Series] | None = None  # of a column: the rows that a join has no match for
    n_bytes: int = 0  # of the columns that lists have become

    def _kept(self, values: pl.Series) -> pl.Series:
        return values if self.rows is None else values.gather(self.rows)

    def _fields(self, name: str, pointer: str) -> list[pl.Series]:
        """Of a record with this name, or the places of its Spark vectors. Empty if there is no such record."""
        fields = {field: self._kept(each) for field, each in record_fields(self.frame, name).items()}
        if (vectors := spark_vectors(fields)) is not None:
            return split_vectors(vectors, name, pointer, self.rows, self.limits)
        return [*fields.values()] if len(fields) > 1 else []

    def _several(self, name: str, pointer: str, may_be_text: bool = True) -> list[pl.Series]:
        """The column, or one for each place of the lists that it holds."""
        column = self._kept(find_column(self.frame, name, pointer, may_be_lists=True))
        if is_vectors(column) and (may_be_text or column_type(column.dtype) == "other"):
            return split_vectors(column, column.name, pointer, self.rows, self.limits)
        return [column]

    def keys(self, given: str | list[str], pointer: str) -> Column:
        names = [given] if isinstance(given, str) else given
        return Column(
            joint_keys([self._kept(find_column(self.frame, name, pointer)) for name in names], pointer), pointer
        )

    def order_of(self, labels: pl.Series) -> list[str]:
        return category_order(self.frame, labels.name)

    def slice(self, given: str | Slicing, pointer: str, is_exact: bool) -> Column:
        return Column(slice_values(self.frame, given, self.rows, pointer, self.limits, is_exact), pointer)

    def cells(self, given: Any, pointer: str) -> Column:
        if not isinstance(given, str):
            raise InvalidRequest("With a table, list the names of its columns.", pointer)
        return Column(as_plain_text(self._kept(find_column(self.frame, given, pointer))), pointer)

    def numbers(self, given: str, pointer: str, convert: Convert = as_numbers) -> Column:
        first, *others = self._several(given, pointer)
        if others:
            fix = " Name it as class_scores." if pointer.endswith("/scores") else ""
            raise InvalidRequest(
                f"Column {quoted(given)} holds {1 + len(others):,} values per row, not one.{fix}", pointer
            )
        return Column(convert(first, pointer, self.rows), pointer)

    def class_scores(self, given: str | list[str], pointer: str) -> list[Column]:
        if not isinstance(given, str):
            self.limits.check("max_classes", len(given), "columns", pointer)
            return [self.numbers(name, f"{pointer}/{place}") for place, name in enumerate(given)]
        if len(columns := self._fields(given, pointer) or self._several(given, pointer)) < 2:
            detail = (
                f"Column {quoted(given)} holds one value per row. Name it as scores, or list a column for each class."
            )
            raise InvalidRequest(detail, pointer)
        self.n_bytes += 8 * len(columns) * len(columns[0])
        check_unpacked(self.n_bytes, self.limits, pointer)
        return [Column(as_numbers(each, pointer, self.rows), pointer) for each in columns]

    def forecasts(self, given: str | list[str], pointer: str) -> list[Column]:
        is_one = isinstance(given, str) and not record_fields(self.frame, given)
        is_one = is_one and not is_vectors(find_column(self.frame, str(given), pointer, may_be_lists=True))
        return [self.numbers(str(given), pointer)] if is_one else self.class_scores(given, pointer)

    def label_sets(self, given: str | list[str], pointer: str, classes: Sequence[str]) -> Column | list[Column]:
        if not isinstance(given, str):
            return self.class_scores(given, pointer)
        cells = self._kept(find_column(self.frame, given, pointer, may_be_lists=True))
        lists = as_lists(cells, classes, pointer, self.rows)
        if self.is_absent:  # which is no empty cell
            lists = lists.clear(len(lists)).zip_with(self._kept(self.is_absent(cells.name)), lists)
        return Column(lists, pointer)

    def labels(self, given: str | list[str], pointer: str) -> list[pl.Series]:
        if not isinstance(given, str):
            raise InvalidRequest("Name one column. Several columns are allowed only in a multilabel task.", pointer)
        column = find_column(self.frame, given, pointer, may_be_lists=True)
        if column.dtype == pl.List(pl.String) and (column.list.len() == 1).all():
            return [self._kept(column.list.first())]
        # Text such as [0, 1] can be the name of a class, so it is one-hot only beside one column of lists.
        forms = r"^\[\s*-?\d*\.[\de-]*\s*\]$" + r"|^\[[\s,0.]*1[\s,0.]*\]$" * self.has_lists
        is_numbers = column.dtype == pl.String and column.head(100).str.contains(forms).all()
        return self._several(given, pointer, may_be_text=is_numbers)
