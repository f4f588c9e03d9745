"""The options for reading a file, and the description of a dataset."""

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
    """The decimal mark: a point or a comma. The other mark may then separate thousands."""
    encoding: (
        Annotated[
            str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,40}$"), MustBe("the name of an encoding, such as utf-8")
        ]
        | None
    ) = None
    """The file's text encoding, such as `utf-8`, `utf-16`, `cp1252` or `shift_jis`."""
    header: Annotated[bool, BeforeValidator(_no_line_number)] | None = None
    """Whether the file has a header row. If false, the columns are named `column 1`, `column 2` and so on. If true, the
    first row is the header even if it looks like data."""
    skip_rows: LineCount | None = None
    """The number of lines above the header, including empty lines. 0 makes the first line the header, however it
    looks."""
    skip_rows_after_header: LineCount | None = None
    """The number of rows to skip below the header, not counting empty rows. 0 keeps a first row that looks like
    units."""
    skip_footer: LineCount | None = None
    """The number of rows to skip at the end, not counting empty rows. 0 keeps a last row that looks like totals."""
    sheet: Name | None = None
    """The workbook sheet to read, by name or by position from 1. For a ROOT file, the tree to read. It is required if
    several sheets or trees hold a table."""
    missing: Annotated[list[Name], Field(max_length=50)] = []
    """More cell texts that mean a missing value in any column, such as `?` or `-999`. Repeat the field for each."""
    text: Annotated[list[Name], Field(max_length=1000)] = []
    """Columns to read as text, such as version numbers like 3.10. Repeat the field for each."""
    day_first: bool | None = None
    """Whether 01/02/2024 is in February (true) or in January (false)."""


class NewRows(Request):
    model_config = example(data={"id": [1, 2], "score": [0.2, 0.7]})

    data: Annotated[dict[Name, list[Any]], Field(min_length=1)]
    """Columns of equal length, with null for a missing value. A text column that holds only dates, such as 2026-01-31,
    is read as dates."""


class NewDataset(NewRows):
    name: Name | None = None


class SourceDataset(Request):
    """Registers Parquet files as a dataset in place, without copying them."""

    model_config = example(source="lake", path="scores/2026")

    name: Name | None = None
    source: Name
    """The name of a source (a folder or S3 location) that the operator has set in `EVALSERVE_SOURCES`."""
    path: Annotated[str, StringConstraints(max_length=1024)]
    """The path of a file or folder, relative to the source's root. Subfolders named `key=value` become columns."""


class ReadAs(Answer):
    """The options that were used to read the file. An option is null if it does not apply to the format."""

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
    """The names of all sheets in the workbook, or of all trees in the ROOT file."""
    missing: list[str] = []
    text: list[str] = []
    day_first: bool | None = None
    index_dropped: bool = False
    """Whether an unnamed column of row numbers, as pandas and R write it, was left out."""


class ColumnInfo(Answer):
    name: str
    type: ColumnType
    """The column's type. `other` means lists or records. Lists of numbers can be used as `class_scores`, but no run can
    use the other lists and records."""
    n_missing: int
    """The number of missing values. For a dataset in a source, this is the null count from the Parquet footers."""
    note: str | None = None
    """Why a column that looks like numbers or dates was kept as text."""


class Dataset(Answer):
    id: str
    name: str | None
    n_rows: int
    columns: list[ColumnInfo]
    read_as: ReadAs | None = None
    """How the dataset's file was read, if it came from a file."""
    source: str | None = None
    """For a registered dataset: the source that holds its files, under `path`."""
    path: str | None = None
    built_in: bool = False
    created_at: datetime | None = None


class DatasetPage(Answer):
    items: list[Dataset]
    next: str | None
    """The `cursor` for the next page. Null on the last page."""
