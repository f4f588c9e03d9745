"""Numbers as people write them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from evalserve_service.schemas.datasets import DecimalMark
from evalserve_service.schemas.errors import InvalidRequest, quoted
from evalserve_service.schemas.labels import EXACT_BELOW

MISSING_WORDS = ["", "NA", "N/A", "n/a", "na", "NaN", "nan", "NAN", "null", "NULL", "Null", "#N/A", "<NA>"]

_GAP = r"'\u2019 \u00a0\u202f"
_THOUSANDS: dict[DecimalMark, str] = {".": f"[,{_GAP}]", ",": f"[.{_GAP}]"}
# Groups of two are India's lakhs and crores.
_SPELLING = {
    mark: rf"^[-+]?(([1-9][0-9]{{0,2}}({gap}[0-9]{{3}})+|[1-9][0-9]?(,[0-9]{{2}})+,[0-9]{{3}}|[0-9]+)([{mark}][0-9]*)?"
    rf"|[{mark}][0-9]+)([eE][-+]?[0-9]+)?$"
    for mark, gap in _THOUSANDS.items()
}
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_EITHER_WAY = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_UNIT = r"\s?([%$€£¥])\s?"


def is_number(cell: str) -> bool:
    """In digits, with either decimal mark."""
    return bool(_NUMBER.fullmatch(cell))


def without_missing_words(cells: pl.Series) -> pl.Series:
    missing = cells.is_in(MISSING_WORDS)
    return cells.set(missing, None) if missing.any() else cells


def looks_like_number(cells: pl.Series) -> pl.Series:
    """True for a number in any spelling, whether or not it can be read."""
    sign, unit = r"[-+\u2212(]?", r"\s?[%$€£¥]?\s?"
    return cells.str.contains(
        rf"^{sign}{unit}{sign}([.,]?\d[\d.,{_GAP}]*([eE][-+]?\d+)?|(?i:inf|infinity)){unit}[-)]?$"
    )


def is_mostly_numbers(cells: pl.Series) -> bool:
    sample = without_missing_words(cells.drop_nulls().gather_every(1 + len(cells) // 5_000)).drop_nulls()
    if 2 * looks_like_number(sample).sum() > len(sample):
        return True
    levels = sample.unique()  # Many different numbers beside one frequent word, such as "<LOD".
    return len(levels) > 10 and 5 * looks_like_number(levels).sum() > 4 * len(levels)


def has_leading_zeros(cells: pl.Series) -> bool:
    """007 is a code, not seven."""
    suspects = cells.filter(cells.str.starts_with("0") & (cells.str.len_bytes() > 1))
    return not suspects.is_empty() and suspects.str.contains(r"^0[0-9]+$").any()


@dataclass(frozen=True)
class WrittenNumbers:
    """A text column that is mostly numbers, without the percent or currency sign that they all have."""

    written: pl.Series
    bare: pl.Series
    percent: bool
    marks: frozenset[DecimalMark]  # those that some cell can only be read with

    @classmethod
    def of(cls, written: pl.Series) -> "WrittenNumbers":
        bare = without_missing_words(written).str.replace("\u2212", "-", literal=True)
        units = []
        if bare.str.contains(_UNIT).any():
            units = bare.filter(looks_like_number(bare)).str.extract(_UNIT).unique().to_list()
            bare = bare.str.replace(_UNIT, "") if len(units) == 1 else bare
        point, comma = bare.str.contains(_SPELLING["."]), bare.str.contains(_SPELLING[","])
        only: dict[DecimalMark, pl.Series] = {".": point & ~comma, ",": comma & ~point}
        return cls(written, bare, units == ["%"], frozenset(mark for mark, cells in only.items() if cells.any()))

    def read(self, mark: DecimalMark) -> pl.Series:
        """The numbers. If a cell is none, the column stays text, with the others spelled plainly."""
        if self.marks - {mark}:
            if self.marks != {"."}:
                return self.written
            mark = "."
        fits = self.bare.str.contains(_SPELLING[mark]).fill_null(False)
        plain = self.bare.str.replace_all(_THOUSANDS[mark], "").str.replace(",", ".", literal=True)
        if self.percent:
            plain = (plain.cast(pl.Float64, strict=False) / 100).round_sig_figs(15).cast(pl.String)
        cells = plain.zip_with(fits, self.written)
        numbers = plain_numbers(without_missing_words(cells))
        return cells if numbers is None else numbers

    def could_be_thousands(self, marks: str) -> pl.Series:
        return self.bare.str.contains(_EITHER_WAY) & self.bare.str.contains(f"[{marks}]")

    def refuse_if_either_way(self, marks: str) -> None:
        """Refuse a column whose only `marks` are each followed by three digits."""
        if self.marks:
            return
        unclear = self.could_be_thousands(marks)
        if unclear.any():
            row = unclear.arg_true()[0]
            raise InvalidRequest(
                f"In column {quoted(self.written.name)}, data row {row + 1} holds {quoted(self.written[row])}, in "
                "which the mark could be a decimal mark or a thousands separator. Set the read option decimal to the "
                "file's decimal mark: '.' or ','.",
                "/decimal",
            )


def plain_numbers(cells: pl.Series) -> pl.Series | None:
    """None unless all cells are numbers that lose nothing as numbers: no leading zero, no digit of a long id."""
    if cells.null_count() == len(cells) or has_leading_zeros(cells):
        return None
    for dtype in (pl.Int64, pl.Float64):
        numbers = cells.cast(dtype, strict=False)
        if numbers.null_count() == cells.null_count():
            break
    else:
        return None
    if (
        dtype is pl.Float64
        and (numbers.abs() >= EXACT_BELOW).any()
        and cells.str.contains(r"^[-+]?[0-9]+(\.0+)?$").all()
    ):
        return None
    return numbers


def decimal_mark(columns: Iterable[WrittenNumbers], *, point_seen: bool, separator: str | None) -> DecimalMark:
    """The mark that a file's numbers show. 1,234 alone shows none, nor does 1.234 between semicolons."""
    columns = list(columns)
    seen = {mark for column in columns for mark in column.marks} | ({"."} if point_seen else set())
    if seen == {"."}:
        return "."
    comma = seen == {","} or ("," in seen and separator == ";")
    if seen != {","} or separator == ",":
        for column in columns:
            column.refuse_if_either_way(".," if comma or separator == ";" else ",")
    return "," if comma else "."
