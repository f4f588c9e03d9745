"""Which column is which class, or which quantile's level, as far as their names tell."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from itertools import pairwise, takewhile

from evalserve_service.schemas.errors import InvalidRequest, listed
from evalserve_service.schemas.labels import label_text
from evalserve_service.tasks.inputs import Column

Words = tuple[str, ...]

_WORD = re.compile(r"(?<![^\W_])-\d+|\d+(?:\.\d+)?|[^\W\d_]+")
_NO, _YES = ("0", "-1", "false", "no", "neg", "negative"), ("1", "true", "yes", "pos", "positive")
_SIGNS = (("-1", "neg", "negative"), ("0", "neu", "neutral"), ("1", "pos", "positive"))
_NEGATIONS = ("not", "non", "no")
_LEVEL = re.compile(
    r"(?<![a-z])(?:q|p|pct|perc|percentile|quant|quantile|tau)[\W_]?(?P<marked>\d+(?:[._p]\d+)?)"
    r"|(?<![\d.])(?P<share>0?\.\d+|0_\d+)|(?P<percent>\d+(?:\.\d+)?)\s?%|(?P<median>median)"
)
_SAME_LEVEL = 1e-6


def _telling_parts(names: Sequence[str]) -> list[str]:
    """Without what all begin and end with, so that p_cat and p_dog are to each other as cat and dog are."""
    parts = list(names)
    for _ in ("start", "end"):
        shared = len(list(takewhile(lambda letters: len(set(letters)) == 1, zip(*parts, strict=False))))
        parts = [name[shared:][::-1] for name in parts]
    return parts


def _spaced(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()


def words_of(name: str) -> Words:
    return tuple(map(label_text, _WORD.findall(_spaced(unicodedata.normalize("NFKC", name)))))


def _counted(names: Sequence[str]) -> list[int]:
    """The numbers in names that differ in nothing else, such as `column 2` and `column 3`."""
    numbers = [re.findall(r"\d{1,9}", name) for name in names]
    if len({re.sub(r"\d{1,9}", "0", name) for name in names}) > 1:
        return []
    varying = [place for place in zip(*numbers, strict=True) if len(set(place)) > 1]
    return list(map(int, varying[0])) if len(varying) == 1 else []


def _class_in(words: Words, known: dict[Words, int], n_classes: int) -> int | None:
    """The class that is spelled by the longest run of these words, unless two are."""
    for size in sorted(set(map(len, known)), reverse=True):
        starts = [start for start in range(len(words) - size + 1) if words[start : start + size] in known]
        found = {(known[words[at : at + size]], at > 0 and words[at - 1] in _NEGATIONS) for at in starts}
        if len(found) == 1:
            code, is_negated = found.pop()
            return code if not is_negated else 1 - code if n_classes == 2 else None
        if found:
            break
    return None


def classes_named(names: Sequence[str], classes: Sequence[str]) -> list[int | None]:
    """For each column, the place in `classes` of the one that its name holds."""
    if len(set(names)) < len(names) or len(names) != len(classes):
        return [None] * len(names)
    names = [re.sub(r"^X\.(?=\d+$)", "X -", name) for name in names]  # as R writes a name that begins with a minus
    spellings: tuple[Callable[[str], str], ...] = (str, lambda name: "".join(words_of(name)))
    for spelled in spellings:
        ours, theirs = (_telling_parts(list(map(spelled, each))) for each in (names, classes))
        if len(places := {part: code for code, part in enumerate(theirs)}) == len(ours) and set(ours) == set(places):
            return [places[part] for part in ours]
    if _counted(names):  # they number the columns, or else they would have matched
        return [None] * len(names)
    known = {words: code for code, label in enumerate(classes) if (words := words_of(label))}
    are_signs = len(classes) == 3 and {"-1", "0"} < set(classes) <= {"-1", "0", "1", "+1"}
    for synonyms in (_NO, _YES) if len(classes) == 2 else _SIGNS if are_signs else ():
        same = [code for code, label in enumerate(classes) if label.casefold().lstrip("+") in synonyms]
        known = {(word,): code for word in synonyms for code in same} | known
    every = list(map(words_of, names))
    if len(classes) == 2 and (no := known.get(("no",))) is not None and known.get(("yes",)) == 1 - no:
        for place, (words, other) in enumerate(zip(every, every[::-1], strict=True)):  # as p_not_fraud and p_fraud
            rest = tuple(word for word in words if word not in _NEGATIONS)
            if rest == other != words and not known.keys() & {(word,) for word in rest}:
                return [1 - no, no] if place else [no, 1 - no]
    shared = set.intersection(*map(set, every)) - {word for words in known for word in words if not word.isdigit()}
    found = [_class_in(tuple(word for word in words if word not in shared), known, len(classes)) for words in every]
    found = [code if found.count(code) == 1 else None for code in found]
    if found.count(None) == 1:
        found[found.index(None)] = min(set(range(len(classes))) - set(found))
    return found


def _places(found: Sequence[int], columns: Sequence[Column], field: str, stated: Sequence[object]) -> list[int]:
    """Of each class's or level's column. The fields of a record have no order that could contradict the `stated`."""
    if stated and columns[0].pointer != columns[-1].pointer and list(found) != sorted(found):
        raise InvalidRequest(
            f"The names of the columns {listed(column.values.name for column in columns)} give a different order "
            f"from {field}: {listed(stated)}. List both in the same order, or leave out {field}.",
            f"/{field}",
        )
    return sorted(range(len(found)), key=found.__getitem__)


def class_places(
    columns: Sequence[Column], classes: Sequence[str], are_stated: bool, other_names: Sequence[str] = ()
) -> list[int] | None:
    """The place of each class's column, or None if the names do not tell. `other_names` are those of the labels' own
    column for each class."""
    names = [column.values.name for column in columns]
    readings = [classes_named(names, known) for known in (classes, other_names) if known]
    found = min(readings, key=lambda each: each.count(None))
    if None not in found:
        return _places([code or 0 for code in found], columns, "classes", classes if are_stated else ())
    numbers = [] if are_stated else _counted(names)
    if numbers != sorted(numbers) or any(code not in (None, place) for place, code in enumerate(found)):
        raise InvalidRequest(
            f"The names of the columns {listed(names)} do not fit the order of the classes {listed(classes)}. "
            "List in classes the class of each column.",
            "/classes",
        )
    return None


def _levels_in(name: str) -> list[float]:
    """Those that a name may stand for, the likeliest first: q5 is 0.05, or else 0.5."""
    if not (matches := list(_LEVEL.finditer(_spaced(name)))):
        return []
    found = matches[-1]
    if found["median"]:
        return [0.5]
    whole, _, fraction = re.sub(r"[_p]", ".", found["marked"] or found["share"] or found["percent"]).partition(".")
    number = float(f"0{whole}.{fraction}")
    if found["percent"] or (fraction and number > 1):
        readings = [number / 100, float(whole) / 100]  # q90_2 may be the second model's
    elif fraction:
        readings = [number, number / 100]
    else:
        readings = [float(f"0.{whole}"), number / 100][:: 1 if len(whole) > 2 else -1]
    return [round(level, 6) for level in readings if 0 < level < 1]


def _are_numbered(names: Sequence[str]) -> bool:
    """q1, q2 and q3 count the columns."""
    numbers = sorted(_counted(names))
    return bool(numbers) and numbers[0] <= 1 and numbers[-1] < 99 and all(b - a == 1 for a, b in pairwise(numbers))


def without_level(name: str) -> str:
    """What is left of a column's name, which tells one forecast's columns from another's."""
    return " ".join(re.findall(r"[^\W_]+", _LEVEL.sub(" ", _spaced(name))))


def levels_named(names: Sequence[str]) -> list[float]:
    """Empty unless the names leave no doubt."""
    readings = list(map(_levels_in, names))
    if not (names and all(readings)) or _are_numbered(names):
        return []
    levels = [each[0] for each in readings]
    if (
        all(level < 0.1 or level == 0.5 for level in levels)
        and min(levels) < 0.1
        and not re.search(r"[.%]|0_", names[0])
    ):
        return []  # Q1 may be a quartile, and q01 a decile
    return levels if len(set(levels)) == len(levels) else []


def level_places(columns: Sequence[Column], levels: Sequence[float], are_stated: bool) -> list[int] | None:
    """The place of each level's column, or None if the names do not tell."""
    names = [column.values.name for column in columns]
    readings = list(map(_levels_in, names))
    found = [
        next((place for each in own for place, level in enumerate(levels) if abs(each - level) < _SAME_LEVEL), None)
        for own in readings
    ]
    if len(set(names)) == len(names) == len(set(found) - {None}):
        return _places([place or 0 for place in found], columns, "quantiles", levels if are_stated else ())
    is_misplaced = any(at not in (None, place) and found.count(at) == 1 for place, at in enumerate(found))
    if levels_named(names) or (is_misplaced and len(set(names)) == len(names) and not _are_numbered(names)):
        raise InvalidRequest(
            f"The names of the columns {listed(names)} give different levels from quantiles: {listed(levels)}. List "
            "the level of each column, or rename the columns.",
            "/quantiles",
        )
    return None
