"""A table as a list of parts, read by column and by part."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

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
class Overview:
    """The rows by which a table is described: all or, of a vast one, a sample."""

    frame: pl.DataFrame
    n_rows: int  # of the whole
    rows: pl.Series | None = None
    sample: str | None = None  # how it was taken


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
            yield next(iter(self.batches(self.parts[0], columns))).clear()
        for part in self.parts:
            first, last = max(offset - start, 0), min(stop - start, part.n_rows)
            for frame in self.batches(part, columns) if first < last else ():
                if first < frame.height:
                    yield frame.slice(max(first, 0), last - max(first, 0))
                first, last = first - frame.height, last - frame.height
                if last <= 0:
                    break
            start += part.n_rows

    def batches(self, part: Part, columns: Sequence[str] | None) -> Iterable[pl.DataFrame]:
        """A part's rows, in frames that are small enough to hold."""
        return [part.read(columns)]

    def narrowed(self, where: Any) -> "Table":
        """Without parts that are known to hold no row that a request's `where` keeps."""
        return self

    def positions(self, rows: pl.Series | None) -> pl.Series | None:
        """Where these rows, or all, were before the table was narrowed. None if all rows are where they were."""
        return rows

    def overview(self) -> "Overview":
        return Overview(self.read(), self.n_rows)
