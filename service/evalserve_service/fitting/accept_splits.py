"""Checks of a request's `cv` that need no split to be made."""

from typing import Any

import polars as pl

from evalserve_service.fitting.data import Data
from evalserve_service.fitting.plan import SplitRule
from evalserve_service.fitting.requests import Scheme, Splitting
from evalserve_service.fitting.splits import K_FOLDS, usual_scheme
from evalserve_service.schemas.errors import InvalidRequest, OverLimit, listed
from evalserve_service.schemas.limits import Limits

# The options of each scheme, with their defaults.
_OPTIONS: dict[str, dict[str, Any]] = {
    **{scheme: {"folds": 5, "repeats": 1} for scheme in K_FOLDS},
    "leave_one_out": {},
    "leave_one_group_out": {},
    "holdout": {"test_size": 0.25},
    "random_splits": {"test_size": 0.25, "repeats": 10},
    "time_series": {"folds": 5, "order_by": None, "gap": 0},
    "predefined": {"column": None},
}
_PASSES_OVER_MAX_ROWS = 40
_FEWEST_IN_A_FOLD = 5


def _scheme(cv: Splitting, data: Data) -> Scheme:
    """An option that only one kind of scheme has stands for that scheme."""
    if cv.scheme:
        return cv.scheme
    if cv.column is not None:
        return "predefined"
    if cv.order_by is not None or cv.gap is not None:
        return "time_series"
    if cv.test_size is not None:
        return "holdout" if cv.repeats is None else "random_splits"
    return usual_scheme(data.classify, data.given_groups is not None)


def with_defaults(cv: Splitting, data: Data) -> Splitting:
    scheme = _scheme(cv, data)
    options, given = _OPTIONS[scheme], {name: value for name, value in vars(cv).items() if value is not None}
    given = {name: value for name, value in given.items() if name not in ("scheme", "keep_copies_together")}
    for name, value in given.items():
        if name not in options and (name, value) != ("repeats", 1):
            takers = listed(other for other in _OPTIONS if name in _OPTIONS[other])
            raise InvalidRequest(f"The scheme {scheme} takes no {name}; these schemes do: {takers}.", f"/cv/{name}")
    if scheme == "predefined" and cv.column is None:
        raise InvalidRequest("The scheme predefined needs the column that holds the folds.", "/cv/column")
    if "group" in scheme and data.truth.groups is None:
        raise InvalidRequest(
            f"The scheme {scheme} needs groups: the column that says which rows belong together.", "/groups"
        )
    if "stratified" in scheme and not data.classify:
        plain = scheme.removeprefix("stratified_")
        raise InvalidRequest(f"A regression has no classes to stratify by. Use the scheme {plain}.", "/cv/scheme")
    return cv.model_copy(update={"scheme": scheme, **options, **given})


def count_splits(data: Data, rule: SplitRule) -> int:
    """Refuses counts that the rows cannot fill, without making any split."""
    units, what = (data.n_groups, "groups") if "group" in rule.scheme else (data.n, "rows")
    if data.plan.groups_are_ties and what == "rows" and rule.scheme != "time_series":
        units, what = data.n_groups, "distinct rows"
    if rule.scheme == "predefined":
        assert data.parts is not None
        units, what = int(data.parts.max()) + 1, "values in that column"
    if units < 2:
        pointer = "/cv/column" if rule.scheme == "predefined" else "/groups" if what == "groups" else "/target"
        raise InvalidRequest(f"A split needs at least two {what}, but there is one.", pointer)
    if rule.folds > units:
        raise InvalidRequest(f"{rule.folds:,} folds are more than the {units:,} {what}. Ask for fewer.", "/cv/folds")
    return rule.repeats * (rule.folds or (1 if rule.test_size else units))


def has_tiny_groups(data: Data, rule: SplitRule) -> bool:
    """On the visits of one ill patient, any model has an average precision of 1."""
    is_one_each = "group" in rule.scheme and data.plan.n_splits == data.n_groups and rule.repeats == 1
    folds = data.truth.groups if is_one_each else data.parts if rule.scheme == "predefined" else None
    if folds is None:
        return False
    held = pl.DataFrame({"fold": folds, "label": data.truth.values}).group_by("fold")
    is_tiny = (pl.len() < _FEWEST_IN_A_FOLD) | (pl.col("label").n_unique() == 1)
    return bool(held.agg(is_tiny=is_tiny)["is_tiny"].to_numpy().mean() > 0.5)


def check_size(data: Data, limits: Limits, pointer: str) -> None:
    """Each split is a pass over all rows, to check it and to score its training rows."""
    most = _PASSES_OVER_MAX_ROWS * limits.max_rows // data.n
    if data.plan.n_splits > most:
        raise OverLimit(
            f"{data.plan.n_splits:,} splits of {data.n:,} rows are too many: the limit for this many rows is "
            f"{most:,}. Ask for fewer splits, or raise EVALSERVE_MAX_ROWS.",
            pointer,
        )
