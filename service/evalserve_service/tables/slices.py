"""A slice's value for each row. A column that is an Enum has the values in their order."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalserve_service.schemas.errors import InvalidRequest, quoted
from evalserve_service.schemas.labels import as_label_text, label_text, refuse_long_names, sorted_labels, two_spellings
from evalserve_service.schemas.limits import Limits
from evalserve_service.schemas.rows import Period, Slicing
from evalserve_service.tables.columns import as_numbers, as_order, column_type, find_column
from evalserve_service.tables.dates import as_moment

MISSING = "(missing)"
UNKNOWN = ""  # a gap in a row without output, which may belong to any value
_PERIODS = {"hour": "1h", "day": "1d", "week": "1w", "month": "1mo"}


def slice_columns(slicing: str | Slicing) -> list[str]:
    return [slicing] if isinstance(slicing, str) else slicing.names


def slice_values(
    table: pl.DataFrame, slicing: str | Slicing, rows: pl.Series | None, pointer: str, limits: Limits, is_exact: bool
) -> pl.Series:
    """Of these `rows` of the table, or of all."""

    def column(name: str, at: str) -> pl.Series:
        values = find_column(table, name, at)
        return values if rows is None else values.gather(rows)

    if isinstance(slicing, str):
        return as_slice(column(slicing, pointer), pointer, limits, is_exact)
    if slicing.columns:
        columns = (column(name, f"{pointer}/columns/{i}") for i, name in enumerate(slicing.columns))
        return _crossed([as_slice(each, pointer, limits, is_exact) for each in columns], pointer, limits)
    values = column(slicing.names[0], at := f"{pointer}/column")
    if slicing.quantiles:
        edges = quantile_edges((numbers := as_numbers(values, at, rows)).drop_nulls().to_numpy(), slicing.quantiles)
        return _binned(numbers, edges) if edges else as_slice(numbers, pointer, limits, is_exact)
    if slicing.edges:
        return _binned(as_numbers(values, at, rows), slicing.edges)
    return as_slice(_periods(values, slicing.every, at) if slicing.every else values, pointer, limits, is_exact)


def as_slice(values: pl.Series, pointer: str, limits: Limits, is_exact: bool) -> pl.Series:
    """As an Enum, whose codes are far quicker to group, hash and store than texts. A gap is a value too.

    Unless the slice `is_exact`, two spellings of what may be one value are refused.
    """
    limits.check("max_slice_values", len(distinct := values.unique()), "slice values", pointer)
    texts = as_label_text(distinct).replace("", None).fill_null(MISSING)
    refuse_long_names(texts, "slice value", pointer)
    if not is_exact and (doubt := two_spellings(texts)):
        fix = "Spell them the same way or, if they are two different values, name the slice in exact_slices."
        raise InvalidRequest(f"The slice's values {doubt} {fix}", pointer)
    kind = pl.Enum([*sorted_labels(set(texts) - {MISSING}), *[MISSING] * (MISSING in texts)])
    return values.replace_strict(distinct, texts.cast(kind), return_dtype=kind)


def in_order(values: pl.Series) -> list[str]:
    """The values that a slice's column holds."""
    held = values.unique()
    return held.sort().to_list() if values.dtype == pl.Enum else sorted_labels(held)


def listed_values(values: pl.Series) -> list[str]:
    """Those that it holds, and those that an Enum's other parts may hold."""
    return values.dtype.categories.to_list() if isinstance(values.dtype, pl.Enum) else in_order(values)


def matching_value(asked: object, held: Sequence[str]) -> str | None:
    """The one of a slice's values that a request means. A time may be written in any ISO form."""
    if (text := label_text(asked)) in held:
        return text
    moment = as_moment(text)
    return next((each for each in held if as_moment(each) == moment), None) if moment else None


def shortest_between(low: float, high: float) -> float:
    """The number with the fewest digits above `low` and at most `high`."""
    if low < 0 <= high:
        return 0.0
    candidates = (float(f"{each:.{digits}g}") for digits in range(1, 18) for each in (low / 2 + high / 2, high))
    return next(each for each in candidates if low < each <= high)


def quantile_edges(numbers: NDArray[Any], count: int, slack: float = 0) -> list[float]:
    """Edges of up to `count` bins of equal size. One may move by `slack` of a bin, so as to have fewer digits."""
    ordered = np.sort(numbers[np.isfinite(numbers)]).astype(float)
    starts, edges = np.flatnonzero(np.diff(ordered)) + 1, set()  # of the distinct values
    room = int(slack * len(ordered) / count)
    for target in np.arange(1, count) * len(ordered) / count if len(starts) else ():
        near = starts[max(starts.searchsorted(target) - 1, 0) :][:2]
        start = near[np.abs(near - target).argmin()]
        edges.add(shortest_between(ordered[max(start - 1 - room, 0)], ordered[min(start + room, len(ordered) - 1)]))
    return sorted(edges)


def _binned(numbers: pl.Series, edges: Sequence[float]) -> pl.Series:
    texts = list(map(label_text, edges))
    names = [f"< {texts[0]}", *(f"{low} to < {high}" for low, high in pairwise(texts)), f">= {texts[-1]}", MISSING]
    places = pl.Series(edges, dtype=pl.Float64).search_sorted(numbers.fill_null(0), side="right")
    return pl.Series(names, dtype=pl.Enum(names)).gather(places.set(numbers.is_null(), len(names) - 1))


def _periods(column: pl.Series, period: Period, pointer: str) -> pl.Series:
    times = as_order(column, pointer, f"dates to slice by {period}")
    if column_type(times.dtype) != "date" and times.count():
        raise InvalidRequest(f"Column {quoted(column.name)} holds no dates. To slice numbers, give edges.", pointer)
    starts = times.cast(pl.Datetime("us")).dt.truncate(_PERIODS[period])
    distinct = starts.drop_nulls().unique()
    texts = distinct.dt.strftime("%Y-%m-%dT%H:%M" if period == "hour" else "%Y-%m-%d")
    return starts.replace_strict(distinct, texts, default=None, return_dtype=pl.String)


def _crossed(columns: Sequence[pl.Series], pointer: str, limits: Limits) -> pl.Series:
    parts = [column.alias(str(number)) for number, column in enumerate(columns)]
    combinations = (table := pl.DataFrame(parts)).unique().sort(pl.all())
    limits.check("max_slice_values", combinations.height, "slice values", pointer)
    names = pl.Series([", ".join(values) for values in combinations.rows()], dtype=pl.String)
    if (twice := names.filter(names.is_duplicated())).len():
        raise InvalidRequest(
            f"Two combinations would both be named {quoted(twice[0])}. Remove the commas from the columns' values.",
            pointer,
        )
    named = combinations.with_columns(name=names.cast(pl.Enum(names)))
    return table.join(named, on=table.columns, how="left", maintain_order="left")["name"].alias("")
