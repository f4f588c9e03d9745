"""The text formats of Weka and LIBSVM."""

import io
import re

import arff
import numpy as np
import polars as pl

from evalserve_service.limits import Limits
from evalserve_service.schemas.datasets import ReadAs
from evalserve_service.tables.cells import trimmed
from evalserve_service.tables.found import Found, check_shape, refusing_damage

ARFF_START = re.compile(r"(?:\s*+%.*+)*+\s*+@relation\b", re.IGNORECASE)
_NUMBER = r"[-+]?[\d.]++(?:[eE][-+]?\d+)?"
# Comments, rows whose features are all 0, and then a label with features.
LIBSVM_START = re.compile(
    rf"(?:\s*+(?:#.*+|{_NUMBER}[ \t]*+\r?$))*+\s*+{_NUMBER}(?:[ \t]++(?:qid|\d+):{_NUMBER})++[ \t]*+(?:#|\r?$)",
    re.MULTILINE,
)
# The library knows no dates, and would cut the fraction off a value in an `integer` column, where Weka keeps it.
_READ_AS = {"date": "string", "integer": "numeric"}
_ATTRIBUTE = re.compile(
    r"""^(\s*@attribute\s+(?:'[^']*'|"[^"]*"|\S+)\s+)(date|integer)\b.*""", re.IGNORECASE | re.MULTILINE
)


def read_arff(text: str, limits: Limits) -> Found:
    with refusing_damage("ARFF"):
        text = _ATTRIBUTE.sub(lambda found: found[1] + _READ_AS[found[2].lower()], text)
        found = arff.loads(text.replace("\r\n", "\n").replace("\r", "\n"))
        names, kinds = zip(*found["attributes"], strict=True)
        check_shape(len(found["data"]), len(names), limits)
        types = {"NUMERIC": pl.Float64, "REAL": pl.Float64}
        schema = {str(place): types.get(str(kind), pl.String) for place, kind in enumerate(kinds)}
        cells = pl.DataFrame(found["data"], schema, orient="row", strict=False)
        return Found(names, pl.DataFrame(map(trimmed, cells)), ReadAs(format="arff"))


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
