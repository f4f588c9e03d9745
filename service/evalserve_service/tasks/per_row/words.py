"""Grades that are written as words."""

from collections.abc import Mapping

import polars as pl

from evalserve_service.schemas.errors import InvalidRequest, listed
from evalserve_service.schemas.labels import as_label_text, as_number, label_text
from evalserve_service.tables.columns import as_numbers, as_plain_text
from evalserve_service.tables.numbers import without_missing_words

_WORDS = dict.fromkeys(("pass", "correct", "yes", "true"), 1.0) | dict.fromkeys(
    ("fail", "incorrect", "no", "false"), 0.0
)
_LETTERS = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}  # Inspect's


def _usual(given: Mapping[str, float]) -> dict[str, float]:
    """Those that do not belong to another scale than the caller's own words."""
    if not all(0 <= grade <= 1 for grade in given.values()):
        return {}
    return _WORDS if any(len(word) == 1 for word in given) else _WORDS | _LETTERS


def usual_grade(word: str) -> float | None:
    return _LETTERS.get(word, _WORDS.get(word.casefold()))


def as_grades(cells: pl.Series, pointer: str, rows: pl.Series | None, given: Mapping[str, float]) -> pl.Series:
    cells = as_plain_text(cells)
    if cells.dtype != pl.String and not given:
        return as_numbers(cells, pointer, rows)
    texts, own = as_label_text(cells), {label_text(word): grade for word, grade in given.items()}
    tables = own, {word.casefold(): grade for word, grade in own.items()}, _usual(own)
    words = texts.drop_nulls().unique(maintain_order=True)
    words = words if own else words.filter(words.cast(pl.Float64, strict=False).is_null())
    found = {}
    for word in words:
        if grades := [table[key] for table in tables for key in (word, word.casefold()) if key in table]:
            found[word] = repr(grades[0])
    if unknown := [
        word for word in without_missing_words(words).drop_nulls() if word not in found and as_number(word) is None
    ]:
        detail = f'Give a number for each of the words {listed(unknown, 6)} in grades, as in {{"good": 1, "poor": 0}}.'
        raise InvalidRequest(detail, "/grades")
    return as_numbers(texts.replace(found), pointer, rows)
