"""A first look at a dataset, before anything is fitted."""

import math

import numpy as np
import polars as pl

from evalserve_service.profiling.results import ColumnProfile, Distribution, Profile, TargetProfile, ValueCount
from evalserve_service.profiling.separation import separation
from evalserve_service.profiling.structure import projection, standardised, strongest_correlations
from evalserve_service.schemas.datasets import ColumnInfo
from evalserve_service.schemas.errors import InvalidRequest, quoted
from evalserve_service.schemas.labels import MOST_WHOLE_NUMBER_CLASSES, as_label_text
from evalserve_service.statistics.arrays import Floats
from evalserve_service.tables.columns import as_numbers, as_plain_text, find_column, refuse_stray_words
from evalserve_service.tables.describe import describe_columns
from evalserve_service.tables.table import Overview
from evalserve_service.tasks.catalogue import task_for_classes
from evalserve_service.tasks.inputs import Column
from evalserve_service.tasks.regression.task import TASK as REGRESSION

SAMPLE_ROWS = 5_000
_TOP_VALUES = 10
_BINS = 20
_QUARTILES = (0.25, 0.5, 0.75)
_MOST_CLASSES = 1_000


def _weights(table: pl.DataFrame, name: str | None) -> Floats | None:
    """A row without a weight counts for nothing."""
    if name is None:
        return None
    weights = Column(as_numbers(find_column(table, name, "/weights"), "/weights").fill_null(0), "/weights").numbers()
    if not weights.sum() > 0:
        raise InvalidRequest(f"The weights in {quoted(name)} do not sum above 0.", "/weights")
    return weights


def profile(table: pl.DataFrame, target: str | None = None, weights: str | None = None) -> Profile:
    labels, given = None if target is None else find_column(table, target, "/target"), _weights(table, weights)
    roles = [find_column(table, name, "").name for name in (target, weights) if name is not None]
    features = table.select(as_plain_text(column) for column in table if column.name not in roles)
    relative = np.ones(table.height) if given is None else given / np.abs(given).mean()
    rows = np.sort(np.random.default_rng(0).choice(table.height, min(table.height, SAMPLE_ROWS), replace=False))
    names, values = standardised([column.gather(rows) for column in features if column.dtype.is_numeric()])
    return Profile(
        n_rows=table.height,
        n_sampled=len(rows),
        columns=column_profiles(table, given),
        correlations=strongest_correlations(names, values, relative[rows]),
        pca=projection(names, values, rows, None if labels is None else as_label_text(labels.gather(rows))),
        target=None if labels is None else _target_profile(features, labels, given, relative),
    )


def profile_of(overview: Overview, target: str | None = None, weights: str | None = None) -> Profile:
    """Of a table for which a sample may stand."""
    found = profile(overview.frame, target, weights)
    found.n_rows, found.sample = overview.n_rows, overview.sample
    if found.pca and overview.rows is not None:
        found.pca.row = overview.rows.gather(found.pca.row).to_list()
    return found


def column_profiles(table: pl.DataFrame, weights: Floats | None = None) -> list[ColumnProfile]:
    return [_column_profile(*each, weights) for each in zip(table, describe_columns(table), strict=True)]


def _column_profile(column: pl.Series, info: ColumnInfo, weights: Floats | None) -> ColumnProfile:
    described = ColumnProfile(**dict(info))
    if info.type == "other":
        return described
    cells, weights = column.drop_nulls(), None if weights is None else weights[column.is_not_null()]
    described.n_distinct = cells.n_unique()
    if info.type == "number":
        described.distribution = _distribution(cells.cast(pl.Float64).to_numpy(), weights)
    elif info.type == "date":
        described.earliest, described.latest = (
            cells.sort().cast(pl.String).gather([0, -1]) if len(cells) else (None, None)
        )
    else:
        described.top_values = _most_frequent(cells.cast(pl.String), _TOP_VALUES, weights)
    return described


def _summary(rising: Floats, weights: Floats | None) -> tuple[float, float, Floats]:
    """The mean, the standard deviation and the quartiles."""
    if weights is None:
        std = float(rising.std(ddof=1)) if len(rising) > 1 else np.nan
        return rising.mean(), std, np.quantile(rising, _QUARTILES)
    shares = weights / weights.sum()
    mean, below = float(shares @ rising), np.maximum.accumulate(shares.cumsum())
    with np.errstate(all="ignore"):
        std = float(np.sqrt(shares @ np.square(rising - mean) / (1 - shares @ shares)))
    return mean, std, rising.take(np.searchsorted(below, _QUARTILES), mode="clip")


def _distribution(numbers: Floats, weights: Floats | None) -> Distribution | None:
    is_finite = np.isfinite(numbers)
    weights = None if weights is None else weights[is_finite][np.argsort(numbers[is_finite])]
    numbers = np.sort(numbers[is_finite])
    if not len(numbers) or (weights is not None and not weights.sum() > 0):
        return None
    # In units of a power of two, which changes no digit and keeps sums and squares in range.
    unit = 2.0 ** (int(np.frexp(max(-numbers[0], numbers[-1]))[1]) - 1)
    mean, std, (q1, median, q3) = _summary(scaled := numbers / unit, weights)
    edges = np.linspace(scaled[0], scaled[-1], (_BINS if scaled[0] < scaled[-1] else 1) + 1)
    counts = np.diff(np.searchsorted(scaled, edges[:-1]), append=len(numbers))
    bins = np.repeat(np.arange(len(counts)), counts)
    return Distribution(
        mean=mean * unit if math.isfinite(float(mean) * unit) else None,
        std=std * unit if math.isfinite(float(std) * unit) else None,
        min=numbers[0],
        q1=q1 * unit,
        median=median * unit,
        q3=q3 * unit,
        max=numbers[-1],
        edges=(edges * unit).tolist(),
        counts=counts.tolist(),
        weights=None if weights is None else np.bincount(bins, weights, len(counts)).tolist(),
    )


def _most_frequent(cells: pl.Series, most: int, weights: Floats | None) -> list[ValueCount]:
    rows = cells.to_frame("value").with_columns(weight=1.0 if weights is None else pl.Series(weights))
    counts = rows.group_by("value").agg(pl.len(), pl.sum("weight")).sort("weight", "value", descending=[True, False])
    total = float(counts["weight"].sum()) or 1
    return [
        ValueCount(value=value, count=count, share=weight / total, weight=None if weights is None else weight)
        for value, count, weight in counts.head(most).iter_rows()
    ]


def _target_profile(
    features: pl.DataFrame, labels: pl.Series, weights: Floats | None, relative: Floats
) -> TargetProfile:
    refuse_stray_words(labels, "/target")
    rows = (labels.is_finite() if labels.dtype.is_float() else labels.is_not_null()).arg_true()
    labels = labels.gather(rows)
    distinct = labels.n_unique()
    is_regression = labels.dtype.is_numeric() and (
        distinct > MOST_WHOLE_NUMBER_CLASSES or (labels.cast(pl.Float64) % 1 != 0).any()
    )
    if distinct < 2 or (distinct > _MOST_CLASSES and not is_regression):
        raise InvalidRequest(
            f"Column {quoted(labels.name)} has {distinct:,} distinct values. Name a target that holds numbers, "
            f"or 2 to {_MOST_CLASSES:,} classes.",
            "/target",
        )
    truth = labels.cast(pl.Float64) if is_regression else as_label_text(labels)
    shuffled = pl.DataFrame({"row": rows, "truth": truth})[np.random.default_rng(0).permutation(len(rows))]
    if is_regression or len(rows) <= SAMPLE_ROWS:
        sample = shuffled.head(SAMPLE_ROWS)
    else:  # As many of a rare class as of a common one: AUC does not depend on their shares.
        sample = shuffled.filter(pl.int_range(pl.len()).over("truth") < SAMPLE_ROWS // distinct)
    return TargetProfile(
        name=labels.name,
        task=(REGRESSION if is_regression else task_for_classes(distinct)).name,
        class_balance=None
        if is_regression
        else _most_frequent(truth, distinct, None if weights is None else weights[rows]),
        separation=separation(
            [column.gather(sample["row"]) for column in features], sample["truth"], relative[sample["row"]]
        ),
    )
