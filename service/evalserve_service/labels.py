"""Labels as text. 1, 1.0 and "1" are one label."""

import re
import unicodedata
from collections.abc import Iterable

import polars as pl

# More distinct whole numbers than this are not taken for classes unasked.
MOST_WHOLE_NUMBER_CLASSES = 20

_WHOLE_WITH_POINT = re.compile(r"(-?\d+)\.0+")


def label_text(value: object) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    text = unicodedata.normalize("NFC", str(value).strip())
    whole = _WHOLE_WITH_POINT.fullmatch(text)
    return whole[1] if whole else text


def as_label_text(values: pl.Series) -> pl.Series:
    if values.dtype.is_float() and ((values == values.floor()) & (values.abs() < 2**63)).all():
        values = values.cast(pl.Int64)
    if values.dtype.is_integer() or values.dtype == pl.Enum:
        return values.cast(pl.String)
    distinct = values.drop_nulls().unique()
    texts = pl.Series([label_text(value) for value in distinct], dtype=pl.String)
    return values.replace_strict(distinct, texts, default=None, return_dtype=pl.String)


def as_number(label: str) -> float | None:
    """The number that a label spells in digits, if it does."""
    return float(label) if re.fullmatch(r"[+-]?(\d++\.?\d*+|\.\d++)([eE][+-]?\d++)?", label) else None


def sorted_labels(labels: Iterable[str]) -> list[str]:
    """By value if all are numbers, so that 10 follows 9."""
    texts = sorted(labels)
    return texts if any(as_number(text) is None for text in texts) else sorted(texts, key=float)
