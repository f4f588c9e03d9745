"""Each model's evidence from the rows of one value of a slice, and from the rows that it is set against."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import polars as pl

from evalserve_service.evidence.rows import RowEvidence
from evalserve_service.schemas.base import Label
from evalserve_service.schemas.errors import InvalidRequest, did_you_mean, listed, quoted
from evalserve_service.schemas.labels import label_text
from evalserve_service.schemas.predictions import Layout
from evalserve_service.statistics.scope import Subset
from evalserve_service.tables.slices import UNKNOWN, in_order, listed_values, matching_value

Models = Mapping[str, RowEvidence]


class Slice:
    """One slice of the rows, by its values."""

    def __init__(
        self, column: pl.Series, whole: Models, only: list[str] | None = None, with_unknown: bool = False
    ) -> None:
        """`only` names the metrics that will be asked for.

        `with_unknown` counts the rows whose value is unknown in the part of each value.
        """
        self._unknown = (UNKNOWN,) * with_unknown
        grouped = column.to_frame("value").with_row_index("row").group_by("value").agg("row")
        self._rows = {
            value: rows.cast(pl.Int64).to_numpy() for value, rows in zip(grouped["value"], grouped["row"], strict=True)
        }
        self._values = listed_values(grouped["value"])
        self._whole, self._only, self._column = whole, only, column
        self._truth = next(iter(whole.values())).predictions.all_rows[0]
        self._references: dict[Subset, Models] = {}

    @cached_property
    def sizes(self) -> dict[str, int]:
        """The number of rows of each value that has any, in order."""
        sizes = self._truth.scope.gather(
            self._column.name, lambda: [len(self._rows.get(value, ())) for value in self._values]
        )
        return {value: int(size) for value, size in zip(self._values, sizes, strict=True) if size}

    def _evidence(self, subset: Subset) -> Models:
        rows = subset.rows(self._rows, len(self._column))
        truth = self._truth.take(rows, self._truth.scope.within(subset))
        found = {name: each.take(rows, truth) for name, each in self._whole.items()}
        return found if self._only is None else {name: each.only(self._only) for name, each in found.items()}

    def part(self, value: str) -> Models:
        return self._evidence(Subset(self._column.name, (value, *self._unknown)))

    def against(self, value: str, reference: Sequence[Label] | None) -> Models:
        subset = Subset(
            self._column.name, tuple(map(str, reference or [value, *self._unknown])), is_rest=reference is None
        )
        if subset not in self._references:
            # The other rows are nearly the whole table, so only those of the latest value are kept.
            self._references = {key: each for key, each in self._references.items() if not key.is_rest}
            self._references[subset] = self._evidence(subset)
        return self._references[subset]


def lone_value(value: str) -> str:
    return f"All rows have the value {quoted(value)}, so there are no other rows to compare them with."


def values_of_slice(by: str, layout: Layout, frame: pl.DataFrame, pointer: str) -> list[str]:
    if by not in layout.slices:
        known = f"The slices are {listed(layout.slices)}." if layout.slices else "Add it to slices."
        raise InvalidRequest(f"There is no slice named {quoted(by)}.{did_you_mean(by, layout.slices)} {known}", pointer)
    return in_order(frame[layout.slices[by]])


def held_value(asked: Label, held: list[str], by: str, pointer: str) -> str:
    if (value := matching_value(asked, held)) is None:
        raise InvalidRequest(f"No row has {quoted(asked)} for {quoted(by)}. It holds {listed(held)}.", pointer)
    return value


def checked_reference(asked: list[Label] | None, held: list[str], by: str, pointer: str) -> list[str] | None:
    """As the slice spells them. A slice may hold just one value on some day, and its contrast then has a reason."""
    if len(held) == 1:
        return list(dict.fromkeys(matching_value(each, held) or label_text(each) for each in asked or ())) or None
    values = [held_value(each, held, by, f"{pointer}/reference/{i}") for i, each in enumerate(asked or ())]
    if len(set(values)) == len(held):
        detail = f"The slice {quoted(by)} holds only {listed(held)}, and reference names them all."
        raise InvalidRequest(detail, f"{pointer}/reference")
    return list(dict.fromkeys(values)) or None
