"""Proposes the separator of a text table, and takes away the padding that parsers would take for data."""

import re
from collections import Counter

from evalserve_service.schemas.errors import InvalidRequest, listed, quoted
from evalserve_service.tables.numbers import is_number

QUOTED = r'"(?:[^"]++|"")*+"'
_WORD = re.compile(rf"{QUOTED}|\S+")
_SAMPLE_CHARACTERS = 4096


def sample_of(text: str, start: int) -> str:
    """Whole lines, unless the first is too long."""
    sample = text[start : start + _SAMPLE_CHARACTERS]
    return sample.rpartition("\n")[0] or sample if len(text) > start + _SAMPLE_CHARACTERS else sample


def propose_separator(sample: str, decimal: str | None) -> str:
    if (rest := re.sub(r"\A(#.*\n)+", "", sample)).strip() and "#" not in rest:  # a comment's commas are its own
        sample = rest
    bare = re.sub(QUOTED, "", sample)
    marks = [mark for mark in ",;\t|" if mark in bare]
    if _is_spaced(sample, marks):
        return " "
    if marks == [decimal] and "," not in bare.lstrip().partition("\n")[0]:
        return ";"  # one column of decimal commas
    fits = {mark: _fit(sample, mark) for mark in marks or ","}
    if len(best := [mark for mark, fit in fits.items() if fit == max(fits.values())]) > 1:
        detail = f"The separator could be any of {listed(best)}. Set the read option separator."
        raise InvalidRequest(detail, "/separator")
    return best[0]


def _fit(sample: str, mark: str) -> tuple[int, float]:
    """How many rows get the same number of cells; and, for a tie, the share of the cells that are numbers."""
    rows = [line.split(mark) for line in re.sub(QUOTED, "x", sample).splitlines() if mark in line]
    cells = [cell.strip() for row in rows for cell in row]
    return max(Counter(map(len, rows)).values(), default=0), sum(map(is_number, cells)) / max(len(cells), 1)


def _is_spaced(sample: str, marks: list[str]) -> bool:
    """Whether spaces part the columns, and not only the words of one column, such as `Stage 2`."""
    if not marks and '" "' in sample:
        return True
    lines = [line for line in sample.splitlines() if line.strip() and not line.startswith("#")][-20:]
    rows = [_WORD.findall(line) for line in lines[len(lines) > 1 :]]
    if not rows or len(rows[0]) < 2 or any(len(row) != len(rows[0]) for row in rows):
        return False
    has_numbers = [2 * sum(map(is_number, column)) > len(rows) for column in zip(*rows, strict=True)]
    if marks:
        return marks == ["\t"] and sum(has_numbers) > 1 and all(re.search(r"\d  +\d", line) for line in lines[1:])
    is_like_the_rest = len(_WORD.findall(lines[0])) == len(rows[0])
    is_clear = "  " in sample or "." in sample or len(rows[0]) > 2 or all(has_numbers)
    return any(has_numbers) and is_clear and (is_like_the_rest or "  " in sample)


def _refuse_shifted_names(lines: list[str]) -> None:
    """In lines of one length each name stands over its column, unless a name with a space has been taken for two."""
    header, *rows = ([word.span() for word in _WORD.finditer(line)] for line in lines or [""])
    if len(set(map(len, lines))) == 1 and rows and all(len(row) == len(header) for row in rows):
        for (start, end), below in zip(header, zip(*rows, strict=True), strict=True):
            if all(end < first - 1 or last < start - 1 for first, last in below):
                raise InvalidRequest(
                    f"The name {quoted(lines[0][start:end])} does not stand above its column. Put quotation marks "
                    "around a name that holds a space, or save the file as CSV.",
                    "/file",
                )


def without_padding(text: str, separator: str, sample: str) -> str:
    """`text` begins with a line end, and keeps all its lines."""
    if separator == " ":
        lines = [line for line in re.sub(QUOTED, "x", sample).splitlines() if line and not line.startswith("#")]
        # Where each line has equally many spaces, two in a row stand for an empty cell.
        if len({line.count(" ") for line in lines}) == 1 and not re.search(r"^ |  |\t", lines[0]):
            return text
        _refuse_shifted_names([line for line in sample.splitlines() if line and not line.startswith("#")])
        return re.sub(rf"(?<=[ \n])({QUOTED})| ++(?=[\r\n]|\Z)|(?<=[ \n]) ++", r"\1", text.replace("\t", " "))
    if '" ' not in text and ' "' not in text:
        return text
    mark = re.escape(separator)
    return re.sub(rf"(?<=[{mark}\n]) *+({QUOTED}) *+(?=[{mark}\r\n]|\Z)", r"\1", text)
