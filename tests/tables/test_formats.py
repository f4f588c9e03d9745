import gzip
import io
import json
import tracemalloc
import zipfile
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal
from sklearn.datasets import dump_svmlight_file

from evalserve_service.schemas.errors import InvalidRequest, OverLimit, TooLarge
from evalserve_service.schemas.limits import Limits
from evalserve_service.tables import archives
from evalserve_service.tables.columns import as_numbers
from harness.sample_files import (
    ARFF,
    CSV,
    TABLE,
    old_workbook,
    read,
    read_with_notes,
    rezipped,
    workbook,
    written,
    zipped,
)

PANDAS = pd.DataFrame(TABLE.to_dict(as_series=False))
ROWS = [TABLE.columns, *TABLE.rows()]
SAME = {
    "csv": CSV.encode(),
    "parquet": written(TABLE.write_parquet),
    "parquet with an index": written(PANDAS.set_axis(np.arange(40) ** 2).to_parquet),
    "parquet categories": written(TABLE.with_columns(pl.col(pl.String).cast(pl.Categorical)).write_parquet),
    "parquet float32": written(TABLE.with_columns(pl.col("risk").cast(pl.Float32)).write_parquet),
    "parquet of delta-encoded text": written(
        lambda file: pq.write_table(
            TABLE.to_arrow(),
            file,
            use_dictionary=False,
            column_encoding={"outcome": "DELTA_BYTE_ARRAY", "site": "DELTA_LENGTH_BYTE_ARRAY"},
        )
    ),
    "parquet in a zip": zipped({"out/_SUCCESS": "", "out/.part.crc": "x", "out/part": written(TABLE.write_parquet)}),
    "csv in a zip": zipped({"a/": "", "a/t.csv": CSV, "__MACOSX/a/._t.csv": "x", "README.txt": "Read me"}),
    "xls": old_workbook(ROWS),
    "xlsx in a zip": zipped({"book.xlsx": workbook(data=ROWS)}),
    "json from MLflow": json.dumps({"dataframe_split": PANDAS.to_dict("split"), "params": {}}),
    "arrow": written(TABLE.write_ipc),
    "arrow categories": written(
        TABLE.with_columns(pl.col(pl.String).cast(pl.Categorical)).write_ipc, compression="zstd"
    ),
    "arrow stream": written(TABLE.write_ipc_stream, compression="lz4"),
    "feather": written(PANDAS.astype({"site": "category"}).to_feather),
    "json": written(TABLE.write_json),
    "json with a bom": TABLE.write_json().encode("utf-8-sig"),
    "json columns": json.dumps(TABLE.to_dict(as_series=False), indent=2),
    "json wrapped": json.dumps({"count": 40, "rows": TABLE.to_dicts()}),
    "json of text": TABLE.cast(pl.String).write_json(),
    **{f"json {orient}": PANDAS.to_json(orient=orient) for orient in ("columns", "index", "split", "table")},
    "json lines": written(TABLE.write_ndjson),
    "json lines gzip": gzip.compress(TABLE.write_ndjson().replace("\n", "\r\n\r\n").encode()),
    "json lines with old line ends": TABLE.write_ndjson().replace("\n", "\r"),
    "xlsx": workbook(data=ROWS),
    "xlsx off the corner": workbook(3, 2, data=ROWS),
    "xlsx with a title": workbook(data=[["Model export"], [], *ROWS[:9], [], *ROWS[9:]]),
    "xlsx after an empty sheet": workbook(empty=[], data=ROWS),
    "xlsx from pandas": written(PANDAS.to_excel, engine="xlsxwriter"),
}


@pytest.mark.parametrize("form", SAME)
def test_every_format_gives_the_same_table(form):
    table, read_as = read_with_notes(SAME[form], filename="misnamed.txt")
    assert_frame_equal(table, TABLE, check_exact=True)
    assert read_as.format == {"json lin": "jsonl", "feather": "arrow"}.get(form[:8], form.split()[0])


@pytest.mark.parametrize("form", SAME)
def test_rows_and_columns_are_limited(form):
    with pytest.raises(OverLimit, match="EVALSERVE_MAX_ROWS"):
        read(SAME[form], Limits(max_rows=39))
    with pytest.raises(OverLimit, match="EVALSERVE_MAX_COLUMNS"):
        read(SAME[form], Limits(max_columns=3))
    assert read(SAME[form], Limits(max_rows=41, max_columns=5)).height == 40


def long_text(rows=200):
    return pl.DataFrame({"text": [f"{i}" + "x" * 100_000 for i in range(rows)]})


BOMBS = {
    "gzip": lambda: gzip.compress(b"a\n" + b"1" * 17 * 2**20, 1),
    "csv of empty lines": lambda: ",".join(f"c{i}" for i in range(500)) + "\n" + "1," * 499 + "1" + "\n" * 9_000 + "1",
    "zip": lambda: zipped({"a.csv": b"a\n" + b"1" * 17 * 2**20}),
    "libsvm": lambda: "1 1:1 9000:1\n" * 500,
    "json of sparse records": lambda: json.dumps([{f"c{i}": 1} for i in range(2_000)]),
    "parquet of one number": lambda: written(pl.select(a=pl.repeat(0, 3_000_000)).write_parquet),
    "parquet of long text": lambda: written(long_text().write_parquet),
    "parquet of one text": lambda: written(pl.select(a=pl.repeat("x" * 10_000, 2_000)).write_parquet),
    "parquet of a list": lambda: written(pl.select(a=pl.repeat(0, 3_000_000).implode()).write_parquet),
    "parquet of a list of one text": lambda: written(
        pl.select(a=pl.repeat("x" * 10_000, 2_000).implode()).write_parquet
    ),
    "arrow": lambda: written(long_text().write_ipc, compression="zstd"),
    "arrow stream": lambda: written(long_text().write_ipc_stream, compression="lz4"),
    "arrow of one text": lambda: written(pl.select(a=pl.repeat("x" * 10_000, 2_000)).write_ipc, compression="zstd"),
    "xlsx of long text": lambda: workbook(data=[[f"{i}" + "x" * 30_000] for i in range(600)]),
    "xlsx of one text": lambda: workbook(data=[["x" * 30_000]] * 600),
    "xlsx with a far cell": lambda: workbook(data=[["a"], *[[]] * 5_000, [None] * 500 + [1]]),
}


@pytest.mark.parametrize("form", BOMBS)
def test_a_small_file_that_unpacks_to_too_much_is_refused(form):
    content = BOMBS[form]()
    assert len(content) < 2**20
    with pytest.raises(TooLarge, match="EVALSERVE_MAX_BODY_MB"):
        read(content, Limits(max_body_mb=1))


def test_a_gzip_file_past_the_limit_is_not_held_in_memory():
    content = gzip.compress(bytes(2**23)) * 50
    tracemalloc.start()
    try:
        with pytest.raises(TooLarge, match="EVALSERVE_MAX_BODY_MB"):
            read(content, Limits(max_body_mb=20))
        assert tracemalloc.get_traced_memory()[1] < 100 * 2**20
    finally:
        tracemalloc.stop()


def test_a_file_that_is_measured_first_is_unpacked_whole(monkeypatch):
    monkeypatch.setattr(archives, "_KEPT_UNMEASURED", 2**20)
    content = np.random.default_rng(0).bytes(3 * 2**20 + 5)
    with zipfile.ZipFile(zipped := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", content)
    assert archives.gunzip(gzip.compress(content), Limits()) == content
    assert archives.unzip(zipped.getvalue(), Limits()) == (content, "a.csv")


@pytest.mark.parametrize("form", ["parquet", "arrow", "xlsx", "json"])
def test_a_file_cut_short_is_refused(form):
    with pytest.raises(InvalidRequest, match=r"damaged|malformed"):
        read(SAME[form][:300])


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (pa.array([Decimal("0.10"), None]), [0.1, None]),
        (pa.array([Decimal(2**53 + 1), None]), [2**53 + 1, None]),
        (pa.array([Decimal(10**20 + 1), None]), [str(10**20 + 1), None]),
        (pa.array([2**64 - 1, 1], pa.uint64()), [2**64 - 1, 1]),
        (pa.array([0.7, float("nan")], pa.float32()), [0.7, None]),
        (pa.array([1e-9, 1 / 3], pa.float32()), [float(np.float32(1e-9)), float(np.float32(1 / 3))]),
        (pa.array(np.array([0.5, 0.25], np.float16)), [0.5, 0.25]),
        (pa.array(np.array([0.8, 2049.0], np.float16)), [0.8, 2048]),
        (pa.array([Decimal(10**17 + i) for i in (1, 2)], pa.decimal128(38, 10)), [10**17 + 1, 10**17 + 2]),
        (pa.array([Decimal(f"1{'0' * 16}.{i}") for i in (1, 2)]), [f"1{'0' * 16}.1", f"1{'0' * 16}.2"]),
        (pa.array([Decimal(0), Decimal(10**20)], pa.decimal128(38, 10)), ["0", str(10**20)]),
        (pa.array([[(1, b"a")], None], pa.map_(pa.int8(), pa.binary())), [[{"key": 1, "value": "a"}], None]),
        (pa.array([[0.7, 0.3], [0.1, None]], pa.list_(pa.float32(), 2)), [[0.7, 0.3], [0.1, None]]),
        (pa.array([[[b"\xff"], None], []]), [[["ff"], None], []]),
        (pa.array([" 007 ", ""]), ["007", None]),
        (pa.array([b"cat", None]), ["cat", None]),
        (pa.array([b"\xff\x00", None]), ["ff00", None]),
        (pa.array([None, None]), [None, None]),
        (pa.array([3, 4]).dictionary_encode(), [3, 4]),
        (pa.array([datetime(2024, 7, 1, 12, tzinfo=ZoneInfo("Europe/Paris")), None]), [datetime(2024, 7, 1, 10), None]),
        (pa.array([timedelta(minutes=1.5), None]), [90, None]),
        (pa.array([time(9, 30), None]), ["09:30:00", None]),
        (pa.array([[1, 2], None]), [[1, 2], None]),
        (pa.array([["a", "b"], None]), [["a", "b"], None]),
    ],
    ids=lambda values: str(getattr(values, "type", "")),
)
def test_parquet_types(values, expected):
    content = written(lambda file: pq.write_table(pa.table({"key": [1, 2], "v": values}), file))
    assert read(content)["v"].to_list() == expected


def test_single_precision_keeps_its_order():
    around = np.float32(0.7).view(np.int32) + np.arange(-500, 500, dtype=np.int32)
    assert (read(written(pl.DataFrame({"v": around.view(np.float32)}).write_parquet))["v"].diff()[1:] > 0).all()


def test_records_within_records_become_columns():
    records = [{"y": "a", "p": {"cat": 0.25, "dog": 0.75}}, {"y": "b", "p": None}]
    for content in (json.dumps(records), written(pl.DataFrame(records).write_parquet)):
        assert read(content).to_dict(as_series=False) == {"y": ["a", "b"], "p.cat": [0.25, None], "p.dog": [0.75, None]}


def test_json_values_of_mixed_kinds():
    table = read('{"id": 123456789012345678901, "p": 1, "q": "NA"}\n{"id": 2, "p": NaN, "q": 0.5, "late": true}')
    assert table.rows() == [("123456789012345678901", 1, None, None), ("2", None, 0.5, True)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": 1}\n\n{"a": }\n', "line 3"),
        ('{"a": [1, 2], "b": [1]}', "'b' has 1 values"),
        ("[[1, 2], [3, 4]]", "Record 1"),
        ('[{"a": "\\ud800"}]', "cannot be read"),
        ("[" * 100_000, "cannot be read"),
        ("[]", "no rows"),
    ],
    ids=lambda value: value[:20],
)
def test_json_that_is_no_table_is_refused(content, message):
    with pytest.raises(InvalidRequest, match=message):
        read(content)


def test_a_workbook_loses_no_digit():
    rows = [
        ["p", "id", "day", "flag"],
        [0.1234567890123456, "007", date(2024, 2, 1), True],
        [1e-12, "8", date(2024, 1, 2), False],
    ]
    assert read(workbook(data=rows)).rows() == [tuple(row) for row in rows[1:]]


def test_a_workbooks_numbers_need_no_decimal_mark():
    assert read(workbook(data=[["a", "b"], [1.234, "0,5"]]), decimal=",").row(0) == (1.234, 0.5)


def test_a_workbooks_error_value_is_pointed_out():
    table = read(workbook(2, 1, data=[["y", "p"], [1, 0.5], [0, "#N/A"], [1, "#DIV/0!"], [0, 0.25]]))
    with pytest.raises(InvalidRequest, match="row 3 holds '#DIV/0!'"):
        as_numbers(table["p"], "/scores")


def test_sheets_by_name_and_position():
    content = workbook(Notes=[["read me"], ["first"]], Data=ROWS)
    assert read_with_notes(content)[1].sheets == ["Notes", "Data"]
    assert [read(content, sheet=sheet).height for sheet in (None, "data", "2")] == [40, 40, 40]
    assert read(content, sheet="1").height == 1
    with pytest.raises(InvalidRequest, match=r"'Train', 'Test' .* sheet"):
        read(workbook(Train=ROWS, Test=ROWS))
    with pytest.raises(InvalidRequest, match="'Notes', 'Data'"):
        read(content, sheet="Results")


def test_a_workbooks_totals_and_title():
    content = workbook(data=[["Exported", "today"], *ROWS, ["Total", 19.2]])
    with pytest.raises(InvalidRequest, match="skip_rows to 1"):
        read(content)
    with pytest.raises(InvalidRequest, match="skip_footer to 1"):
        read(content, skip_rows=1)
    assert_frame_equal(read(content, skip_rows=1, skip_footer=1), TABLE)


def test_a_time_far_ahead_stays_there():
    table = pa.table({"until": pa.array([datetime(9999, 12, 31)], pa.timestamp("us"))})
    content = written(
        lambda file: pq.write_table(table, file, use_deprecated_int96_timestamps=True, store_schema=False)
    )
    assert read(content).item() == datetime(9999, 12, 31)


def test_an_index_with_a_name_is_a_column():
    frame = pd.DataFrame({"y": [0, 1, 1]}, pd.RangeIndex(10, 16, 2, name="id"))
    assert read(written(frame.to_parquet)).to_dict(as_series=False) == {"y": [0, 1, 1], "id": [10, 12, 14]}


@pytest.mark.parametrize("error", [b"#SPILL!", b"#CALC!"])
def test_any_error_value_is_a_word_in_its_cell(error):
    content = rezipped(workbook(data=[["y", "p"], [1, 0.5], [0, "#DIV/0!"], [1, 0.25]]), b"#DIV/0!", error)
    assert read(content).rows() == [(1, "0.5"), (0, error.decode()), (1, "0.25")]


def test_a_workbooks_durations_and_times():
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        (sheet := book.add_worksheet()).write_row(0, 0, ["took", "at"])
        for column, (value, form) in enumerate([(1.5, "[h]:mm:ss"), (0.25, "h:mm")]):
            sheet.write(1, column, value, book.add_format({"num_format": form}))
    assert read(file.getvalue()).row(0) == (36 * 3600, "06:00:00")


def test_a_zip_of_two_tables_is_refused_with_their_names():
    with pytest.raises(InvalidRequest, match=r"'train\.csv', 'test\.csv'"):
        read(zipped({"train.csv": CSV, "test.csv": CSV}))


def test_arff():
    assert_frame_equal(read(ARFF.replace("\n", "\r\n").encode("cp1252")), TABLE, check_dtypes=False)
    head = (
        "@relation r\n@attribute 'a b' integer\n@attribute day DATE \"yyyy-MM-dd\"\n@attribute y {no,'y, s'}\n@data\n"
    )
    table = read(head + "1.5,2024-01-31,'y, s'\n% none\n?,?,no\n{1 2024-02-01}\n")
    assert table.columns == ["a b", "day", "y"]
    assert table.rows() == [(1.5, date(2024, 1, 31), "y, s"), (None, None, "no"), (0, date(2024, 2, 1), "no")]
    with pytest.raises(InvalidRequest, match=r"ARFF .* line 6"):
        read(head + "1,2024-01-31,maybe\n")


@pytest.mark.parametrize("zero_based", [False, True])
def test_libsvm_as_scikit_learn_writes_it(zero_based):
    x, y = np.array([[0, 0, 0], [0.5, 0, 2], [0, 1e-7, 0]]), [1, -1, 1]
    table = read(
        written(lambda file: dump_svmlight_file(x, y, file, zero_based=zero_based, comment="a", query_id=[7, 7, 8]))
    )
    assert table.columns == ["label", "qid", *(str(i + 1 - zero_based) for i in range(3))]
    assert table.rows() == [(label, query, *row) for label, query, row in zip(y, [7, 7, 8], x.tolist(), strict=True)]


def test_arff_keeps_what_it_declares():
    head = (
        "@relation\tr\n@attribute\t'birth date' real [0,1]\n@attribute c{1.1,1.10,NA}\n@attribute id integer\n@data\n"
    )
    table = read(head + f"0.5,1.1,{2**60 + 1} % first\n1,1.10,2\n0,NA,3\n")
    assert table.to_dict(as_series=False) == {
        "birth date": [0.5, 1, 0],
        "c": ["1.1", "1.10", "NA"],
        "id": [2**60 + 1, 2, 3],
    }


def test_an_object_of_objects_is_not_transposed():
    numbers = pd.DataFrame(np.arange(10).reshape(5, 2))
    named = pd.DataFrame({"y": ["a", "b", "a"], "p": [0.1, 0.2, 0.3]}, index=["r", "s", "t"])
    for frame in (numbers, named):
        for orient in ("columns", "index"):
            assert read(frame.to_json(orient=orient)).rows() == list(frame.itertuples(index=False, name=None))
    assert read(named.reset_index().to_json(orient="table", index=False)).columns == ["index", "y", "p"]


def test_a_zips_table_may_have_any_name():
    assert read(gzip.compress(zipped({"licenses.csv": CSV, "LICENSE": "Free"}))).height == 40
