"""Cells that hold a list of names: real lists, or their text as Python, NumPy, JSON, R and Postgres print them."""

import ast
import json
from collections.abc import Sequence
from contextlib import suppress

import polars as pl

from evalserve_service.schemas.errors import InvalidRequest, quoted
from evalserve_service.schemas.labels import as_label_text

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_SCALAR = rf"(?:np|numpy)\.\w+\(({_QUOTED}|[^()]*)\)"  # np.str_('a'), as NumPy 2 prints the items of a list
_LIST = (
    r"(?s)^(?:[\w.]+\()?\[(.*)\](?:,\s*dtype=[^\[\]]*)?\)?$"
    r"|^(?:frozenset\()?\{(.*)\}\)?$|^(?:c|set|frozenset|list)?\((.*)\)$"
)
_BARE_WITH_SPACES = r"^(?:(?:[-+.\d]+|True|False)\s*)+$"  # NumPy prints no commas
_SEPARATORS = ("|", ";", ",", " ")


def as_lists(column: pl.Series, classes: Sequence[str], pointer: str, rows: pl.Series | None) -> pl.Series:
    """An empty cell of text holds no names. `rows` are the cells' positions in the table."""
    if isinstance(dtype := column.dtype, pl.List | pl.Array) and not dtype.inner.is_nested():
        return column.cast(pl.List(dtype.inner))
    text = as_label_text(column) if not dtype.is_nested() else pl.repeat("?", len(column), eager=True)
    lists = _in_brackets(text)
    for separator in _SEPARATORS if classes else ():
        if lists.null_count() > text.null_count():
            lists = lists.zip_with(lists.is_not_null(), _parted(text, separator, classes))
    if (is_bad := lists.is_null() & text.is_not_null()).any():
        position = int(is_bad.arg_true()[0])
        raise InvalidRequest(
            f"In column {quoted(column.name)}, data row {(position if rows is None else rows[position]) + 1} holds "
            f"{quoted(column[position])}, which is not a list. Write it as [a, b], or as a|b with all names in "
            "classes. Or name a column for each label.",
            pointer,
        )
    return (lists if _are_flags(lists) else lists.fill_null([])).alias(column.name)


def _in_brackets(text: pl.Series) -> pl.Series:
    groups = text.str.replace_all(_SCALAR, "$1").replace("character(0)", "()").str.extract_groups(_LIST)
    inside = groups.struct.unnest().select(pl.coalesce(pl.all())).to_series()
    is_spaced = inside.str.strip_chars().str.contains(_BARE_WITH_SPACES).fill_null(False)
    inside = inside.str.replace_all(r"\s+", ",").zip_with(is_spaced, inside)
    items = inside.str.extract_all(rf"{_QUOTED}|[^,\s][^,]*")
    distinct = items.explode().drop_nulls().unique()
    names = pl.Series([_unquoted(item.strip()) for item in distinct], dtype=pl.String)
    return items.list.eval(pl.element().replace(distinct, names))


def _unquoted(item: str) -> str:
    if len(item) < 2 or item[0] != item[-1] or item[0] not in "'\"":
        return item
    if "\\" in item:
        # Only JSON writes one character as two escapes.
        for read in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError):
                return str(read(item)).encode().decode()
    return item[1:-1]


def _parted(text: pl.Series, separator: str, classes: Sequence[str]) -> pl.Series:
    """Null unless a cell is one of the classes, or all of its parts are."""
    cell, known = pl.col("cell"), pl.Series(classes, dtype=pl.String).implode()
    parts = cell.str.split(separator).list.eval(
        pl.element().str.strip_chars().filter(pl.element().str.strip_chars() != "")
    )
    are_known = parts.list.eval(pl.element().is_in(known)).list.all()
    whole = pl.when(cell.is_in(known)).then(pl.concat_list(cell))
    return text.to_frame("cell").select(whole.when(are_known).then(parts)).to_series()


def _are_flags(lists: pl.Series) -> bool:
    """Among rows with a 0 or a 1 for each label, an empty cell is a gap."""
    held = lists.drop_nulls()
    is_flag = held.explode().str.to_lowercase().str.contains(r"^([01](\.0*)?|true|false)$")
    return held.list.len().n_unique() == 1 and len(held[0]) > 1 and is_flag.all()
