"""Numbers as people write them."""

import polars as pl

MISSING_WORDS = ["", "NA", "N/A", "n/a", "na", "NaN", "nan", "NAN", "null", "NULL", "Null", "#N/A", "<NA>"]


def without_missing_words(cells: pl.Series) -> pl.Series:
    return cells.set(cells.is_in(MISSING_WORDS), None)


def looks_like_number(cells: pl.Series) -> pl.Series:
    """True for a number in any spelling, whether or not it can be read."""
    return cells.str.contains(
        r"^[-+\u2212(]?[$€£¥]?\s?[-\u2212]?[.,]?\d[\d.,'\u2019\s]*([eE][-+]?\d+)?\s?[%$€£¥]?[-)]?$"
    )
