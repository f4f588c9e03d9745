"""Tables come back as they went in, and their digest depends on their content alone."""

from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from evalserve_service.evaluation.provenance import table_sha256
from evalserve_service.runs.store.packed_tables import pack_table, unpack_table

TABLE = pl.DataFrame(
    {
        "whole": [1, None, 2**53 + 1],
        "fraction": [0.1, None, float("inf")],
        "flag": [True, None, False],
        "text": ["a", None, "a text that is too long to be held in its view"],
        "level": pl.Series(["b", None, "a"], dtype=pl.Enum(["b", "a", "absent"])),
        "day": [date(2024, 2, 29), None, date(1900, 1, 1)],
    }
)


@pytest.mark.parametrize("table", [TABLE, pl.concat([TABLE, TABLE], rechunk=False)[2:5], TABLE.clear(), pl.DataFrame()])
def test_a_table_comes_back_with_its_digest(table):
    back = unpack_table(pack_table(table))
    assert_frame_equal(back, table, check_exact=True)
    assert table_sha256(back) == table_sha256(table)


@pytest.mark.parametrize("column", TABLE.columns)
def test_each_column_counts_in_the_digest(column):
    changed = (TABLE.with_columns(pl.col(column).reverse()), TABLE.rename({column: "other"}))
    assert len({table_sha256(table) for table in (TABLE, *changed)}) == 3


def test_rows_that_were_left_out_are_not_stored():
    table = pl.DataFrame({"text": [f"a text that is long enough to lie in a buffer, {i**5}" for i in range(10_000)]})
    assert len(pack_table(table.gather_every(5000))) < len(pack_table(table)) / 20
