"""What a run records of the code and the data that it came from."""

import hashlib
import io
import platform
from importlib.metadata import version

import polars as pl

VERSIONS = {"python": platform.python_version()} | {
    name: version(name) for name in ("evalserve", "numpy", "scipy", "scikit-learn", "polars", "numba")
}


def table_sha256(table: pl.DataFrame) -> str:
    """Of the names, types and values. The stored bytes would also depend on the writer's version."""
    digest = hashlib.sha256()
    for column in table.get_columns():
        digest.update(f"{column.name}\0{column.dtype}\0{len(column)}\0".encode())
        values = column.to_physical() if column.dtype == pl.Enum else column
        values = values.reshape((-1,)) if values.dtype == pl.Array else values
        if values.dtype.is_integer() or values.dtype.is_float():
            digest.update(values.to_numpy().data)
        else:
            values.to_frame("").write_json(text := io.BytesIO())
            digest.update(text.getbuffer())
    return digest.hexdigest()
