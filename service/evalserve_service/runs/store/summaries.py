"""Each model's metrics in a run, kept apart from its result so that a history need not load that."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec
import sqlalchemy as sa

from evalserve_db import runs
from evalserve_db.chunks import run_parts
from evalserve_db.database import Database
from evalserve_service.runs.queries import RunChoice
from evalserve_service.runs.store.packing import RESULT, SUMMARY
from evalserve_service.runs.store.runs import wanted_runs

Place = tuple[datetime, str]  # a run's as_of and id

_RUNS_AT_ONCE = 200
_SUMMARY = msgspec.json.Decoder(dict[str, dict[str, msgspec.Raw]])


class _Slice(msgspec.Struct):
    by: str
    value: str
    n: int
    metrics: dict[str, msgspec.Raw]


class _Model(msgspec.Struct):
    name: str
    slices: list[_Slice] = []


class _Sliced(msgspec.Struct):
    models: list[_Model] = []


@dataclass(frozen=True)
class Summary:
    place: Place
    name: str | None
    headline: dict[str, Any]
    models: dict[str, dict[str, Any]]  # the metric that was asked for, of each model that has it


class Summaries:
    """Of one project's runs."""

    def __init__(self, database: Database, project: str) -> None:
        self._database, self._project = database, project

    def in_time(
        self,
        choice: RunChoice,
        keys: Sequence[str],
        limit: int,
        place: Place | None,
        backwards: bool = False,
        of_slice: str | None = None,
    ) -> list[Summary]:
        """Oldest first, with the metric that has one of these `keys`, on all rows or on the slice NAME:VALUE."""
        if choice.status not in (None, "succeeded"):
            return []
        wanted = wanted_runs(self._project, choice.model_copy(update={"status": None}))
        with self._database.read() as connection:
            rows = runs.in_time(connection, wanted, limit, place, backwards)
        batches = (rows[start : start + _RUNS_AT_ONCE] for start in range(0, len(rows), _RUNS_AT_ONCE))
        if of_slice is None:
            found = [each for batch in batches for each in self._summaries(batch, keys)]
        else:
            found = [self._of_slice(row, keys, of_slice) for row in rows]
        return found[::-1] if backwards else found

    def metrics_of(self, run_ids: Sequence[str]) -> dict[str, list[str]]:
        """The models of these runs, each with its metrics."""
        with self._database.read() as connection:
            stored = run_parts.read_several(connection, run_ids, [SUMMARY])
        found: dict[str, dict[str, object]] = defaultdict(dict)
        for summary in stored.values():
            for model, metrics in _SUMMARY.decode(summary).items():
                found[model] |= metrics
        return {model: list(metrics) for model, metrics in found.items()}

    def _summaries(self, rows: Sequence[sa.Row[Any]], keys: Sequence[str]) -> Iterator[Summary]:
        with self._database.read() as connection:
            stored = run_parts.read_several(connection, [row.id for row in rows], [SUMMARY])
        for row in rows:
            models = _SUMMARY.decode(stored.get((row.id, SUMMARY), b"{}"))  # it may have been deleted just now
            chosen = {name: msgspec.json.decode(own[key]) for name, own in models.items() for key in keys if key in own}
            yield Summary((row.as_of, row.id), row.name, row.headline, chosen)

    def _of_slice(self, row: sa.Row[Any], keys: Sequence[str], wanted: str) -> Summary:
        """From the result, as a summary would grow with the slices. The metric comes with the slice's `n`."""
        with self._database.read() as connection:
            result = run_parts.read(connection, row.id, RESULT) or b"{}"
        chosen = {
            model.name: msgspec.json.decode(each.metrics[key]) | {"n": each.n}
            for model in msgspec.json.decode(result, type=_Sliced).models
            for each in model.slices
            for key in keys
            if f"{each.by}:{each.value}" == wanted and key in each.metrics
        }
        return Summary((row.as_of, row.id), row.name, row.headline, chosen)
