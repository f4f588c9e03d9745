"""Data that looks like layout, and layout that looks like data."""

import json

import numpy as np
import pandas as pd
import pytest

from evalserve_service.schemas.errors import InvalidRequest
from evalserve_service.schemas.labels import as_label_text
from evalserve_service.tables.columns import as_numbers, find_column
from harness.sample_files import read, workbook, written

CALLS = np.random.default_rng(0).integers(2, size=(200, 2))


@pytest.mark.parametrize(
    "content",
    [
        pd.DataFrame(CALLS).to_csv(index=False),
        pd.DataFrame(CALLS).to_csv(),
        written(pd.DataFrame(CALLS).to_excel, engine="xlsxwriter"),
        pd.DataFrame(np.array(["a", "b"])[CALLS], columns=["a", "b"]).to_csv(index=False),
    ],
    ids=["numbers", "index", "xlsx", "text"],
)
def test_a_row_that_equals_the_header_can_be_data(content):
    assert read(content, header=True).shape == (200, 2)


@pytest.mark.parametrize(
    "content", ["0,1\n1,1\n0,0\n1,0\n", "0,1\n0,0\n0,0\n", "0,1,2\n2,2,1\n0,0,1\n", "a,b\nb,b\na,a\n"]
)
def test_a_first_row_that_counts_the_columns_may_be_classes(content):
    with pytest.raises(InvalidRequest, match="header"):
        read(content)
    assert read(content, header=False).height == content.count("\n")


@pytest.mark.parametrize("content", ["0,1\n0.2,0.8\n0.9,0.1\n", "0,1,2\n0,1,0\n1,0,0\n", ",0,1\n0,1,1\n1,0,1\n"])
def test_a_first_row_that_is_unlike_the_rest_is_pandas_header(content):
    assert read(content).columns[:2] == ["0", "1"]


def test_a_repeated_header_of_a_text_table_is_left_out():
    assert read("truth,call\ncat,dog\ntruth,call\ndog,dog\n").rows() == [("cat", "dog"), ("dog", "dog")]


def test_a_decimal_comma_in_text_leaves_a_workbooks_own_numbers_alone():
    table = read(workbook(data=[["y", "dose"], [1.234, "0,5"], [2.345, "1,5"]]))
    assert table.rows() == [(1.234, 0.5), (2.345, 1.5)]


def test_json_numbers_among_decimal_commas_are_never_thousands():
    content = json.dumps([{"s": 1.234}, {"s": "0,5"}, {"s": 2.345}])
    with pytest.raises(InvalidRequest, match="decimal"):
        as_numbers(read(content)["s"], "/scores")
    assert read(content, decimal=",")["s"].to_list() == [1.234, 0.5, 2.345]


@pytest.mark.parametrize(
    ("separator", "cell"), [(",", "a;b;c\nd;e;f\ng;h;i"), (",", 'a = "0";\nb|c'), (";", "St, 0\nBern, CH\nx, y")]
)
@pytest.mark.parametrize("rows", [2, 5, 1000])
def test_marks_inside_quoted_cells_are_no_separators(separator, cell, rows):
    frame = pd.DataFrame({"y": np.arange(rows) % 2, "text": cell})
    assert read(frame.to_csv(index=False, sep=separator)).rows() == list(frame.itertuples(index=False, name=None))


def test_one_column_of_decimal_commas():
    with pytest.raises(InvalidRequest, match="decimal"):
        read("s\n0,5\n0,25\n")
    assert read("s\n0,5\n0,25\n", decimal=",")["s"].to_list() == [0.5, 0.25]


@pytest.mark.parametrize(("rows", "summary", "digits"), [(30, "mean", 2), (30, "mean", 15), (4, "sum", 15)])
def test_a_summary_row_without_a_name_is_pointed_out(rows, summary, digits):
    frame = pd.DataFrame({"y": np.arange(rows) % 2, "p": np.linspace(0.1, 0.83, rows)})
    content = frame.to_csv(index=False) + "\n" + ",".join(str(round(value, digits)) for value in frame.agg(summary))
    with pytest.raises(InvalidRequest, match=f"{summary} of column 'y'.*skip_footer"):
        read(content)
    assert read(content, skip_footer=1).height == rows


def test_ordinary_last_rows_are_no_summaries():
    rng = np.random.default_rng(0)
    for rows in rng.integers(4, 12, 300):
        frame = pd.DataFrame({"y": rng.integers(2, size=rows), "p": rng.random(rows).round(1)})
        assert read(frame.to_csv(index=False)).height == rows


def test_a_nameless_column_of_flags_is_no_index():
    assert read(",s\n" + "1,0.5\n0,0.2\n" * 3).columns == ["column 1", "s"]


def test_a_header_that_was_read_as_data_is_pointed_out():
    with pytest.raises(InvalidRequest, match=r"Data row 1 .* skip_rows"):
        find_column(read("Report,today\ntruth,pred\ncat,dog\n"), "truth", "/labels")


def test_an_accent_is_the_same_in_both_unicode_forms():
    table = read("cafe\u0301,n\ncaf\u00e9,1\ncafe\u0301,2\n")
    assert as_label_text(find_column(table, "caf\u00e9", "/labels")).to_list() == ["caf\u00e9"] * 2
