import csv
import gzip
import io
import random
from datetime import date, datetime
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from evalserve_service.schemas.datasets import ReadOptions
from evalserve_service.schemas.errors import InvalidRequest
from evalserve_service.tables.columns import as_numbers
from harness.sample_files import CSV, TABLE, read, read_with_notes

HEADER, *LINES = CSV.splitlines()
GERMAN = CSV.replace(",", ";").replace(".", ",")
PANDAS = pd.DataFrame(TABLE.to_dict(as_series=False))


def from_r(separator, corner):
    rows = [
        separator.join([f'"{i}"', f'"{a}"', str(b), str(c), f'"{d}"']) for i, (a, b, c, d) in enumerate(TABLE.rows(), 1)
    ]
    return "\n".join([separator.join(corner + [f'"{name}"' for name in TABLE.columns]), *rows])


SAME = {
    "clean": CSV,
    "no last line end": CSV.rstrip(),
    "bom": CSV.encode("utf-8-sig"),
    "windows": CSV.replace("\n", "\r\n").encode("cp1252"),
    "old mac line ends": CSV.replace("\n", "\r"),
    "doubled carriage returns": CSV.replace("\n", "\r\r\n"),
    "excel unicode text": CSV.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "big-endian": ("\ufeff" + CSV).encode("utf-16-be"),
    "semicolons": CSV.replace(",", ";"),
    "pipes": CSV.replace(",", "|"),
    "decimal commas": GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "quoted decimal commas": TABLE.write_csv(decimal_comma=True),
    "padded": CSV.replace(",", " , "),
    "no-break spaces": CSV.replace(",", "\u00a0,"),
    "quoted": TABLE.write_csv(quote_style="always"),
    "quoted and padded": TABLE.write_csv(quote_style="always").replace(",", " , "),
    "empty rows": "\n\n" + CSV.replace("\n", "\n\n", 5) + ",,,\n  \n,\n\n",
    "spare separator": CSV.replace("\n", ",\n"),
    "spare separator in the header": CSV.replace("\n", ",\n", 1),
    "spare separator in the rows": HEADER + "\n" + ",\n".join(LINES) + ",\n",
    "empty first column": "".join(f",{line}\n" for line in CSV.splitlines()),
    "title": "Model export\n\n" + CSV,
    "padded title": "Model export,,,\n,,,\n" + CSV,
    "title with a comma": "Export, final\n" + GERMAN,
    "comments": "# model 7, 2024\n# scores\n" + CSV,
    "separator hint": "sep=;\r\n" + GERMAN,
    "joined files": "\n".join([HEADER, *LINES[:7], HEADER, *LINES[7:]]),
    "pandas": PANDAS.to_csv(),
    "pandas twice": pd.read_csv(io.StringIO(PANDAS.to_csv())).to_csv(),
    "write.csv": from_r(",", ['""']),
    "write.table": from_r(" ", []),
    "aligned": PANDAS.to_string(index=False),
    "aligned with an index": PANDAS.to_string(),
    "single spaces": CSV.replace(",", " "),
    "gzip": gzip.compress(GERMAN.encode("cp1252")),
}


@pytest.mark.parametrize("form", SAME)
def test_a_file_as_people_save_it_gives_the_clean_table(form):
    assert_frame_equal(read(SAME[form]), TABLE, check_exact=True)


def test_read_as_tells_what_was_used():
    _, read_as = read_with_notes(gzip.compress(("Export\n\n" + GERMAN).encode("cp1252")))
    used = {"gzip": True, "separator": ";", "decimal": ",", "encoding": "cp1252", "skip_rows": 2}
    assert read_as.model_dump(include=set(used)) == used


UNCLEAR = {
    "wide title": ("Exported by,ann\n" + CSV, "Line 2 .* skip_rows to 1", {"skip_rows": 1}),
    "padded wide title": ("Exported,2024,,\n,,,\n" + CSV, "skip_rows", {"skip_rows": 2}),
    "named totals": (CSV + "Total,19.2,,\n", "row 41 .*'Total'.* skip_footer to 1", {"skip_footer": 1}),
    "totals of all": (CSV + f"All sites,,{TABLE['age'].sum()},\n", "'All sites'", {"skip_footer": 1}),
    "two summary rows": (CSV + "Sum,19.2,,\n\nMean,0.5,,\n", "skip_footer to 2", {"skip_footer": 2}),
    "bare totals": (
        CSV + f",{TABLE['risk'].sum():.2f},{TABLE['age'].sum()},\n",
        "sum of column 'risk'",
        {"skip_footer": 1},
    ),
    "units": (CSV.replace("\n", "\n,-,years,\n", 1), "'years'.* skip_rows_after_header", {"skip_rows_after_header": 1}),
    "footer": (CSV + "(40 rows)\n", "Line 42 .* skip_footer", {"skip_footer": 1}),
    "utf-16 without a mark": (CSV.encode("utf-16-le"), "encoding", {"encoding": "utf-16-le"}),
}


@pytest.mark.parametrize("form", UNCLEAR)
def test_what_is_unclear_is_refused_with_the_option_that_fixes_it(form):
    content, message, options = UNCLEAR[form]
    with pytest.raises(InvalidRequest, match=message):
        read(content)
    assert_frame_equal(read(content, **options), TABLE)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,c\n1,2,3\n\n4,5\n6,7,8\n", "Line 4 .* 2 cells where 3"),
        ("a,b,c\n1,2,3\n4,5\n", "Line 3 .* 2 cells where 3"),
        ("a,b,c\n1,2,\n4,0,5,\n", "Line 3 .* 4 cells where 3"),
        ('a,b\n"x\ny",2\n1,2,3\n', "Line 4 .* 3 cells where 2"),
        ("id,score\n1,0,5\n2,0,7\n3,0,1\n", "Line 2 .* 3 cells where 2"),
        ("a,b\n" + "1,2,\n" * 200 + "1,2,5\n", "Line 202"),
        ("a,b\n" + "1,x\n" * 200 + '2,"open\n3,y\n', "Line 202 has a quotation mark"),
        ("1,0.25\n0,0.5\n1,0.75\n", "Line 1 holds data"),
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("a,b\n,\n", "no rows"),
        (b"\x89PNG\r\n\x1a\n" + bytes(40), "not CSV"),
        (gzip.compress(CSV.encode(), mtime=0)[:-20], "gzip"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "without a password"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_broken_file_is_refused_with_its_line(content, message):
    with pytest.raises(InvalidRequest, match=message):
        read(content)


@pytest.mark.parametrize("encoding", ["rot13", "zlib", "nonesuch", "ascii", "idna"])
def test_a_wrong_encoding_is_refused(encoding):
    with pytest.raises(InvalidRequest, match="encoding"):
        read(CSV, encoding=encoding)


@pytest.mark.parametrize("label", ["é", "µ°", "±§¶©®", "€ “x”", "Ñ", "日本", "Ünïcödé", "да", "✓"])
def test_short_text_keeps_its_letters(label):
    for encoding in ("utf-8", "utf-16", "cp1252"):
        if label.encode(encoding, "ignore").decode(encoding) == label:
            assert read(f"a,b\n{label},1\n".encode(encoding))["a"].to_list() == [label]


def column(cells, separator=";", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(
        [["k", "v"], *(["k" + str(i), cell] for i, cell in enumerate(cells))]
    )
    return read(text.getvalue(), **options)["v"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["007", "7", "70"], ["007", "7", "70"]),
        (["1"] * 300 + ["01"], ["1"] * 300 + ["01"]),
        (["9007199254740993", "NA"], [9007199254740993, None]),
        (
            ["12345678901234567890123", "12345678901234567890124"],
            ["12345678901234567890123", "12345678901234567890124"],
        ),
        (["+1", "-1"], [1, -1]),
        (["1"] * 300 + ["1.5"], [1.0] * 300 + [1.5]),
        (["0.5"] * 300 + ["NA", "NaN", "n/a", "null", ""], [0.5] * 300 + [None] * 5),
        (["0.5", "NaN", "1e-3", "Inf"], [0.5, None, 0.001, float("inf")]),
        (["None", "NA", "null", ""], ["None", "NA", "null", None]),
        (["TRUE", "False", "NA"], [True, False, None]),
        (["1,234.5", "12,000"], [1234.5, 12000.0]),
        (["1.234,5", "12.000"], [1234.5, 12000.0]),
        (["1.234.567", "1.000"], [1234567, 1000]),
        (["1 234,5", "1'000"], [1234.5, 1000.0]),
        (["0,125", "1,234", "1,5E-03"], [0.125, 1.234, 0.0015]),
        (["\u22120.5", "2"], [-0.5, 2.0]),
        (["12.3%", "70 %"], [0.123, 0.7]),
        (["$1,200.50", "-$3"], [1200.5, -3.0]),
        (["$1", "2 €"], ["$1", "2 €"]),
        (["2024-01-31", "NA"], [date(2024, 1, 31), None]),
        (["1/2/2024", "1/31/2024"], [date(2024, 1, 2), date(2024, 1, 31)]),
        (["01/02/24", "31/01/24"], [date(2024, 2, 1), date(2024, 1, 31)]),
        (["31/01/2024", "31/01/24"], ["31/01/2024", "31/01/24"]),
        (["01.02.2024"], [date(2024, 2, 1)]),
        (["5 March 2024", "6 Mar 2024"], [date(2024, 3, 5), date(2024, 3, 6)]),
        (["01/02/2024", "03/04/2024"], ["01/02/2024", "03/04/2024"]),
        (
            ["2024-01-31T10:00:00+02:00", "2024-01-31 09:00:00.5Z"],
            [datetime(2024, 1, 31, 8), datetime(2024, 1, 31, 9, 0, 0, 500_000)],
        ),
        (["1/31/2024 1:05 PM", "2/1/2024"], [datetime(2024, 1, 31, 13, 5), datetime(2024, 2, 1)]),
    ],
    ids=lambda cells: str(cells[-1]),
)
def test_cells_get_their_values(cells, expected):
    found = column(cells).to_list()
    assert [(value, type(value)) for value in found] == [(value, type(value)) for value in expected]


@pytest.mark.parametrize(
    ("cell", "separator", "point", "comma"), [("1,234", ",", 1234, 1.234), ("1.234", ";", 1.234, 1234)]
)
def test_thousands_or_a_fraction_is_never_guessed(cell, separator, point, comma):
    with pytest.raises(InvalidRequest, match=f"row 2 holds '{cell}'.* decimal"):
        column(["7", cell], separator)
    assert [column(["7", cell], separator, decimal=mark)[1] for mark in ".,"] == [point, comma]


def test_other_columns_settle_the_decimal_mark():
    assert read("a;b\n1.234;0,5\n").row(0) == (1234, 0.5)
    assert read("a;b\n1.234;0.5\n").row(0) == (1.234, 0.5)
    assert read("a,b\n1.234,7\n").row(0) == (1.234, 7)


def test_a_bad_cell_among_decimal_commas_is_the_one_named():
    cells = column(["0,5", "1,25", "#DIV/0!", "0,75"])
    with pytest.raises(InvalidRequest, match="row 3 holds '#DIV/0!'"):
        as_numbers(cells, "/scores")
    assert as_numbers(cells[[0, 1, 3]], "/scores").to_list() == [0.5, 1.25, 0.75]


def test_mixed_decimal_marks_are_not_read():
    with pytest.raises(InvalidRequest, match="'1,25'"):
        as_numbers(column(["0.5", "1,25", "1.234"]), "/scores")


def test_own_missing_values():
    table = read("a,b,c\n?,-999,0.25\nx,2,-999.0\ny,?,1\n", missing=["?", "-999"])
    assert table.rows() == [(None, None, 0.25), ("x", 2, None), ("y", None, 1)]


def test_day_first_settles_dates():
    assert [column(["01/02/2024"], day_first=first)[0].month for first in (True, False)] == [2, 1]


def test_twin_headers_are_both_renamed():
    assert read("p,y,p,p (1),,^.*$,*\nx,2,3,4,5,6,7\n").columns == [
        "p (2)",
        "y",
        "p (3)",
        "p (1)",
        "column 5",
        "^.*$",
        "*",
    ]


def test_an_unnamed_first_column_is_kept_unless_it_is_row_numbers():
    assert read(",mpg\nMazda,21\nDatsun,22\n").columns == ["column 1", "mpg"]
    assert read(",0,1\n0,0.5,1\n1,0.25,0\n").columns == ["0", "1"]


@pytest.mark.parametrize(
    "content",
    [
        "grade,score\nGood,1\nPoor,5\nGood,2\nAverage,3.5\n",
        "operation,days,note\nHip,4,\nSpine,9,x\nHand,1,\nTotal knee,5,\n",
        "y,p\n0,0\n0,0\n1,1\n0,0\n0,0\n1,1\n",
        "site,y,s,age\nNorth,0,0.1,50\nSouth,1,0.8,61\nEast,0,0.3,47\nAll Saints,1,0.7,\n",
        "kind,v\nTotal,1\nPartial,2\nPartial,2\nTotal,9\n",
    ],
)
def test_a_last_row_that_only_resembles_totals_is_kept(content):
    assert read(content).height == content.count("\n") - 1


def test_skip_footer_zero_keeps_totals():
    assert read(CSV + "Total,19.2,,\n", skip_footer=0).height == 41


@pytest.mark.parametrize("seed", range(30))
def test_what_was_written_comes_back_with_and_without_the_quick_way_for_fractions(seed, monkeypatch):
    rng = random.Random(seed)
    words = ["a", "b c", "x,y", "x;y", 'say "hi"', "two\nlines", "é", "x^y", "C:\\data", None]
    makers = [lambda: rng.choice(words), lambda: rng.randint(-9, 9), lambda: rng.choice([rng.gauss(0, 1e3), None])]
    columns = {f"c{i}": [make() for _ in range(150)] for i, make in enumerate(rng.choices(makers, k=rng.randint(1, 4)))}
    table = pl.DataFrame({"key": [f"k{i}" for i in range(150)], **columns})
    content = table.write_csv(separator=rng.choice(",;\t"), line_terminator=rng.choice(["\n", "\r\n"]))
    assert_frame_equal(read(content), table, check_exact=True)
    monkeypatch.setattr("evalserve_service.tables.cells._fractions", lambda _: None)
    assert_frame_equal(read(content), table, check_exact=True)


def test_every_read_option_is_documented():
    page = (Path(__file__).parents[2] / "docs/datasets.md").read_text()
    assert [name for name in ReadOptions.model_fields if f"| `{name}` |" not in page] == []
