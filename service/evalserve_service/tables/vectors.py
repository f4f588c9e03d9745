"""Columns with several numbers in a cell: lists, their text, Spark's vectors, and records."""

import numpy as np
import polars as pl

from evalserve_service.schemas.errors import InvalidRequest, quoted
from evalserve_service.schemas.limits import Limits
from evalserve_service.tables.found import check_unpacked
from evalserve_service.tables.large_requests import charge
from evalserve_service.tables.numbers import without_missing_words

# As Python, NumPy, PyTorch, Spark and Postgres print a list. One number in brackets, (2.4), is an accountant's minus.
_LIST = r"^(?:[\w.]*\(?[\[{]([^\[\]{}]*)[\]}](?:,[^\[\]]*)?\)?|\(([^\[\]()]*,[^\[\]()]*)\))$"
_SPARSE = r"^\((?P<size>\d+),\s*\[(?P<indices>[\d, ]*)\],\s*\[(?P<values>[^\]]*)\]\)$"  # Spark's
_ITEM = r"[^\s,]+"


def is_vectors(column: pl.Series) -> bool:
    if column.dtype != pl.String:
        return column.dtype in (pl.List, pl.Array)
    first = without_missing_words(column.drop_nulls().head(100)).drop_nulls()
    return 2 * first.str.contains(f"{_LIST}|{_SPARSE}").sum() > len(first)


def spark_vectors(fields: dict[str, pl.Series]) -> pl.DataFrame | None:
    """If a record's fields are those of Spark's VectorUDT. A dense one has no indices."""
    if not {"type", "values"} <= fields.keys() <= {"type", "size", "indices", "values"}:
        return None
    absent = {"size": pl.lit(None, pl.Int64), "indices": pl.lit(None, pl.List(pl.Int64))}
    return pl.DataFrame(fields).with_columns(**{name: absent[name] for name in absent if name not in fields})


def _parts(column: pl.Series) -> pl.DataFrame:
    """`values`, and of a sparse vector its `size` and `indices`."""
    if column.dtype != pl.String:
        values = column.arr.to_list() if column.dtype == pl.Array else column
        return values.to_frame("values").with_columns(
            size=pl.lit(None, pl.Int64), indices=pl.lit(None, pl.List(pl.Int64))
        )
    text = pl.first().str.replace_all(r"np\.\w+\(([^()]*)\)", "$1")
    sparse = text.str.extract_groups(_SPARSE).struct
    return (
        without_missing_words(column)
        .to_frame()
        .select(
            values=pl.coalesce(
                sparse["values"], text.str.extract(_LIST, 1), text.str.extract(_LIST, 2), text
            ).str.extract_all(_ITEM),
            size=sparse["size"],
            indices=sparse["indices"].str.extract_all(_ITEM),
        )
    )


def split_vectors(
    vectors: pl.Series | pl.DataFrame, name: str, pointer: str, rows: pl.Series | None, limits: Limits
) -> list[pl.Series]:
    """A column for each place in the vectors, all under `name`. `rows` are the cells' positions in the table."""
    parts = _parts(vectors) if isinstance(vectors, pl.Series) else vectors
    values, is_gap = parts["values"], parts["values"].is_null()

    def refuse(is_bad: pl.Series, what: str) -> None:
        if is_bad.any():
            position = int(is_bad.arg_true()[0])
            cell = (
                values[position].to_list()
                if isinstance(vectors, pl.DataFrame) or vectors.dtype != pl.String
                else vectors[position]
            )
            row = position if rows is None else rows[position]
            raise InvalidRequest(f"In column {quoted(name)}, data row {row + 1} holds {quoted(cell)}, {what}.", pointer)

    refuse(~is_gap & (values.dtype != pl.List or values.explode().dtype.is_nested()), "which is not a list of numbers")
    if values.dtype == pl.List(pl.String):  # as JSON's lists are held
        values = values.list.eval(pl.element().replace({"true": "1", "false": "0"}))
    numbers = values.cast(pl.List(pl.Float64), strict=False)
    is_sparse, counts = parts["size"].is_not_null(), values.list.len().cast(pl.Int64)
    is_word = numbers.list.drop_nulls().list.len() < values.list.drop_nulls().list.len()
    refuse(is_word | numbers.list.eval(pl.element().is_infinite()).list.any(), "which is not a list of finite numbers")
    sizes = parts["size"].cast(pl.Int64, strict=False).fill_null(counts)
    refuse(sizes < 1, "which is empty")
    width = int(sizes.first(ignore_nulls=True) or 1)  # type: ignore[arg-type]
    refuse(sizes != width, f"but the first row has {width:,} values")
    limits.check("max_classes", width, "values in a cell", pointer)
    check_unpacked(8 * width * len(values), limits, pointer)
    charge(8 * width * len(values))

    places = pl.select(
        pl.when(is_sparse).then(parts["indices"].cast(pl.List(pl.Int64), strict=False)).otherwise(pl.int_ranges(counts))
    ).to_series()
    fits = places.list.eval(pl.element().is_between(0, width - 1)).list.sum() == counts
    refuse(~is_gap & ~(fits & (places.list.len() == counts)).fill_null(False), "whose indices do not fit its values")
    filled = counts.fill_null(0) > 0
    matrix = np.zeros((width, len(values)))
    at = places.filter(filled).explode().to_numpy(), np.repeat(np.arange(len(values)), counts.fill_null(0).to_numpy())
    matrix[at[0].astype(np.int64), at[1]] = numbers.filter(filled).explode().to_numpy()
    matrix[:, is_gap.to_numpy()] = np.nan
    return [pl.Series(name, each, nan_to_null=True) for each in matrix]
