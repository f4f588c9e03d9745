"""One table's rows with the columns of another, by key."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from evalserve_service.errors import InvalidRequest, listed, quoted
from evalserve_service.labels import as_label_text
from evalserve_service.large_requests import charge
from evalserve_service.limits import Limits
from evalserve_service.schemas.rows import Join
from evalserve_service.table import Table
from evalserve_service.tables.columns import as_order, column_type, find_column, read_named
from evalserve_service.tables.found import check_unpacked
from evalserve_service.tables.layout import unique_names

_ON = "/join/on"


@dataclass(frozen=True)
class _Joined:
    left: Table
    right: Table
    matches: pl.Series  # for each row on the left, its row on the right
    sources: dict[str, tuple[bool, str]]  # for each column: whether it is from the right, and its name there

    @property
    def n_rows(self) -> int:
        return len(self.matches)

    def read(self, columns: Sequence[str] | None) -> pl.DataFrame:
        wanted = {name: self.sources[name] for name in (self.sources if columns is None else columns)}
        left, right = ([own for side, own in wanted.values() if side == is_right] for is_right in (False, True))
        sides = [self.left.read(left) if left else None, self.right.read(right)[self.matches] if right else None]
        return pl.DataFrame({name: sides[is_right][own] for name, (is_right, own) in wanted.items()})  # type: ignore[index]


def joined(left: Table, right: Table, join: Join, limits: Limits) -> Table:
    """A name that both have is numbered in both, as twins in a file are, so that a request never gets the wrong one."""
    ours, theirs = (_keys(table, join, whose) for table, whose in ((left, "first"), (right, "joined")))
    pairs = [_comparable(*pair) for pair in zip(ours, theirs, strict=True)]
    mine, others = (pl.DataFrame({str(i): pair[side] for i, pair in enumerate(pairs)}) for side in (0, 1))
    rows = others.with_row_index("row").drop_nulls()
    if join.keep is None and (twice := rows.filter(rows.drop("row").is_duplicated())).height:
        raise InvalidRequest(
            f"The key {listed(twice.drop('row').row(0))} occurs more than once in the joined dataset. "
            'To take the latest row of each key, set keep: "last".',
            "/join/keep",
        )
    latest = rows.unique(mine.columns, keep="last")
    matches = mine.join(latest, on=mine.columns, how="left", maintain_order="left")["row"]
    if not matches.count():
        examples = (listed(as_label_text(keys[0].drop_nulls().head(3))) for keys in (ours, theirs))
        raise InvalidRequest("No key has a match: one table has {}, and the joined one {}.".format(*examples), _ON)
    keys = {key.name for key in theirs}
    sources = [(False, name) for name in left.columns] + [(True, name) for name in right.columns if name not in keys]
    limits.check("max_columns", len(sources), "columns", "/join")
    check_unpacked(8 * len(sources) * left.n_rows, limits, "/join")
    charge(8 * len(sources) * left.n_rows)
    named = dict(zip(unique_names([name for _, name in sources]), sources, strict=True))
    return Table(list(named), [_Joined(left, right, matches, named)])


def _keys(table: Table, join: Join, whose: str) -> list[pl.Series]:
    frame = read_named(table, join.keys)
    try:
        return [find_column(frame, name, _ON) for name in join.keys]
    except InvalidRequest as error:
        raise InvalidRequest(f"In the {whose} table: {error.detail}", _ON) from None


def _comparable(one: pl.Series, other: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Keys of different types are compared as labels are, so that 1, 1.0 and "1" match."""
    if one.dtype == other.dtype:
        return one, other
    if "date" in (column_type(one.dtype), column_type(other.dtype)):
        times = [as_order(each, _ON, "dates, as the other table's key does") for each in (one, other)]
        if any(column_type(each.dtype) != "date" for each in times):
            raise InvalidRequest(f"The key {quoted(one.name)} holds dates in one table, and numbers in the other.", _ON)
        return times[0].cast(pl.Datetime("us")), times[1].cast(pl.Datetime("us"))
    for text, numbers in ((one, other), (other, one)):
        if text.dtype == pl.String and numbers.dtype.is_numeric():
            padded = text.filter(text.str.contains(r"^0\d+$"))
            if (lost := padded.filter(padded.cast(pl.Float64).is_in(numbers.cast(pl.Float64).implode()))).len():
                raise InvalidRequest(
                    f"The key {quoted(one.name)} is text such as {quoted(lost[0])} in one table, and numbers without "
                    "the leading zeros in the other. Write the keys alike.",
                    _ON,
                )
    return as_label_text(one), as_label_text(other)
