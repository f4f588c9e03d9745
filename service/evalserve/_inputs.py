"""A call's arguments as a request, and the tables and results that it names."""

import os
import re
import sys
from collections.abc import Mapping
from functools import cache, cached_property
from typing import Any

import numpy as np
import polars as pl
from pydantic_core import from_json

from evalserve._encoding import to_file, to_json, with_models
from evalserve._errors import InvalidInput
from evalserve._result import Result
from evalserve._text import Json
from evalserve_service.evaluation.used_thresholds import thresholds_of
from evalserve_service.evaluation.work import StoredRun, UsedThreshold
from evalserve_service.schemas.datasets import ReadOptions
from evalserve_service.schemas.errors import InvalidRequest, listed
from evalserve_service.schemas.labels import EXACT_BELOW
from evalserve_service.schemas.limits import Limits
from evalserve_service.schemas.parsing import Model, checked
from evalserve_service.schemas.rows import Join
from evalserve_service.tables.builtin import BUILT_IN, load_builtin
from evalserve_service.tables.table import Table

_OF_ROWS, _LONG_ARRAY = ("labels", "scores", "class_scores", "predictions", "weights", "groups"), 10_000
_FOR_A_SERVER = ("wait", "idempotency_key", "timeout_seconds")


@cache
def limits() -> Limits:
    """The caller's own memory bounds the data. The limits that catch mistakes are set as a server's are."""
    given = {name: os.environ.get(f"EVALSERVE_{name.upper()}") for name in Limits.model_fields}
    wide = dict.fromkeys(("max_body_mb", "max_rows"), sys.maxsize)
    return Limits.model_validate(wide | {name: value for name, value in given.items() if value})


def _as_sent(name: str | None, value: Any) -> Any:
    """What the service would read if the client had sent this field. An array of numbers skips the text."""
    if isinstance(value, dict):
        return {str(key): _as_sent(None, item) for key, item in value.items()}
    if isinstance(value, list) and value and isinstance(value[0], dict):
        are_models = name == "models" and all(isinstance(each, dict) for each in value)
        return [
            {str(key): _as_sent(key, item) for key, item in each.items()} if are_models else _as_sent(None, each)
            for each in value
        ]
    kind = str(getattr(value, "dtype", getattr(value, "type", ""))).lower()
    is_plain = re.fullmatch(r"float64|double|int\d+", kind) and type(value).__name__ != "MaskedArray"
    if is_plain and np.ndim(value) == 1 + (name == "class_scores"):
        numbers = np.array(value)  # a copy, as the result keeps it
        is_of_rows = numbers.size > (0 if name in _OF_ROWS else _LONG_ARRAY)
        if is_of_rows and numbers.dtype.kind in "if" and -EXACT_BELOW < numbers.min() <= numbers.max() < EXACT_BELOW:
            return pl.Series(numbers, dtype=pl.Int64 if numbers.ndim == 1 and numbers.dtype.kind == "i" else None)
    return from_json(to_json({"": value}))[""]


class Given:
    """The storage of one call: what its arguments hold, where a request over HTTP would name an id."""

    def __init__(self, data: Any, dataset: str | None, read_options: Json | None) -> None:
        if data is not None and dataset is not None:
            raise InvalidInput("Pass data or dataset, not both.", "dataset")
        if dataset is not None and not (isinstance(dataset, str) and dataset in BUILT_IN):
            raise InvalidInput(f"dataset must be one of {listed(BUILT_IN)}. Pass your own table as data.", "dataset")
        if read_options and (data is None or isinstance(data, Mapping)):
            raise InvalidInput("read_options apply to a file or a frame that is passed as data.", "read_options")
        self._data, self._built_in, self._read_options = data, dataset, read_options or {}
        self._others: dict[str, pl.DataFrame] = {}
        self._results: dict[str, Result] = {}

    @cached_property
    def table(self) -> pl.DataFrame:
        return load_builtin(self._built_in) if self._built_in else _read(self._data, self._read_options, "/data")

    def add(self, name: str, table: Any, read_options: Json | None, pointer: str) -> str:
        self._others[name] = _read(table, read_options or {}, pointer)
        return name

    def request(self, model: type[Model], fields: Json) -> Model:
        for name in fields.keys() & _FOR_A_SERVER:
            raise InvalidRequest(f"{name} applies only to a server. Leave it out.", f"/{name}")
        if isinstance(join := fields.get("join"), Mapping) and join.get("dataset") is not None:
            fields = fields | {
                "join": {**join, "dataset": self.add("the joined table", join["dataset"], None, "/join")}
            }
        cuts = (each.get("threshold") for each in with_models(fields))
        runs = fields.get("runs") if isinstance(fields.get("runs"), list | tuple) else ()
        named = [*(runs or ()), *(each.get("run") for each in cuts if isinstance(each, Mapping))]
        self._results = {each.id: each for each in named if isinstance(each, Result)}
        sent = {name: _sent_as(name, value) for name, value in fields.items()}
        return checked(lambda: model.model_validate(sent), model)

    def dataset(self, dataset_id: str, pointer: str) -> Table:
        if dataset_id in BUILT_IN:
            return Table.of(load_builtin(dataset_id))
        if dataset_id not in ("data", *self._others):
            raise InvalidRequest(f"A dataset must be one of {listed(BUILT_IN)}. Pass your own table as data.", pointer)
        return Table.of(self.table if dataset_id == "data" else self._others[dataset_id])

    def joined(self, join: Join) -> Table:
        return self.dataset(join.dataset, "/join/dataset")

    def _result(self, run_id: str, pointer: str) -> Result:
        if run_id not in self._results:
            raise InvalidRequest("This must be a Result that one of the library's functions has returned.", pointer)
        return self._results[run_id]

    def run(self, run_id: str, pointer: str) -> StoredRun:
        run, rows = (result := self._result(run_id, pointer))._run, result._rows(pointer)
        return StoredRun(run.id, run.name, rows, run.request, run.as_of, run.provenance)

    def thresholds(self, run_id: str, pointer: str) -> dict[str, UsedThreshold]:
        return thresholds_of(to_json(dict(self._result(run_id, pointer))))


def _sent_as(name: str, value: Any) -> Any:
    try:
        return _as_sent(name, value)
    except TypeError as error:
        raise InvalidRequest(str(error).replace("be sent", "be read"), f"/{name}") from None


def _read(table: Any, read_options: Json, pointer: str) -> pl.DataFrame:
    """As the service reads what the client uploads."""
    from evalserve_service.tables.reading import read_table

    try:
        file = to_file(table)
    except TypeError as error:
        raise InvalidRequest(str(error), pointer) from None
    options = checked(lambda: ReadOptions.model_validate(file.read_options | read_options))
    return read_table(file.content, file.name, options, limits())[0]
