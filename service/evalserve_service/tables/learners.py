"""The text formats of Weka and LIBSVM."""

import io
import re

import arff
import numpy as np
import polars as pl

from evalserve_service.schemas.datasets import ReadAs
from evalserve_service.schemas.limits import Limits
from evalserve_service.tables.cells import as_dates, trimmed
from evalserve_service.tables.found import Found, check_shape, refusing_damage
from evalserve_service.tables.numbers import plain_numbers

ARFF_START = re.compile(r"(?:\s*+%.*+)*+\s*+@relation\b", re.IGNORECASE)
_NUMBER = r"[-+]?[\d.]++(?:[eE][-+]?\d+)?"
# Comments, rows whose features are all 0, and then a label with features.
LIBSVM_START = re.compile(
    rf"(?:\s*+(?:#.*+|{_NUMBER}[ \t]*+\r?$))*+\s*+{_NUMBER}(?:[ \t]++(?:qid|\d+):{_NUMBER})++[ \t]*+(?:#|\r?$)",
    re.MULTILINE,
)
_ATTRIBUTE = re.compile(r"""(?im)^[ \t]*+@attribute\s++('(?:[^'\\]|\\.)*+'|"[^"]*+"|[^\s{]++)\s*+(\{.*\}|\w++).*""")
_COMMENT = re.compile(r"""(?m)^((?:[^'"%\n]++|'(?:[^'\\\n]|\\.)*+'|"[^"\n]*+")*+)(?<=[ \t])%.*""")


def read_arff(text: str, limits: Limits) -> Found:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    kinds = [kind.lower() for _, kind in _ATTRIBUTE.findall(text)]

    def plainly(found: re.Match[str]) -> str:
        """The library knows no dates and no ranges, and would cut a fraction off an `integer`, where Weka keeps it."""
        return f"@attribute {found[1]} {'string' if found[2].lower() in ('date', 'integer') else found[2]}"

    with refusing_damage("ARFF"):
        found = arff.loads(
            _COMMENT.sub(r"\1", _ATTRIBUTE.sub(plainly, re.sub(r"(?i)@relation.*", "@relation r", text, count=1)))
        )
        check_shape(len(found["data"]), len(kinds), limits)
        schema = {
            str(place): pl.Float64 if kind in ("numeric", "real") else pl.String for place, kind in enumerate(kinds)
        }
        cells = pl.DataFrame(found["data"], schema, orient="row", strict=False)
        typed = pl.DataFrame([_typed(trimmed(column), kind) for column, kind in zip(cells, kinds, strict=True)])
        return Found([name for name, _ in found["attributes"]], typed, ReadAs(format="arff"), is_typed=True)


def _typed(cells: pl.Series, kind: str) -> pl.Series:
    """Levels stay as they are declared, unless all are plain whole numbers."""
    if kind == "date":
        typed = as_dates(cells, None)
    elif kind == "integer" or (kind.startswith("{") and cells.str.contains(r"^(0|-?[1-9]\d*)$").all()):
        typed = plain_numbers(cells)
    else:
        typed = None
    return cells if typed is None else typed


def read_libsvm(text: str, limits: Limits) -> Found:
    """Each feature is named by its index in the file."""
    from sklearn.datasets import load_svmlight_file  # slow to import, and seldom needed

    with refusing_damage("LIBSVM"):
        features, labels, queries = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True, query_id=True)
        first = 0 if re.search(r"\s0:", text) else 1
        check_shape(features.shape[0], features.shape[1] - first + 1, limits)
        columns = {"label": labels.astype(np.int64) if np.array_equal(labels, labels.round()) else labels}
        columns |= {"qid": queries} if len(queries) else {}
        columns |= {str(index): values for index, values in enumerate(features.T[first:].toarray(), first)}
        return Found(list(columns), pl.DataFrame(columns), ReadAs(format="libsvm"), is_typed=True)
