"""How a file is read, and what is told about a dataset."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, StringConstraints

from evalserve_service.schemas.base import Answer, Name, Request, example
from evalserve_service.schemas.faults import MustBe

FileFormat = Literal[
    "csv",
    "parquet",
    "arrow",
    "xlsx",
    "xls",
    "json",
    "jsonl",
    "arff",
    "libsvm",
    "trec_run",
    "trec_qrels",
    "inspect",
    "root",
]
ColumnType = Literal["number", "text", "boolean", "date", "other"]
DecimalMark = Literal[".", ","]
LineCount = Annotated[int, Field(ge=0, le=1_000_000)]


def _no_line_number(given: object) -> object:
    """In pandas, header=0 says that the first line is the header."""
    if given in ("0", "1"):
        raise ValueError("must be true or false. For lines above the header, set skip_rows")
    return given


class ReadOptions(Request):
    """Each is found from the file unless it is given."""

    separator: (
        Annotated[
            str,
            StringConstraints(pattern=r"^([\t !#-~]|\\t|tab)$"),
            MustBe("one ASCII character other than a quotation mark, or tab"),
        ]
        | None
    ) = None
    """The character between cells. A tab may be written `tab` or `\\t`."""
    decimal: DecimalMark | None = None
    """The decimal mark. The other of the two may then group thousands."""
    encoding: (
        Annotated[
            str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,40}$"), MustBe("the name of an encoding, such as utf-8")
        ]
        | None
    ) = None
    """Such as `utf-8`, `utf-16`, `cp1252` or `shift_jis`."""
    header: Annotated[bool, BeforeValidator(_no_line_number)] | None = None
    """False if the file has none: its columns are then `column 1`, `column 2` and so on. True takes the first row for
    the header even if it looks like data."""
    skip_rows: LineCount | None = None
    """Lines above the header, empty ones included. 0 says that the first line is the header, however it looks."""
    skip_rows_after_header: LineCount | None = None
    """Rows to leave out below the header, empty ones not counted. 0 keeps a first row that looks like units."""
    skip_footer: LineCount | None = None
    """Rows to leave out at the end, empty ones not counted. 0 keeps a last row that looks like totals."""
    sheet: Name | None = None
    """A workbook's sheet: its name, or its position counted from 1; or a ROOT file's tree.
    Needed if several hold a table."""
    missing: Annotated[list[Name], Field(max_length=50)] = []
    """More cell texts that mean a missing value in any column, such as `?` or `-999`. Repeat the field for each."""
    text: Annotated[list[Name], Field(max_length=1000)] = []
    """Columns to keep as they are written, such as versions that all look like 3.10. Repeat the field for each."""
    day_first: bool | None = None
    """Whether 01/02/2024 is in February (true) or in January (false)."""


class NewRows(Request):
    model_config = example(data={"id": [1, 2], "score": [0.2, 0.7]})

    data: Annotated[dict[Name, list[Any]], Field(min_length=1)]
    """Columns of equal length, with null for a gap. Text that is all dates, such as 2026-01-31, is read as dates."""


class NewDataset(NewRows):
    name: Name | None = None


class SourceDataset(Request):
    """Registers Parquet files where they lie, and copies nothing."""

    model_config = example(source="lake", path="scores/2026")

    name: Name | None = None
    source: Name
    """One of the roots that the operator has named in `EVALSERVE_SOURCES`."""
    path: Annotated[str, StringConstraints(max_length=1024)]
    """Of a file or a folder, from that root. Folders named `key=value` below it become columns."""


class ReadAs(Answer):
    """What was used to read the file; null where the format has no use for it."""

    format: FileFormat
    gzip: bool = False
    zip_member: str | None = None
    """The name of the table inside a zip."""
    header: bool | None = None
    separator: str | None = None
    decimal: DecimalMark | None = None
    encoding: str | None = None
    skip_rows: int | None = None
    skip_rows_after_header: int = 0
    skip_footer: int = 0
    sheet: str | None = None
    sheets: list[str] | None = None
    """All of the workbook's sheets, or of the ROOT file's trees."""
    missing: list[str] = []
    text: list[str] = []
    day_first: bool | None = None
    index_dropped: bool = False
    """Whether an unnamed column of row numbers, as pandas and R write it, was left out."""


class ColumnInfo(Answer):
    name: str
    type: ColumnType
    """`other` is a list or a record. A list of numbers can be `class_scores`; no run can use the rest."""
    n_missing: int
    """In a source: the nulls that the files' footers count."""
    note: str | None = None
    """Why a column that looks like numbers or dates was kept as text."""


class Dataset(Answer):
    id: str
    name: str | None
    n_rows: int
    columns: list[ColumnInfo]
    read_as: ReadAs | None = None
    """Of the file that it was made from, if there was one."""
    source: str | None = None
    """With `path`: where its files lie, if it was registered rather than uploaded."""
    path: str | None = None
    built_in: bool = False
    created_at: datetime | None = None


class DatasetPage(Answer):
    items: list[Dataset]
    next: str | None
    """The `cursor` of the next page, or null on the last."""
