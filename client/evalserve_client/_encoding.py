"""Arrays as JSON and frames as files, without importing NumPy, pandas or Polars.

The client and the library share this file.
"""

import io
import json
import os
import struct
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

from ._reading import RunReading
from ._text import Json

_PLAIN_CSV = {"separator": ",", "decimal": ".", "encoding": "utf-8", "skip_rows": 0, "skip_footer": 0}
_SETTLE_CLASSES = ("classes", "positive_label", "scores", "class_scores")


class File(NamedTuple):
    name: str
    content: bytes
    read_options: Json


class RowsInTwoOrders(ValueError):
    """Arrays pair by position, while pandas pairs them by their indexes."""


def check_one_order(arrays: Mapping[str, Any]) -> None:
    """A later index that only counts the rows says nothing, as `pd.Series(model.predict(rows))` has one."""
    orders: list[tuple[str, Any]] = []
    for name, index in _indexes(arrays):
        if orders and (_only_counts(index) or any(index.equals(other) for _, other in orders)):
            continue
        for first, other in (order for order in orders if len(order[1]) == len(index)):
            ours, theirs = list(map(repr, index)), list(map(repr, other))  # pd.NA cannot be compared
            if ours != theirs and Counter(ours) == Counter(theirs):
                raise RowsInTwoOrders(
                    f"{first} and {name} have the same pandas index in different orders. If their rows are in the same "
                    "order, call reset_index(drop=True) on each. If the index names the rows, call sort_index()."
                )
        orders.append((name, index))


def _only_counts(index: Any) -> bool:
    return type(index).__name__ == "RangeIndex" and (index.start, index.step) == (0, 1)


def _indexes(arrays: Mapping[Any, Any], within: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in arrays.items():
        name = f"{within}[{key!r}]" if within else str(key)
        if hasattr(value, "iloc"):
            yield name, value.index
        elif isinstance(value, Mapping) and name != "join":
            yield from _indexes(value, name)
        elif name == "models" and isinstance(value, list | tuple):
            yield from _indexes(dict(enumerate(value)), name)


def to_json(request: Json) -> bytes:
    """A NaN in an array is sent as null, a missing value. The service refuses, and names, any other."""
    try:
        return json.dumps(request, default=_plain, allow_nan=False, separators=(",", ":")).encode()
    except ValueError:
        return json.dumps(_with_nulls(request), separators=(",", ":")).encode()


def _plain(value: Any) -> Any:
    if isinstance(value, RunReading):
        return value.id
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()  # as a file's durations are read
    if isinstance(value, Decimal) or type(value).__name__ in ("Interval", "Period"):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "column_names"):  # of Arrow
        return {name: value[name] for name in value.column_names}
    if hasattr(value, "columns"):
        if 1 < len(names := set(value.columns)) < len(value.columns):
            raise TypeError("Two columns of a frame have the same name. Give each column its own.")
        is_named = len(names) > 1 and not _only_counts(value.columns)
        # The service pairs named columns with the classes.
        return {str(name): value[name] for name in value.columns} if is_named else _plain(value.to_numpy())
    if (kind := getattr(getattr(value, "dtype", None), "kind", None)) in ("M", "m") and not hasattr(value, "index"):
        return value.astype(f"{kind}8[us]").tolist()  # In nanoseconds, NumPy gives integers.
    for method in ("to_list", "tolist", "to_pylist"):
        if hasattr(value, method):
            is_single = str(getattr(value, "dtype", getattr(value, "type", ""))).lower() in ("float32", "float")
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


def with_models(request: Json) -> list[Mapping[str, Any]]:
    """The request and its models, which have some fields in common."""
    models = request["models"] if isinstance(request.get("models"), list | tuple) else ()
    return [request, *(each for each in models if isinstance(each, Mapping))]


def _with_ordered_classes(request: Json) -> Json:
    """An ordered category of words gives the order of the classes, unless that would also place columns of scores."""
    dtype = getattr(request.get("labels"), "dtype", None)
    is_ordered = getattr(dtype, "ordered", False) or type(dtype).__name__ == "Enum"
    order = list(getattr(dtype, "categories", ())) if is_ordered else []
    is_open = all(each.get(name) is None for each in with_models(request) for name in _SETTLE_CLASSES)
    if is_open and len(order) > 2 and all(isinstance(label, str) for label in order):
        return request | {"classes": order}
    return request


def evaluation_fields(labels: Any, scores: Any, fields: Json) -> Json:
    """`models` may map each name to its scores, or to a model's fields."""
    check_one_order({"labels": labels, "scores": scores, **fields})
    if isinstance(models := fields.get("models"), Mapping):
        own = (each if isinstance(each, Mapping) else {"scores": each} for each in models.values())
        fields = fields | {"models": [{"name": name, **each} for name, each in zip(models, own, strict=True)]}
    return _with_ordered_classes({"labels": labels, "scores": scores, **with_lists(fields)})


def with_lists(fields: Json) -> Json:
    """One metric or curve may stand for a list of one. Without any, a retry after an upgrade is the same request."""
    chosen = {key: names for key in ("metrics", "curves") if (names := fields.get(key)) is not None}
    others = {key: value for key, value in fields.items() if key not in ("metrics", "curves")}
    return others | {
        key: [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)
        for key, names in chosen.items()
    }


def model_spec(model: Any) -> Json:
    return dict(model) if isinstance(model, Mapping) else {"type": model}


def model_specs(models: Any) -> list[Json]:
    """From one model, several, or a mapping of names to models."""
    if isinstance(models, Mapping) and "type" not in models:
        return [{"name": name, **model_spec(model)} for name, model in models.items()]
    is_one = isinstance(models, str | Mapping) or hasattr(models, "fit") or not isinstance(models, Iterable)
    return [model_spec(model) for model in ([models] if is_one else models)]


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
        check_one_order(table)
        return File("data.json", to_json(dict(table)), {})
    if hasattr(table, "write_parquet"):
        table.write_parquet(file := io.BytesIO())
        return File("data.parquet", file.getvalue(), {})
    if hasattr(table, "to_parquet"):
        return _pandas_file(with_named_columns(table))
    if hasattr(table, "__arrow_c_stream__") and not (hasattr(table, "dtype") or hasattr(table, "chunks")):
        import pyarrow.parquet

        pyarrow.parquet.write_table(pyarrow.table(table), file := io.BytesIO())
        return File("data.parquet", file.getvalue(), {})
    raise TypeError(f"A {type(table).__name__} is not a table. Pass a path, bytes, a dict of columns or a data frame.")


def with_named_columns(frame: Any) -> Any:
    """Turn a pandas frame's named index into an ordinary column."""
    frame = frame.reset_index(level=[name for name in frame.index.names if name and name not in frame.columns])
    return frame.rename(columns=str)


def _pandas_file(frame: Any) -> File:
    # Parquet would hold a period as a bare count of months or days.
    frame = frame.astype({name: "string" for name, dtype in frame.dtypes.items() if str(dtype).startswith("period")})
    try:
        return File("data.parquet", frame.to_parquet(index=False), {})
    except (ImportError, TypeError, ValueError, NotImplementedError):  # No Parquet engine, or a column of mixed types.
        return File("data.csv", frame.to_csv(index=False).encode(), _PLAIN_CSV)


def reference_fields(reference: Any) -> Json:
    """A table alone stands for `{"data": table}`."""
    has_fields = isinstance(reference, Mapping) and reference.keys() <= {"data", "dataset", "where"}
    return dict(reference) if has_fields else {"data": reference}


def with_categorical(fields: Json, table: Any) -> Json:
    """A file would hold a pandas category of numbers as plain numbers, so the request names those columns."""
    types = table.dtypes.items() if hasattr(table, "to_parquet") else ()
    codes = [str(name) for name, dtype in types if _is_codes(dtype)]
    named = () if fields.get("categorical") is None else fields["categorical"]
    return fields | {"categorical": [*named, *codes]} if codes else fields


def _is_codes(dtype: Any) -> bool:
    return getattr(dtype, "ordered", None) is False and dtype.categories.dtype.kind in "iuf"
