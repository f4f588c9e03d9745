"""A first look at a dataset, before anything is fitted."""

import numpy as np
import polars as pl

from evalserve_service.errors import InvalidRequest, quoted
from evalserve_service.labels import MOST_WHOLE_NUMBER_CLASSES, as_label_text
from evalserve_service.metrics.arrays import Floats
from evalserve_service.profiling.separation import separation
from evalserve_service.profiling.structure import projection, standardised, strongest_correlations
from evalserve_service.schemas.datasets import (
    ColumnInfo,
    ColumnProfile,
    Distribution,
    Profile,
    TargetProfile,
    ValueCount,
)
from evalserve_service.table import Overview
from evalserve_service.tables.columns import find_column, refuse_stray_words
from evalserve_service.tables.describe import describe_columns
from evalserve_service.tasks.catalogue import task_for_classes
from evalserve_service.tasks.regression import REGRESSION

SAMPLE_ROWS = 5_000
_TOP_VALUES = 10
_BINS = 20
_MOST_CLASSES = 1_000


def profile(table: pl.DataFrame, target: str | None = None) -> Profile:
    labels = None if target is None else find_column(table, target, "/target")
    features = table if labels is None else table.select(column for column in table if column.name != labels.name)
    rows = np.sort(np.random.default_rng(0).choice(table.height, min(table.height, SAMPLE_ROWS), replace=False))
    names, values = standardised([column.gather(rows) for column in features if column.dtype.is_numeric()])
    return Profile(
        n_rows=table.height,
        n_sampled=len(rows),
        columns=[_column_profile(column, info) for column, info in zip(table, describe_columns(table), strict=True)],
        correlations=strongest_correlations(names, values),
        pca=projection(names, values, rows, None if labels is None else as_label_text(labels.gather(rows))),
        target=None if labels is None else _target_profile(features, labels),
    )


def profile_of(overview: Overview, target: str | None = None) -> Profile:
    """Of a table for which a sample may stand."""
    found = profile(overview.frame, target)
    found.n_rows, found.sample = overview.n_rows, overview.sample
    if found.pca and overview.rows is not None:
        found.pca.row = overview.rows.gather(found.pca.row).to_list()
    return found


def _column_profile(column: pl.Series, info: ColumnInfo) -> ColumnProfile:
    described = ColumnProfile(**dict(info))
    if info.type == "other":
        return described
    cells = column.drop_nulls()
    described.n_distinct = cells.n_unique()
    if info.type == "number":
        described.distribution = _distribution(cells.cast(pl.Float64).to_numpy())
    elif info.type == "date":
        described.earliest, described.latest = (
            cells.sort().cast(pl.String).gather([0, -1]) if len(cells) else (None, None)
        )
    else:
        described.top_values = _most_frequent(cells.cast(pl.String), _TOP_VALUES)
    return described


def _distribution(numbers: Floats) -> Distribution | None:
    numbers = np.sort(numbers[np.isfinite(numbers)])
    if not len(numbers):
        return None
    # In units of a power of two, which changes no digit and keeps sums and squares in range.
    unit = 2.0 ** (int(np.frexp(max(-numbers[0], numbers[-1]))[1]) - 1)
    scaled = numbers / unit
    q1, median, q3 = np.quantile(scaled, [0.25, 0.5, 0.75]) * unit
    std = float(scaled.std(ddof=1)) * unit if len(numbers) > 1 else np.nan
    edges = np.linspace(scaled[0], scaled[-1], (_BINS if scaled[0] < scaled[-1] else 1) + 1)
    starts = np.searchsorted(scaled, edges[:-1])
    return Distribution(
        mean=scaled.mean() * unit,
        std=std if np.isfinite(std) else None,
        min=numbers[0],
        q1=q1,
        median=median,
        q3=q3,
        max=numbers[-1],
        edges=(edges * unit).tolist(),
        counts=np.diff(starts, append=len(numbers)).tolist(),
    )


def _most_frequent(cells: pl.Series, most: int) -> list[ValueCount]:
    counts = cells.alias("value").value_counts().sort("count", "value", descending=[True, False]).head(most)
    return [ValueCount(value=value, count=count, share=count / len(cells)) for value, count in counts.iter_rows()]


def _target_profile(features: pl.DataFrame, labels: pl.Series) -> TargetProfile:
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
        class_balance=None if is_regression else _most_frequent(truth, distinct),
        separation=separation([column.gather(sample["row"]) for column in features], sample["truth"]),
    )
