"""What a value means as a class, a slice, a group, an id or a key. 1, 1.0 and "1" are one; 3.1 and 3.10 are two."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import polars as pl

from evalserve_service.schemas.errors import InvalidRequest, OverLimit, quoted

# More distinct whole numbers than this are not taken for classes unasked.
MOST_WHOLE_NUMBER_CLASSES = 20
MOST_NAME_CHARACTERS = 500
# From here on, floating point cannot hold every whole number.
EXACT_BELOW = 2**53

_WHOLE_WITH_POINT = r"^(-?\d+)\.0+$"
# At a label's ends, and between its letters. A sign, or a mark between digits, carries meaning: A-, C#, 1.5.
_OPENING, _CLOSING = "\"'`\u2018\u201c", ".,;:!?\"'`\u2019\u201d\u3002"
_BETWEEN_LETTERS = re.compile(r"(?<=[^\W\d_])[-_.,' \u2010-\u2019]++(?=[^\W\d_])")


def label_text(value: object) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return re.sub(_WHOLE_WITH_POINT, r"\1", unicodedata.normalize("NFC", str(value).strip()))


def as_label_text(values: pl.Series) -> pl.Series:
    if values.dtype.is_float() and ((values == values.floor()) & (values.abs() < 2**63)).all():
        values = values.cast(pl.Int64)
    if values.dtype.is_integer() or values.dtype == pl.Enum:
        return values.cast(pl.String)
    if values.dtype == pl.String:
        # One search of all the text is many times quicker than these steps, which most columns do not need.
        is_plain = not values.str.join("").str.contains(r"[^!-~]|\.0").item()
        return (
            values if is_plain else values.str.strip_chars().str.normalize("NFC").str.replace(_WHOLE_WITH_POINT, "$1")
        )
    distinct = values.drop_nulls().unique()
    texts = pl.Series([label_text(value) for value in distinct], dtype=pl.String)
    return values.replace_strict(distinct, texts, default=None, return_dtype=pl.String)


def refuse_long_names(names: Iterable[str], what: str, pointer: str) -> None:
    """A name is repeated in each row of a download, and all over a result."""
    if len(longest := max(names, key=len, default="")) > MOST_NAME_CHARACTERS:
        detail = f"The {what} {quoted(longest)} has {len(longest):,} characters; the limit is {MOST_NAME_CHARACTERS}."
        raise OverLimit(f"{detail} Give it a shorter name.", pointer)


def as_keys(values: pl.Series, pointer: str) -> pl.Series:
    """Ids, groups, queries or keys, in a form in which equal labels are equal."""
    if values.dtype.is_float() and (too_long := values.filter(values.abs() >= EXACT_BELOW)).len():
        raise InvalidRequest(
            f"{quoted(too_long[0])} is a floating-point number that has lost its last digits, so two ids may have "
            "become one. Save the ids as text or as whole numbers.",
            pointer,
        )
    return values if values.dtype.is_integer() else as_label_text(values)


def joint_keys(parts: Sequence[pl.Series], pointer: str) -> pl.Series:
    """Of one or several columns, as in `q7, d12`. Null where a part is."""
    if len(parts) == 1:
        return as_keys(parts[0], pointer)
    texts = (as_keys(part, pointer).cast(pl.String).str.replace_all(r"[\\,]", r"\$0") for part in parts)
    joint = pl.DataFrame({str(i): each for i, each in enumerate(texts)}).select(pl.concat_str(pl.all(), separator=", "))
    return joint.to_series().alias(", ".join(part.name for part in parts))


def as_number(label: str) -> float | None:
    """The number that a label spells in digits, if it does."""
    return float(label) if re.fullmatch(r"[+-]?(\d++\.?\d*+|\.\d++)([eE][+-]?\d++)?", label) else None


def sorted_labels(labels: Iterable[str]) -> list[str]:
    """By value if all are numbers, so that 10 follows 9."""
    texts = sorted(labels)
    return texts if any(as_number(text) is None for text in texts) else sorted(texts, key=float)


def _plainly(label: str) -> str:
    text = unicodedata.normalize("NFKC", label).lstrip(_OPENING).rstrip(_CLOSING)
    return label_text(_BETWEEN_LETTERS.sub("", re.sub(r"^\+(?=\d)", "", text)).casefold()) or label


def two_spellings(labels: Iterable[str]) -> str | None:
    """A sentence on the first two labels that may be one value, such as `low` and `Low.`."""
    firsts: dict[str, str] = {}
    for label in sorted(labels):
        if (first := firsts.setdefault(_plainly(label), label)) != label:
            how = "case" if first.casefold() == label.casefold() else "case, punctuation or width"
            return f"{quoted(first)} and {quoted(label)} differ only in {how}."
    return None
