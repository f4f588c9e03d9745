"""The columns that a form offers. Each is read when a guess first needs it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import polars as pl

from evalserve_service.schemas.datasets import ColumnType, Dataset
from evalserve_service.schemas.labels import as_label_text, sorted_labels
from evalserve_service.tables.columns import as_plain_text
from evalserve_service.tables.filters import rows_where
from evalserve_service.tables.layout import unique_names
from evalserve_service.tables.table import Table

_MOST_LABELS = 1000


@dataclass(frozen=True)
class _Held:
    dataset: str
    type: ColumnType
    n_missing: int
    read: Callable[[], pl.Series]


@dataclass(frozen=True)
class Columns:
    dataset: Dataset
    _held: Mapping[str, _Held]
    _kept: tuple[str, pl.Series] | None = None  # a dataset, and which of its rows count
    keys: Sequence[str] = ()  # of a join

    @classmethod
    def of(cls, dataset: Dataset, table: Table) -> Self:
        """A source may be vast, so its sample stands for it."""
        rows = cache(lambda: Table.of(table.overview().frame) if dataset.source else table)

        def reader(name: str) -> Callable[[], pl.Series]:
            return cache(lambda: as_plain_text(rows().read([name]).to_series()))

        return cls(dataset, {c.name: _Held(dataset.id, c.type, c.n_missing, reader(c.name)) for c in dataset.columns})

    def joined(self, other: "Columns", keys: Sequence[str]) -> Self:
        """Under the names that a join gives them."""
        pairs = [*self._held.items(), *((name, held) for name, held in other._held.items() if name not in keys)]
        names = unique_names([name for name, _ in pairs])
        return replace(self, _held=dict(zip(names, (held for _, held in pairs), strict=True)), keys=keys)

    def where(self, name: str, wanted: Any) -> Self:
        """Raises `InvalidRequest`."""
        kept = rows_where(self.values(name).to_frame(), {name: wanted})
        return replace(self, _kept=(self._held[name].dataset, kept))

    def names(self, *types: ColumnType) -> list[str]:
        """By default all but those of lists and records."""
        return [name for name, held in self._held.items() if (held.type in types if types else held.type != "other")]

    def type(self, name: str) -> ColumnType:
        return self._held[name].type

    def is_joined(self, name: str) -> bool:
        return self._held[name].dataset != self.dataset.id

    def n_missing(self, name: str) -> int:
        return self._held[name].n_missing

    def values(self, name: str) -> pl.Series:
        values = (held := self._held[name]).read().alias(name)
        return values.filter(self._kept[1]) if self._kept and self._kept[0] == held.dataset else values

    def counts(self, name: str) -> dict[str, int]:
        """The rows of each value, as the service spells it. Empty if there are too many values to list."""
        values = self.values(name).drop_nulls()
        if self.type(name) in ("date", "other") or values.n_unique() > _MOST_LABELS:
            return {}
        distinct, sizes = values.alias("value").value_counts()
        found = dict(zip(as_label_text(distinct), sizes, strict=True))
        return {label: found[label] for label in sorted_labels(found)}
