"""TREC's runs and judgements: lines of fields between blanks, with no header."""

import re

import polars as pl
import pyarrow as pa
import pyarrow.csv

from evalserve_service.schemas.datasets import FileFormat, ReadAs
from evalserve_service.schemas.limits import Limits
from evalserve_service.tables.found import Found, check_shape, refusing_damage

_TEXT, _WHOLE = pa.string(), pa.int64()
_COLUMNS: dict[FileFormat, dict[str, pa.DataType]] = {
    "trec_run": {"query": _TEXT, "": _TEXT, "item": _TEXT, "rank": _WHOLE, "score": pa.float64(), "system": _TEXT},
    "trec_qrels": {"query": _TEXT, "": _TEXT, "item": _TEXT, "relevance": _WHOLE},
}
_LINES_LOOKED_AT = 50


def trec_format(content: bytes, filename: str) -> FileFormat | None:
    """By the second field, which is a constant. Judgements may number their rounds there, if the name says qrels."""
    second = rb"[\d.]+|Q0" if "qrel" in filename.lower() else rb"Q?0"
    lines = [b" ".join(line.split()) for line in content[:20_000].removeprefix(b"\xef\xbb\xbf").splitlines()]
    lines = list(filter(None, lines[: len(lines) - (len(content) > 20_000)]))[:_LINES_LOOKED_AT]
    shapes: dict[FileFormat, bytes] = {
        "trec_run": rb"[^ ,]+ (?:Q0 \S+ \S+ \S+ \S+|0 \S+ \d+ \S+ \S*[a-df-z]\S*)",
        "trec_qrels": rb"[^ ,]+ (?:%s) \S+ -?\d+" % second,
    }
    for name, shape in shapes.items():
        # The last line may be cut short, which the reader then refuses.
        if lines and all(re.fullmatch(shape, line, re.IGNORECASE) for line in lines[:-1] or lines):
            return name
    return None


def _table(content: bytes, types: dict[str, pa.DataType]) -> pa.Table:
    return pa.csv.read_csv(
        pa.BufferReader(content),
        pa.csv.ReadOptions(column_names=list(types)),
        pa.csv.ParseOptions(delimiter=" ", quote_char=False),
        pa.csv.ConvertOptions(column_types=types, null_values=[], include_columns=list(filter(None, types))),
    )


def read_trec(content: bytes, format: FileFormat, limits: Limits) -> Found:
    content = content.replace(b"\t", b" ") if b"\t" in content else content
    if re.search(rb"(?m)^ |  | \r?$", content[:20_000]):
        content = b"\n".join(b" ".join(line.split()) for line in content.splitlines())
    with refusing_damage("TREC", f"Each line must have {len(_COLUMNS[format])} fields."):
        cells = pl.DataFrame(_table(content, _COLUMNS[format]))
    check_shape(*cells.shape, limits)
    return Found(cells.columns, cells, ReadAs(format=format), is_typed=True)
