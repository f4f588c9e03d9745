"""Columns that only name or count the rows. In sorted data, a model would learn the target from them."""

import re

import numpy as np
import polars as pl

from evalserve_service.statistics.arrays import Floats

_FEWEST_ROWS = 20
_DISTINCT_SHARE = 0.95
_INDEX_NAME = re.compile(r"__index_level_\d+__|Unnamed: 0(\.\d+)?")
_ID_NAME = re.compile(
    r"(?i:(^|[^a-z])((id|uuid)($|[^a-z])|(key|index|idx|row|no|nr|num|number|serial)$))|[a-z](Id|ID)$"
)
# These count up too, but a model may well be meant to follow them.
_TIME_NAME = re.compile(
    r"(?i)(^|[^a-z])(t|time|date|year|quarter|month|week|day|hour|minute|second|period|step|epoch|age)s?($|[^a-z])"
)


def _is_all_different(values: pl.Series) -> bool:
    known = values.drop_nulls()
    return len(known) >= _FEWEST_ROWS and known.n_unique() >= _DISTINCT_SHARE * len(known)


def _count_up(numbers: Floats) -> bool:
    """With few gaps, in equal steps, or from each row to the next."""
    if np.ptp(numbers) <= 2 * len(numbers) or (np.diff(numbers) > 0).all():
        return True
    return len(np.unique(np.diff(np.sort(numbers)))) == 1


def _is_identifier(name: str, features: pl.DataFrame) -> bool:
    """Nearly all different, and either text, or whole numbers that count rows or are named as ids are."""
    values, is_named = features[name], bool(_ID_NAME.search(name))
    if _INDEX_NAME.fullmatch(name):
        return True
    if values.dtype != pl.String:
        numbers = values.drop_nulls().to_numpy()
        if not len(numbers) or not all(np.array_equal(each, each.round()) for each in (numbers[:100], numbers)):
            return False
        if not is_named and (not _count_up(numbers) or _TIME_NAME.search(name) or features.width == 1):
            return False
    # Copies of a row have the same id.
    return _is_all_different(values) or (
        is_named and _is_all_different(values.filter(features.hash_rows().is_first_distinct()))
    )


def identifiers(features: pl.DataFrame) -> list[str]:
    return [name for name in features.columns if _is_identifier(name, features)]
