from datetime import date

import polars as pl
import pytest

from evalserve_service.schemas.errors import InvalidRequest
from evalserve_service.tables.columns import as_numbers, as_order, find_column, refuse_stray_words
from evalserve_service.tables.describe import describe_columns
from evalserve_service.tables.filters import rows_where


def test_a_name_matches_exactly_before_it_matches_loosely():
    table = pl.DataFrame({"Risk": [1], "risk": [2], "Site": [3], "tags": [[1]]})
    assert [find_column(table, name, "/x")[0] for name in ("Risk", "risk", " SITE ")] == [1, 2, 3]
    for name, message in {"RISK": "any of the columns", "age": "'Risk', 'risk', 'Site'", "tags": "lists"}.items():
        with pytest.raises(InvalidRequest, match=message):
            find_column(table, name, "/x")


@pytest.mark.parametrize("cells", [["1", " 0 ", "NA"], [1, 0, None], [1.0, 0.0, float("nan")], [True, False, None]])
def test_as_numbers(cells):
    assert as_numbers(pl.Series(cells), "/x").to_list() == [1, 0, None]


@pytest.mark.parametrize("cells", [["1", "high"], [1.0, float("inf")], ["1", "-inf"]])
def test_as_numbers_names_the_row_in_the_whole_table(cells):
    with pytest.raises(InvalidRequest, match=r"'risk' .* row 8 holds"):
        as_numbers(pl.Series("risk", cells), "/x", rows=pl.Series([3, 7]))


@pytest.mark.parametrize(
    "cells",
    [
        ["1.5", "2", "?", "3"],
        ["1,5", "2,5", "n.d."],
        ["<0.1", "0.2", "0.3"],
        ["(1)", "2", "3"],
        ["<LOD"] * 50 + [str(i) for i in range(20)],
        [f"{i}.5" for i in range(30)],
    ],
)
def test_a_number_column_does_not_become_a_category(cells):
    with pytest.raises(InvalidRequest, match="numbers"):
        refuse_stray_words(pl.Series("v", cells), "/x")
    assert describe_columns(pl.DataFrame({"v": cells}))[0].note.startswith("Column 'v'")


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "008"],
        ["0", "1", "2", "3+"],
        ["a", "b", "1"],
        ["1.0", "1.1"],
        ["NA", "NA"],
        [f"{prefix}{i}" for prefix in ("2", "4", "V") for i in range(10)],
    ],
)
def test_codes_and_scales_are_categories(cells):
    assert describe_columns(pl.DataFrame({"v": cells}))[0].note is None


@pytest.mark.parametrize(
    "cells",
    [
        ["10", "9", "011"],
        ["2024-01", "2023-12", "2024-02"],
        ["12/31/2023", "2/1/2023", "1/15/2024"],
        ["2024-01-02T10:00:00Z", "2024-01-02T11:00:00+02:00", "2024-01-03T00:00:00Z"],
        [date(2024, 1, 2), date(2023, 5, 5), date(2024, 2, 1)],
    ],
)
def test_rows_are_ordered_by_value(cells):
    assert as_order(pl.Series(cells), "/x").arg_sort().to_list() == [1, 0, 2]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/01/2024", "01/02/2024"], "row 2 holds '01/02/2024'.* day_first"),
        (["2024-01-02", "2024-02-30"], "row 2 holds '2024-02-30'"),
        (["May", "June"], "row 1 holds 'May'"),
        (["1", "2", "three"], "row 3 holds 'three'"),
    ],
)
def test_text_is_never_ordered_by_the_alphabet(cells, message):
    with pytest.raises(InvalidRequest, match=message):
        as_order(pl.Series(cells), "/x")


@pytest.mark.parametrize(
    ("cells", "message"),
    [(["unknown", "2024-01-31", "2024-02-01"], "row 1 holds 'unknown'"), (["01/02/2024", "03/04/2024"], "day_first")],
)
def test_a_date_column_does_not_become_a_category(cells, message):
    with pytest.raises(InvalidRequest, match=message):
        refuse_stray_words(pl.Series(cells), "/x")


def test_a_filter_on_booleans_may_spell_them_as_the_file_did():
    assert rows_where(pl.DataFrame({"kept": [True, False]}), {"kept": ["TRUE"]}).to_list() == [True, False]


def test_rows_where():
    table = pl.DataFrame({"fold": [1.0, 2.0, 1.0, None], "part": ["test", "test", "Test", "train"]})
    assert rows_where(table, {"FOLD": ["1", None]}).to_list() == [True, False, True, True]
    assert rows_where(table, {"fold": [1], "part": ["test", "Test"]}).to_list() == [True, False, True, False]
    with pytest.raises(InvalidRequest, match="'Test'"):
        rows_where(table, {"part": ["test"]})
    with pytest.raises(InvalidRequest, match="No row is left"):
        rows_where(table, {"fold": [3]})
