"""JSON and JSON Lines, in the shapes that pandas, Polars, MLflow and R write."""

import json
import re
from itertools import pairwise
from typing import Any

import polars as pl

from evalserve_service.schemas.datasets import ReadAs
from evalserve_service.schemas.errors import InvalidRequest, quoted
from evalserve_service.schemas.labels import EXACT_BELOW
from evalserve_service.schemas.limits import Limits
from evalserve_service.tables.cells import trimmed
from evalserve_service.tables.found import Found, check_shape

JSON_START = re.compile(r"""\s*(\{\s*["}]|\[\s*[\[{\]])""")
_NEXT = re.compile(r"\S")
_SHAPES = 'Send a list of objects, one object a line, or an object of columns: {"name": [values], ...}.'


def read_records(text: str, decimal: str, limits: Limits) -> Found:
    """A column whose values are of several kinds becomes text, to be typed as a CSV's would be."""
    decoder, documents, end = json.JSONDecoder(), [], 0
    try:
        while start := _NEXT.search(text, end):
            document, end = decoder.raw_decode(text, start.start())
            documents.append(document)
        is_lines = len(documents) != 1
        if not is_lines and _is_by_query(documents[0]):
            return _by_query(documents[0], limits)
        table = _table(
            _from_records(documents, limits) if is_lines else _columns(documents[0], limits), decimal, limits
        )
    except json.JSONDecodeError as error:
        detail = f"The JSON is malformed at line {error.lineno}, column {error.colno}: {error.msg}. {_SHAPES}"
        raise InvalidRequest(detail, "/file") from error
    except (RecursionError, ValueError) as error:
        raise InvalidRequest(f"The JSON cannot be read: {quoted(str(error))}. {_SHAPES}", "/file") from error
    return Found(table.columns, table, ReadAs(format="jsonl" if is_lines else "json"))


def _is_by_query(document: Any) -> bool:
    """Whether it is `{query: {item: number}}`. In the objects of objects that pandas writes, all have the same keys."""
    if not (isinstance(document, dict) and all(isinstance(items, dict) for items in document.values())):
        return False
    are_numbers = all({int, float}.issuperset(map(type, items.values())) for items in document.values())
    return are_numbers and any(one.keys() != other.keys() for one, other in pairwise(document.values()))


def _by_query(document: dict[str, dict[str, float]], limits: Limits) -> Found:
    columns: dict[str, list[Any]] = {"query": [query for query, items in document.items() for _ in items]}
    columns["item"] = [item for items in document.values() for item in items]
    columns["value"] = [value for items in document.values() for value in items.values()]
    return Found(list(columns), _table(list(columns.items()), ".", limits), ReadAs(format="json"), is_typed=True)


def table_of_records(records: list[Any], limits: Limits) -> pl.DataFrame:
    return _table(_from_records(records, limits), ".", limits)


def table_of_columns(data: dict[str, list[Any]], limits: Limits) -> pl.DataFrame:
    """For columns in a request. Their values keep their JSON types."""
    try:
        table = _table(list(data.items()), ".", limits)
    except InvalidRequest as error:
        raise type(error)(error.detail, "/data") from None
    except (RecursionError, ValueError) as error:
        raise InvalidRequest(f"data cannot be read: {quoted(str(error))}.", "/data") from None
    if table.is_empty():
        raise InvalidRequest("data has no rows. Send a list of values under each column's name.", "/data")
    return table.with_columns(pl.col(pl.Float64).fill_nan(None))


def _columns(document: Any, limits: Limits) -> list[tuple[str, list[Any]]]:
    match document:
        case list():
            return _from_records(document, limits)
        case {"dataframe_split": dict(table)} | {"dataframe_records": list(table)}:  # MLflow's
            return _columns(table, limits)
        case {"columns": list(names), "data": list(rows)} if all(
            isinstance(row, list) and len(row) == len(names) for row in rows
        ) and len(set(map(str, names))) == len(names):
            return [(str(name), [row[i] for row in rows]) for i, name in enumerate(names)]
        case {"schema": {"fields": list(), **schema}, "data": list(rows)}:
            unnamed = "index" if schema.get("primaryKey") == ["index"] else None
            return [(name, cells) for name, cells in _from_records(rows, limits) if name != unnamed]
        case dict() if len(wrapped := [v for v in document.values() if isinstance(v, list)]) == 1 and all(
            isinstance(row, dict) for row in wrapped[0]
        ):
            return _from_records(wrapped[0], limits)
        case dict() if all(isinstance(cells, list) for cells in document.values()):
            return list(document.items())
        case dict() if all(isinstance(cells, dict) for cells in document.values()):
            if _is_by_row(document):
                return _from_records(list(document.values()), limits)
            index = list(dict.fromkeys(key for cells in document.values() for key in cells))
            check_shape(len(index), len(document), limits)
            return [(name, [cells.get(key) for key in index]) for name, cells in document.items()]
        case dict() if not any(isinstance(value, list) for value in document.values()):
            return _from_records([document], limits)
    raise InvalidRequest(f"The JSON is not a table. {_SHAPES}", "/file")


def _is_by_row(document: dict[str, dict[str, Any]]) -> bool:
    """Whether an object of objects is pandas' orient="index", and not its default, by column."""
    first = next(iter(document.values()), {})
    outer, inner = (all(map(str.isdecimal, keys)) for keys in (document, first))
    if outer != inner:
        return outer
    kinds = [{isinstance(value, str) for value in each.values() if value is not None} for each in document.values()]
    is_mixed = bool(kinds) and min(map(len, kinds)) > 1  # as a row is, and a column is not
    return is_mixed or len(document) > 2 * len(first)


def _from_records(records: list[Any], limits: Limits) -> list[tuple[str, list[Any]]]:
    for position, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise InvalidRequest(f"Record {position} is {quoted(record)}, not an object. {_SHAPES}", "/file")
    names = list(dict.fromkeys(name for record in records for name in record))
    check_shape(len(records), len(names), limits)
    return [(name, [record.get(name) for record in records]) for name in names]


def _table(columns: list[tuple[str, list[Any]]], decimal: str, limits: Limits) -> pl.DataFrame:
    """An object inside a record gives columns such as `scores.cat`."""
    flat: dict[str, pl.Series] = {}
    height = len(columns[0][1]) if columns else 0
    pending = columns[::-1]
    while pending:
        check_shape(height, len(flat) + len(pending), limits)
        name, values = pending.pop()
        if len(values) != height:
            raise InvalidRequest(
                f"Column {quoted(name)} has {len(values):,} values, but {quoted(columns[0][0])} has {height:,}.",
                "/file",
            )
        kinds = set(map(type, values)) - {type(None)}
        if kinds == {dict}:
            inner = _from_records([value or {} for value in values], limits)
            pending += [(f"{name}.{key}", cells) for key, cells in reversed(inner)]
        elif name in flat:
            raise InvalidRequest(f"Two columns are named {quoted(name)}. Rename one.", "/file")
        else:
            flat[name] = trimmed(_column(values, kinds, decimal))
    return pl.DataFrame(flat)


def _column(values: list[Any], kinds: set[type], decimal: str) -> pl.Series:
    if kinds == {bool}:
        return pl.Series(values, dtype=pl.Boolean)
    if kinds == {float}:
        return pl.Series(values, dtype=pl.Float64)
    if kinds == {list}:
        cells = [None if value is None else [_text(item) for item in value] for value in values]
        return pl.Series(cells, dtype=pl.List(pl.String))
    if kinds and kinds <= {int, float} and all(value is None or abs(value) < EXACT_BELOW for value in values):
        return pl.Series(values, dtype=pl.Float64 if float in kinds else pl.Int64, strict=False)
    texts = [_text(value) for value in values]
    if decimal == ",":
        texts = [
            text and text.replace(".", ",") if type(v) is float else text for v, text in zip(values, texts, strict=True)
        ]
    return pl.Series(texts, dtype=pl.String)


def _text(value: Any) -> str | None:
    if value is None or value != value:
        return None
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if text.isascii() else text.encode().decode()  # Raises on half a surrogate pair.
