"""A column in a few bins, and the conditions on it that a request's `where` can state."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalserve_service.schemas.labels import MOST_NAME_CHARACTERS, as_label_text, label_text
from evalserve_service.tables.columns import column_type
from evalserve_service.tables.slices import quantile_edges

_BINS, _MOST_VALUES, _MOST_STEPS = 12, 30, 16
_ROWS_FOR_EDGES = 50_000
_SLACK = 0.2


@dataclass(frozen=True)
class Condition:
    first: int  # of its bins
    stop: int
    where: Any  # a list of values, or a range
    words: str  # what follows the column's name

    @property
    def n_terms(self) -> int:
        return len(self.where) if isinstance(self.where, dict) else 1


@dataclass(frozen=True)
class Binned:
    """The bin 0 holds the gaps."""

    bins: NDArray[np.uint8]
    n_bins: int
    conditions: list[Condition]

    def holds(self, condition: Condition) -> NDArray[np.bool_]:
        return (self.bins >= condition.first) & (self.bins < condition.stop)


_GAP = Condition(0, 1, [None], "is missing")


def _ranges(numbers: NDArray[Any], edges: list[float], written: list[Any], is_time: bool) -> Binned:
    bins = np.ones(len(numbers), np.uint8) - np.isnan(numbers)
    for edge in edges:
        bins += numbers >= edge
    ends, conditions = [None, *written, None], [_GAP]
    from_word, to_word = ("from", "before") if is_time else ("at least", "below")
    for (low, start), (high, end) in combinations(enumerate(ends, 1), 2):
        if where := {side: at for side, at in (("from", start), ("before", end)) if at is not None}:
            words = " and ".join(f"{from_word if side == 'from' else to_word} {at}" for side, at in where.items())
            conditions.append(Condition(low, high, where, f"is {words}"))
    return Binned(bins, len(ends), conditions)


def _of_numbers(column: pl.Series) -> Binned:
    numbers = column.cast(pl.Float64).to_numpy()
    some = numbers[:: max(len(numbers) // _ROWS_FOR_EDGES, 1)]
    distinct = np.unique(some[np.isfinite(some)])
    edges = distinct[1:].tolist() if len(distinct) <= _MOST_STEPS else quantile_edges(some, _BINS, _SLACK)
    if column.dtype.is_integer():
        edges = sorted(set(np.ceil(edges).tolist()))
    return _ranges(numbers, edges, [int(edge) if edge.is_integer() else edge for edge in edges], is_time=False)


def _of_times(column: pl.Series) -> Binned:
    seconds = (column.cast(pl.Datetime("us")).dt.epoch("us") // 10**6).cast(pl.Float64).to_numpy()
    span = np.nanmax(seconds, initial=-np.inf) - np.nanmin(seconds, initial=np.inf)
    step = 86_400 if column.dtype == pl.Date or span > _BINS * 86_400 else 3600 if span > _BINS * 3600 else 1
    some = seconds[:: max(len(seconds) // _ROWS_FOR_EDGES, 1)] // step
    edges = sorted({float(np.ceil(edge)) * step for edge in quantile_edges(some, _BINS)})
    moments = [datetime(1970, 1, 1) + timedelta(seconds=edge) for edge in edges]
    return _ranges(seconds, edges, [(each.date() if step == 86_400 else each).isoformat() for each in moments], True)


def _of_texts(column: pl.Series) -> Binned:
    """The commonest values. Those that differ only in case are one, as `where` takes them only together."""
    counts = column.alias("value").drop_nulls().value_counts().sort("count", "value", descending=[True, False])
    texts = as_label_text(counts["value"])
    common = texts.head(_MOST_VALUES).str.to_lowercase()
    spellings = defaultdict(list)
    for place in texts.str.to_lowercase().is_in(common.implode()).arg_true():
        if len(texts[place]) <= MOST_NAME_CHARACTERS:
            spellings[texts[place].lower()].append(place)
    codes = {counts["value"][place]: code for code, own in enumerate(spellings.values(), 1) for place in own}
    bins = (
        column.replace_strict(codes, default=len(spellings) + 1, return_dtype=pl.UInt8)
        if codes
        else column.is_not_null()
    )
    values = [[label_text(texts[place]) for place in own] for own in spellings.values()]
    conditions = [Condition(code, code + 1, own, f"is {own[0]}") for code, own in enumerate(values, 1)]
    return Binned((bins.cast(pl.UInt8) * column.is_not_null()).to_numpy(), len(values) + 2, [_GAP, *conditions])


def binned(column: pl.Series) -> Binned:
    if column.dtype.is_numeric():
        return _of_numbers(column)
    return _of_times(column) if column_type(column.dtype) == "date" else _of_texts(column)
