"""Arrays as JSON and frames as files, without importing NumPy, pandas or Polars."""

import io
import json
import os
import struct
from collections.abc import Mapping, Sequence, Set
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

from evalserve_client.run import Json, Run

_PLAIN_CSV = {"separator": ",", "decimal": ".", "encoding": "utf-8", "skip_rows": 0, "skip_footer": 0}
_SETTLE_CLASSES = ("classes", "positive_label", "scores", "class_scores")


class File(NamedTuple):
    name: str
    content: bytes
    read_options: Json


def to_json(request: Json) -> bytes:
    """A NaN in an array is sent as null, a missing value. The service refuses, and names, any other."""
    try:
        return json.dumps(request, default=_plain, allow_nan=False, separators=(",", ":")).encode()
    except ValueError:
        return json.dumps(_with_nulls(request), separators=(",", ":")).encode()


def _plain(value: Any) -> Any:
    if isinstance(value, Run):
        return value.id
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Decimal):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "columns"):
        is_named = len(value.columns) > 1 and type(value.columns).__name__ != "RangeIndex"
        # The service pairs named columns with the classes.
        return {str(name): value[name] for name in value.columns} if is_named else _plain(value.to_numpy())
    if getattr(getattr(value, "dtype", None), "kind", None) == "M" and not hasattr(value, "index"):
        return value.astype("datetime64[us]").tolist()  # In nanoseconds, NumPy gives integers.
    for method in ("to_list", "tolist", "to_pylist"):
        if hasattr(value, method):
            is_single = str(getattr(value, "dtype", "")).lower() == "float32"
            return _as_decimals(getattr(value, method)()) if is_single else getattr(value, method)()
    if hasattr(value, "toarray"):  # a sparse matrix
        return value.toarray().tolist()
    if isinstance(value, Sequence | Set) and not isinstance(value, bytes):
        return list(value)
    raise TypeError(
        f"A {type(value).__name__} cannot be sent. Pass a list, a NumPy array or a pandas or Polars series."
    )


def _as_decimals(value: Any) -> Any:
    """0.7 in single precision is just under 0.7. As the service does with files, send the decimal it stands for."""
    if isinstance(value, list):
        return [_as_decimals(item) for item in value]
    if isinstance(value, float) and struct.pack("f", short := round(value, 6)) == struct.pack("f", value):
        return short
    return value


def with_ordered_classes(request: Json) -> Json:
    """An ordered category of words gives the order of the classes, unless that would also place columns of scores."""
    dtype = getattr(request.get("labels"), "dtype", None)
    is_ordered = getattr(dtype, "ordered", False) or type(dtype).__name__ == "Enum"
    order = list(getattr(dtype, "categories", ())) if is_ordered else []
    fields = [request, *(request.get("models") or ())]
    is_open = all(each.get(name) is None for each in fields for name in _SETTLE_CLASSES)
    if is_open and len(order) > 2 and all(isinstance(label, str) for label in order):
        return request | {"classes": order}
    return request


def _with_nulls(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, dict):
        return {key: _with_nulls(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [None if isinstance(item, float) and item != item else item for item in map(_with_nulls, value)]
    return _with_nulls(_plain(value))


def to_file(table: Any) -> File:
    """A path, a file's bytes, a mapping of columns or a frame."""
    if isinstance(table, str | os.PathLike):
        return File(Path(table).name, Path(table).read_bytes(), {})
    if isinstance(table, bytes):
        return File("data", table, {})
    if isinstance(table, Mapping):
        return File("data.json", to_json(dict(table)), {})
    if hasattr(table, "write_parquet"):
        table.write_parquet(file := io.BytesIO())
        return File("data.parquet", file.getvalue(), {})
    if hasattr(table, "to_parquet"):
        return _pandas_file(table)
    raise TypeError(f"A {type(table).__name__} is no table. Pass a path, bytes, a dict of columns or a data frame.")


def _pandas_file(frame: Any) -> File:
    frame = frame.reset_index(level=[name for name in frame.index.names if name and name not in frame.columns])
    frame = frame.rename(columns=str)
    # Parquet would hold a period as a bare count of months or days.
    frame = frame.astype({name: "string" for name, dtype in frame.dtypes.items() if str(dtype).startswith("period")})
    try:
        return File("data.parquet", frame.to_parquet(index=False), {})
    except (ImportError, TypeError, ValueError, NotImplementedError):  # No Parquet engine, or a column of mixed types.
        return File("data.csv", frame.to_csv(index=False).encode(), _PLAIN_CSV)
