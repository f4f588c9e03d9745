"""One table's rows with the columns of another, by key."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from evalserve_service.schemas.base import Label
from evalserve_service.schemas.errors import InvalidRequest, OverLimit, listed, pointer_to, quoted
from evalserve_service.schemas.labels import EXACT_BELOW, as_keys, as_label_text, joint_keys, label_text
from evalserve_service.schemas.limits import Limits
from evalserve_service.schemas.rows import Join
from evalserve_service.tables.columns import (
    as_order,
    as_plain_text,
    column_type,
    find_column,
    meant_columns,
    read_named,
)
from evalserve_service.tables.found import check_unpacked
from evalserve_service.tables.large_requests import charge
from evalserve_service.tables.layout import unique_names
from evalserve_service.tables.spellings import refuse_lost_zeros
from evalserve_service.tables.table import Table

_ON = "/join/on"
_FREE_BYTES, _BYTES_PER_ROW, _MOST_REPEATS = 32 * 2**20, 500, 16


class TablePair:
    """A name that both have is numbered in both, as twins in a file are, so that a request never gets the wrong one."""

    def __init__(self, left: Table, right: Table, join: Join, limits: Limits) -> None:
        self.left, self.right, self.join, self._limits = left, right, join, limits
        self.own_keys = _keys(left, join, "first"), _keys(right, join, "joined")
        pairs = [_comparable(*pair) for pair in zip(*self.own_keys, strict=True)]
        self.left_keys, self.right_keys = (
            pl.DataFrame({str(i): pair[side] for i, pair in enumerate(pairs)}) for side in (0, 1)
        )
        keys = {key.name for key in self.own_keys[1]}
        sources = [(False, name) for name in left.columns] + [
            (True, name) for name in right.columns if name not in keys
        ]
        limits.check("max_columns", len(sources), "columns", "/join")
        # For each column: whether it is from the right, and its name there.
        self.sources = dict(zip(unique_names([name for _, name in sources]), sources, strict=True))

    def sides_of(self, names: Sequence[str]) -> set[bool]:
        """Whether the columns that these names stand for are from the right. A key is from neither side."""
        keys = [(False, key.name) for key in self.own_keys[0]]
        meant = (self.sources[name] for name in meant_columns(list(self.sources), names) or ())
        return {source[0] for source in meant if source not in keys}

    def rows_for(self, labels: Sequence[str], outputs: Sequence[str]) -> "JoinedRows":
        """With the labels that match nothing, if they come from the right and `how` does not leave them out."""
        has_lone_labels = True in self.sides_of(labels) and False in self.sides_of(outputs)
        return self.rows(with_unmatched=self.join.how == "full" and has_lone_labels)

    def rows(self, with_unmatched: bool, kept: tuple[pl.Series, pl.Series] | None = None) -> "JoinedRows":
        """All on the left, and then `with_unmatched` the others on the right. `kept` picks rows of each table first."""
        mine, others = self.left_keys.with_row_index("left"), self.right_keys.with_row_index("right")
        mine, others = (mine.filter(kept[0]), others.filter(kept[1])) if kept else (mine, others)
        keys = self.left_keys.columns
        keyed = others.drop_nulls()
        if self.join.keep is None and (twice := keyed.filter(keyed.select(keys).is_duplicated())).height:
            raise InvalidRequest(
                f"The key {listed(twice.select(keys).row(0))} occurs more than once in the joined dataset. "
                'To take the latest row of each key, set keep: "last".',
                "/join/keep",
            )
        latest = keyed.unique(keys, keep="last", maintain_order=True)
        rows = mine.join(latest, on=keys, how="left", maintain_order="left")
        if not rows["right"].count():
            examples = (listed(as_label_text(each[0].drop_nulls().head(3))) for each in self.own_keys)
            raise InvalidRequest("No key has a match: one table has {}, and the joined one {}.".format(*examples), _ON)
        if with_unmatched:
            unmatched = latest.filter(~pl.col("right").is_in(rows["right"].drop_nulls().implode()))
            keyless = others.filter(pl.any_horizontal(pl.col(keys).is_null()))
            rows = pl.concat([rows, unmatched, keyless], how="diagonal")
        check_unpacked(8 * len(self.sources) * rows.height, self._limits, "/join")
        charge(8 * len(self.sources) * rows.height)
        return JoinedRows(self, rows["left"], rows["right"], rows.select(keys), self._fills())

    def alone(self, is_right: bool) -> Table:
        """One table's rows, under the names that its columns have in the join."""
        keys = self.right_keys if is_right else self.left_keys
        places = pl.int_range(keys.height, eager=True)
        left, right = (places.clear(keys.height), places) if is_right else (places, places.clear(keys.height))
        return JoinedRows(self, left, right, keys, {}).table

    def _fills(self) -> dict[str, Label]:
        columns = pl.DataFrame(schema=dict.fromkeys(self.sources, pl.String))
        fills = self.join.fill.items()
        return {find_column(columns, name, pointer_to("join", "fill", name)).name: value for name, value in fills}


@dataclass(frozen=True)
class JoinedRows:
    pair: TablePair
    left: pl.Series  # each row's place in that table, or null
    right: pl.Series
    keys: pl.DataFrame
    fills: Mapping[str, Label]

    @property
    def n_rows(self) -> int:
        return len(self.left)

    @property
    def table(self) -> Table:
        return Table(list(self.pair.sources), [self])

    @property
    def positions(self) -> pl.Series:
        """In the caller's data. The rows that only the joined dataset has come after all others."""
        return self.left.fill_null(self.right + self.pair.left.n_rows)

    def read(self, columns: Sequence[str] | None) -> pl.DataFrame:
        pair = self.pair
        wanted = {name: pair.sources[name] for name in (pair.sources if columns is None else columns)}
        found: dict[str, pl.Series] = {}
        for is_right, table, rows in ((False, pair.left, self.left), (True, pair.right, self.right)):
            if names := {name: own for name, (side, own) in wanted.items() if side == is_right}:
                frame = _gathered(table.read(list(names.values())), rows)
                found |= {name: _filled(frame[own], rows, self.fills.get(name)) for name, own in names.items()}
        for own, key in zip(pair.own_keys[0], self.keys, strict=True) if self.left.has_nulls() else ():
            found |= {name: _like(key, own) for name, source in wanted.items() if source == (False, own.name)}
        return pl.DataFrame({name: found[name] for name in wanted})

    def is_absent(self, name: str) -> pl.Series:
        """The rows that the table with this column lacks, unless `fill` gives them a value."""
        return (self.right if self.pair.sources[name][0] else self.left).is_null() & (name not in self.fills)

    def shared_keys(self, rows: pl.Series) -> pl.Series | None:
        """The key of each of these rows, if some that the joined dataset gives values to have the same one."""
        keys = self.keys[rows]
        counted = (keys if self.fills else keys.filter(self.right.gather(rows).is_not_null())).drop_nulls()
        if counted.n_unique() == counted.height:
            return None
        return as_label_text(joint_keys(keys.get_columns(), _ON)).fill_null("row " + rows.cast(pl.String))


def _gathered(frame: pl.DataFrame, rows: pl.Series) -> pl.DataFrame:
    """A join repeats a cell for each row with its key, so two small tables could make a huge one."""
    for column in frame.select(pl.selectors.string(), pl.selectors.list()):
        sizes = (column.str.len_bytes() if column.dtype == pl.String else 8 * column.list.len()).cast(pl.Int64)
        if sizes.gather(rows).sum() > _FREE_BYTES + _BYTES_PER_ROW * len(rows) + _MOST_REPEATS * sizes.sum():
            raise OverLimit(
                f"The join would repeat the long values of {quoted(column.name)} over {_MOST_REPEATS} times each. "
                f"Use a column of short ids, of up to {_BYTES_PER_ROW} bytes, in its place.",
                "/join",
            )
    return frame[rows]


def _like(key: pl.Series, own: pl.Series) -> pl.Series:
    """In the type that the first table has for it, if that holds the other's values too."""
    typed = key.cast(own.dtype, strict=False)
    return typed if typed.cast(key.dtype, strict=False).equals(key) else key


def _filled(column: pl.Series, rows: pl.Series, value: Label | None) -> pl.Series:
    """With the value where there are no `rows`. A gap in a row that has a match stays one."""
    if value is None:
        return column
    pointer, kind, text = pointer_to("join", "fill", column.name), column_type(column.dtype), label_text(value)
    if kind in ("date", "other"):
        raise InvalidRequest(
            f"fill takes numbers, text and booleans, which {quoted(column.name)} does not hold.", pointer
        )
    if kind == "boolean" and text.lower() in ("0", "1", "false", "true"):
        value = text.lower() in ("1", "true")
    elif kind != "number" or isinstance(value, str) or abs(value) >= EXACT_BELOW:
        column, value = as_label_text(as_plain_text(column)), text
    return pl.select(pl.when(rows.is_null()).then(pl.lit(value)).otherwise(column).alias(column.name)).to_series()


def _keys(table: Table, join: Join, whose: str) -> list[pl.Series]:
    frame = read_named(table, join.keys)
    try:
        return [find_column(frame, name, _ON) for name in join.keys]
    except InvalidRequest as error:
        raise InvalidRequest(f"In the {whose} table: {error.detail}", _ON) from None


def _comparable(one: pl.Series, other: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Keys are compared as labels are, so that 1, 1.0 and "1" match."""
    if "date" in (column_type(one.dtype), column_type(other.dtype)):
        if one.dtype == other.dtype:
            return one, other
        times = [as_order(each, _ON, "dates, as the other table's key does") for each in (one, other)]
        if any(column_type(each.dtype) != "date" for each in times):
            raise InvalidRequest(f"The key {quoted(one.name)} holds dates in one table, and numbers in the other.", _ON)
        return times[0].cast(pl.Datetime("us")), times[1].cast(pl.Datetime("us"))
    for text, numbers in ((one, other), (other, one)):
        if text.dtype == pl.String and numbers.dtype.is_numeric():
            refuse_lost_zeros(text, numbers, _ON)
    one, other = as_keys(one, _ON), as_keys(other, _ON)
    return (one, other) if one.dtype == other.dtype else (one.cast(pl.String), other.cast(pl.String))
