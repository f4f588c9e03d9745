"""Describes each column of a dataset for the API."""

import polars as pl

from evalserve_service.schemas.datasets import ColumnInfo
from evalserve_service.tables.columns import column_type, stray_word


def describe_columns(table: pl.DataFrame) -> list[ColumnInfo]:
    return [
        ColumnInfo(
            name=column.name, type=column_type(column.dtype), n_missing=column.null_count(), note=stray_word(column)
        )
        for column in table
    ]
