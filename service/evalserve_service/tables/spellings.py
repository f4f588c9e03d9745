"""Cells that look like numbers, but would lose their meaning as numbers: versions, codes and long ids."""

from collections.abc import Iterator

import polars as pl

from evalserve_service.schemas.errors import InvalidRequest, quoted
from evalserve_service.schemas.labels import EXACT_BELOW, as_label_text, label_text
from evalserve_service.tables.numbers import without_missing_words

_PADDED = r"^\d+\.\d*[1-9]0+$"  # as 3.10 is
_VERSION = r"^\d{1,4}(\.(0|[1-9]\d{0,2}))?$"


def _padded(cells: pl.Series) -> pl.Series:
    distinct = cells.filter(cells.str.ends_with("0")).unique()
    return distinct.filter(distinct.str.contains(_PADDED))


def _are_versions(cells: pl.Series) -> bool:
    return all(each.str.contains(_VERSION).all() for each in (cells.head(100), cells))


def needs_its_zeros(cells: pl.Series) -> bool:
    """Whether 3.10 stands beside 3.1 or, as versions do, beside 3.9. Beside 3.25 its zero only fills a width."""
    if (padded := _padded(cells)).is_empty():
        return False
    bare = padded.str.strip_chars_end("0")
    if bare.n_unique() < len(bare) or cells.is_in(bare.implode()).any():
        return True
    return _are_versions(cells) and cells.str.extract(r"\.([1-9]\d*)").str.len_bytes().drop_nulls().n_unique() > 1


def _has_long_whole_number(cells: pl.Series, numbers: pl.Series) -> bool:
    if not (is_long := numbers.abs() >= EXACT_BELOW).any():
        return False
    return bool(as_label_text(cells.filter(is_long)).str.contains(r"^[-+]?\d+$").any())


def kept_as_text(written: pl.DataFrame, typed: pl.DataFrame) -> Iterator[pl.Series]:
    """Those of the `written` columns that became fractions, and must not. They still serve where numbers are needed."""
    versions, others = [], []
    for cells, numbers in zip(written, typed, strict=True):
        if cells.dtype != pl.String or numbers.dtype != pl.Float64:
            continue
        cells = without_missing_words(cells) if numbers.null_count() > cells.null_count() else cells
        if not (needs_its_zeros(cells) or _has_long_whole_number(cells, numbers)):
            others.append((cells, numbers))
        elif cells.cast(pl.Float64, strict=False).null_count() == numbers.null_count():
            versions.append(_padded(cells).cast(pl.Float64))
            yield cells
    # The predictions of such labels may happen to hold only one of the two spellings.
    for cells, numbers in others if versions else ():
        if _are_versions(cells) and numbers.is_in(pl.concat(versions).implode()).any():
            yield cells


def refuse_lost_zeros(texts: pl.Series, numbers: pl.Series, pointer: str) -> None:
    """Where text is compared with numbers, which no longer show whether 7 was 007, or 3.1 was 3.10."""
    padded = texts.filter(texts.str.contains(rf"^0\d+$|{_PADDED}"))
    lost = padded.filter(padded.cast(pl.Float64, strict=False).is_in(numbers.cast(pl.Float64).implode()))
    if len(lost):
        column = f"Column {quoted(numbers.name)} holds" if numbers.name else "There is"
        raise InvalidRequest(
            f"{column} the number {label_text(float(lost[0]))}, which may or may not be the text {quoted(lost[0])}. "
            "Write both the same way, or read the file with that column in the read option text.",
            pointer,
        )
