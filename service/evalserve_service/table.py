"""A table as a list of parts, read by column and by part."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import polars as pl


class Part(Protocol):
    """Some of a table's rows, wherever they lie."""

    @property
    def n_rows(self) -> int: ...

    def read(self, columns: Sequence[str] | None) -> pl.DataFrame:
        """These columns, which are in the table's order, or all."""


@dataclass(frozen=True)
class _InMemory:
    frame: pl.DataFrame

    @property
    def n_rows(self) -> int:
        return self.frame.height

    def read(self, columns: Sequence[str] | None) -> pl.DataFrame:
        # `select` would take a name such as ^a$ for a pattern.
        return self.frame if columns is None else pl.DataFrame([self.frame.get_column(name) for name in columns])


@dataclass(frozen=True)
class Table:
    """There is at least one part, and all have the same columns."""

    columns: Sequence[str]
    parts: Sequence[Part]

    @classmethod
    def of(cls, frame: pl.DataFrame) -> Self:
        return cls(frame.columns, [_InMemory(frame)])

    @property
    def n_rows(self) -> int:
        return sum(part.n_rows for part in self.parts)

    def read(self, columns: Sequence[str] | None = None, offset: int = 0, limit: int | None = None) -> pl.DataFrame:
        first, *others = self.read_by_part(columns, offset, limit)
        return pl.concat([first, *others]) if others else first

    def read_by_part(
        self, columns: Sequence[str] | None = None, offset: int = 0, limit: int | None = None
    ) -> Iterator[pl.DataFrame]:
        """At least one frame, in the table's order of columns. A part that holds none of the rows is not read."""
        if columns is not None:
            columns = list(filter(set(columns).__contains__, self.columns))
        start, stop = 0, min(self.n_rows, offset + (self.n_rows if limit is None else limit))
        if offset >= stop:
            yield self.parts[0].read(columns).clear()
        for part in self.parts:
            first, last = max(offset - start, 0), min(stop - start, part.n_rows)
            if first < last:
                yield part.read(columns).slice(first, last - first)
            start += part.n_rows
