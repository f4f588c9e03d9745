import csv
import io
import json

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from evalserve_service.tables.export import export_pieces
from harness.sample_files import TABLE, read


def export_table(table, format):
    return b"".join(export_pieces([table[:1], table[1:]], format))


def csv_rows(table):
    return list(csv.reader(io.StringIO(export_table(table, "csv").decode(), newline="")))


@pytest.mark.parametrize("format", ["csv", "json", "parquet"])
def test_a_download_reads_back(format):
    assert_frame_equal(read(export_table(TABLE, format)), TABLE, check_exact=True)


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1"])
def test_no_label_or_name_runs_as_a_formula(text, dtype):
    assert csv_rows(pl.DataFrame({text: pl.Series([text, "a"], dtype=dtype)})) == [[f"'{text}"], [f"'{text}"], ["a"]]


def test_nor_where_a_spreadsheet_splits_on_semicolons():
    assert csv_rows(pl.DataFrame({"label": ["a;=1+1"]}))[1] == ["a;'=1+1"]


def test_negative_numbers_stay_numbers():
    table = pl.DataFrame({"label": ["-1", "+1", "-1.5e-3", "-"], "score": [-0.5, -1.0, 2.0, 0.0]})
    assert csv_rows(table)[1:] == [["-1", "-0.5"], ["+1", "-1.0"], ["-1.5e-3", "2.0"], ["-", "0.0"]]


def test_lists_and_infinity():
    table = pl.DataFrame({"list": [[1, 2]], "score": [float("inf")]})
    assert csv_rows(table)[1] == ["[1,2]", "inf"]
    assert json.loads(export_table(table, "json")) == [{"list": [1, 2], "score": None}]


@pytest.mark.parametrize("format", ["json", "csv"])
def test_rows_that_share_a_long_text_go_out_in_small_pieces(format):
    frame = pl.DataFrame({"label": pl.Series(["x" * 100_000, None]).gather([0, 1] * 600)})
    sizes = list(map(len, export_pieces([frame], format)))
    assert max(sizes) < 20e6 < 60e6 < sum(sizes)
