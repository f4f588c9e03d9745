"""The caller's rows, in pieces that one step each reads a batch at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import polars as pl

from evalserve_service.runs.parts.passes import Copy
from evalserve_service.runs.parts.scratch import Scratch
from evalserve_service.runs.sources.table import RowGroups
from evalserve_service.runs.store.packed_tables import TableIndex, by_part_name, stored_table
from evalserve_service.schemas.errors import InvalidRequest, quoted
from evalserve_service.tables.table import Table


def copied_table(scratch: Scratch) -> Table:
    """A stored dataset, once the worker has carried out a `Copy`."""
    index = TableIndex.model_validate_json(scratch.read(Copy.INDEX))
    return stored_table(
        index.columns, by_part_name(Copy.ROWS, index.parts), lambda names: list(map(scratch.read, names))
    )


@dataclass(frozen=True)
class Batch:
    frame: pl.DataFrame
    origin: str

    @contextmanager
    def naming_origin(self) -> Iterator[pl.DataFrame]:
        """A refusal counts the rows that it has seen, which are these."""
        try:
            yield self.frame
        except InvalidRequest as error:
            raise InvalidRequest(f"{error.detail} {self.origin}", error.pointer, error.code) from None


def pieces_of(table: Table, most_rows: int) -> list[list[int]]:
    """The places of the parts that each step reads. A large part is one step, as it can only be read from its start."""
    pieces, room = list[list[int]](), 0
    for place, part in enumerate(table.parts):
        if part.n_rows > room:
            pieces.append([])
            room = most_rows
        pieces[-1].append(place)
        room -= part.n_rows
    return pieces


def batches_of(table: Table, piece: Sequence[int], columns: Sequence[str], most_rows: int) -> Iterator[Batch]:
    start = sum(part.n_rows for part in table.parts[: piece[0]])
    for part in (table.parts[place] for place in piece):
        whose, start = (
            (quoted(part.file.path, 200), part.rows_before) if isinstance(part, RowGroups) else ("the dataset", start)
        )
        for frame in (each for whole in table.batches(part, columns) for each in whole.iter_slices(most_rows)):
            yield Batch(
                frame,
                f"That is in rows {start + 1:,} to {start + frame.height:,} of {whose}, and the position is "
                "counted within those rows.",
            )
            start += frame.height
