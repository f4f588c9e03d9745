"""A registered path as a table. Its files are read when their rows are asked for, and checked for changes then."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import msgspec
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from evalserve_service.runs.sources.listing import File, Listing, with_plain_types
from evalserve_service.runs.sources.roots import Root, changed, tail_checksum
from evalserve_service.runs.store.packed_tables import as_type, pack_table, unpack_table
from evalserve_service.schemas.limits import Limits
from evalserve_service.schemas.rows import Where
from evalserve_service.tables.appending import refuse_lost_digits
from evalserve_service.tables.columnar import PARQUET_OPTIONS
from evalserve_service.tables.columns import meant_columns
from evalserve_service.tables.filters import rows_where
from evalserve_service.tables.found import check_unpacked
from evalserve_service.tables.large_requests import charge
from evalserve_service.tables.table import Overview, Part, Table

_PART_ROWS = 2**20
_BATCH_CELLS = 2**21
_BUFFER_BYTES = 2**23  # for all columns; without one, a row group's columns are held whole
_OVERVIEW_CELLS, _OVERVIEW_PLACES = 10_000_000, 50


@dataclass(frozen=True)
class RowGroups:
    """Some that follow each other in one file."""

    root: Root
    file: File
    numbers: range
    types: pl.Schema
    partition: dict[str, Any]

    @cached_property
    def n_rows(self) -> int:
        return sum(self.file.row_groups[self.numbers.start : self.numbers.stop])

    @property
    def rows_before(self) -> int:
        """In its file."""
        return sum(self.file.row_groups[: self.numbers.start])

    def read(self, columns: Sequence[str] | None) -> pl.DataFrame:
        return pl.concat(self.batches(columns, self.n_rows))

    def batches(self, columns: Sequence[str] | None, most_rows: int) -> Iterator[pl.DataFrame]:
        names, path = list(self.types if columns is None else columns), self.file.path
        stored = [name for name in names if name not in self.partition]
        with self.root.naming_faults(path):
            self.root.check_unchanged(self.file.entry)
            try:
                with self.root.open(path) as opened:
                    if tail_checksum(opened) != self.file.checksum:
                        raise changed(path, "has changed")
                    buffer_size = max(_BUFFER_BYTES // (len(stored) or 1), 2**14)
                    file = pq.ParquetFile(opened, buffer_size=buffer_size, pre_buffer=False, **PARQUET_OPTIONS)
                    for batch in file.iter_batches(most_rows, list(self.numbers), stored, use_threads=False):
                        charge(batch.nbytes)
                        yield self._frame(batch, names)
            finally:
                # Also where reading failed, as a file that is being rewritten looks damaged.
                self.root.check_unchanged(self.file.entry)

    def _frame(self, batch: pa.RecordBatch, names: Sequence[str]) -> pl.DataFrame:
        found = {column.name: column for column in with_plain_types(pa.Table.from_batches([batch]))}
        for name in self.partition.keys() & names:
            found[name] = pl.repeat(self.partition[name], batch.num_rows, dtype=self.types[name], eager=True)
        for name in (name for name in names if self.types[name].is_float()):
            refuse_lost_digits(found[name], "/dataset")
        return pl.DataFrame({name: as_type(found[name], self.types[name]) for name in names})


def _runs(sizes: Sequence[int], most: int) -> Iterator[range]:
    start = held = 0
    for number, size in enumerate(sizes):
        if held and held + size > most and size:
            yield range(start, number)
            start, held = number, 0
        held += size
    yield range(start, len(sizes))


@dataclass(frozen=True)
class SourceTable(Table):
    parts: Sequence[RowGroups]
    root: Root
    listing: Listing
    limits: Limits
    batch_rows: int | None = None  # by default, by the number of columns

    @classmethod
    def listed(cls, root: Root, listing: Listing, limits: Limits, part_rows: int | None = None) -> Self:
        types, partitions = unpack_table(listing.types).schema, unpack_table(listing.partitions).to_dicts()
        parts = [
            RowGroups(root, file, numbers, types, partitions[place] if partitions else {})
            for place, file in enumerate(listing.files)
            for numbers in _runs(file.row_groups, part_rows or _PART_ROWS)
        ]
        return cls(list(types), parts, root, listing, limits, part_rows)

    def batches(self, part: Part, columns: Sequence[str] | None) -> Iterable[pl.DataFrame]:
        assert isinstance(part, RowGroups)
        return part.batches(columns, self.batch_rows or max(_BATCH_CELLS // len(columns or self.columns), 100))

    def read(self, columns: Sequence[str] | None = None, offset: int = 0, limit: int | None = None) -> pl.DataFrame:
        n_rows = self.n_rows if limit is None else min(limit, self.n_rows)
        self.limits.check("max_rows", n_rows, "rows to hold at once", "/dataset")
        check_unpacked(8 * n_rows * len(columns or self.columns), self.limits, "/dataset")
        return super().read(columns, offset, limit).rechunk()

    def narrowed(self, where: Where | None) -> "SourceTable":
        partitions = unpack_table(self.listing.partitions)
        meant = {name: meant_columns(self.columns, [name]) or () for name in where or {}}
        on_folders = {name: each for name, each in (where or {}).items() if set(meant[name]) & set(partitions.columns)}
        if not on_folders or any(len(meant[name]) > 1 for name in on_folders):
            return self
        is_kept = rows_where(partitions, on_folders)
        files = [file for file, keep in zip(self.listing.files, is_kept, strict=True) if keep]
        listing = msgspec.structs.replace(self.listing, files=files, partitions=pack_table(partitions.filter(is_kept)))
        return self.listed(self.root, listing, self.limits, self.batch_rows)

    def positions(self, rows: pl.Series | None) -> pl.Series | None:
        files = self.listing.files
        starts = np.cumsum([0, *(sum(file.row_groups) for file in files[:-1])])
        if not (shifts := np.array([file.first_row for file in files]) - starts).any():
            return rows
        own = np.arange(self.n_rows) if rows is None else rows.to_numpy()
        return pl.Series(own + shifts[np.searchsorted(starts, own, "right") - 1])

    def overview(self) -> Overview:
        most = min(max(_OVERVIEW_CELLS // len(self.columns), 1000), self.limits.max_rows)
        if self.n_rows <= most:
            return super().overview()
        ends = np.cumsum([part.n_rows for part in self.parts])
        places = np.searchsorted(ends, (np.arange(_OVERVIEW_PLACES) + 0.5) * self.n_rows / _OVERVIEW_PLACES)
        frames, rows = list[pl.DataFrame](), []
        for place, count in zip(*np.unique(places, return_counts=True), strict=True):
            part, share = self.parts[place], max(most * int(count) // _OVERVIEW_PLACES, 1)
            frames += replace(self, parts=[part], batch_rows=share).read_by_part(limit=share)
            rows.append(ends[place] - part.n_rows + np.arange(min(share, part.n_rows)))
        frame = pl.concat(frames, rechunk=True)
        sample = (
            f"{frame.height:,} rows: the first ones of {len(rows)} row groups, spread evenly over the files. "
            "Where the files are sorted, these are not typical."
        )
        return Overview(frame, self.n_rows, pl.Series(np.concatenate(rows)), sample)
