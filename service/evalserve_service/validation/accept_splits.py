"""Checks of the splits, outer and inner, before the first fit."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from evalserve_service.errors import InvalidRequest, OverLimit, listed, quoted
from evalserve_service.limits import Limits
from evalserve_service.metrics.arrays import Ints
from evalserve_service.schemas.results import ResultWarning
from evalserve_service.schemas.validation import Scheme, Splitting
from evalserve_service.validation.data import Data
from evalserve_service.validation.plan import ModelPlan, SplitRule
from evalserve_service.validation.splits import K_FOLDS, Split, inner_splits, outer_splits, stopping_split, usual_scheme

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
_RULE_NEEDS_FOLDS = "A rule is chosen on three inner folds. Give a number as threshold, or more rows."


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
    return usual_scheme(data.classify, data.truth.groups is not None)


def with_defaults(cv: Splitting, data: Data) -> Splitting:
    scheme = _scheme(cv, data)
    options, given = _OPTIONS[scheme], {name: value for name, value in vars(cv).items() if value is not None}
    given.pop("scheme", None)
    for name, value in given.items():
        if name not in options and (name, value) != ("repeats", 1):
            takers = listed(other for other in _OPTIONS if name in _OPTIONS[other])
            raise InvalidRequest(f"The scheme {scheme} takes no {name}; these do: {takers}.", f"/cv/{name}")
    if scheme == "predefined" and cv.column is None:
        raise InvalidRequest("The scheme predefined needs the column that holds the folds.", "/cv/column")
    if "group" in scheme and data.truth.groups is None:
        raise InvalidRequest(
            f"The scheme {scheme} needs groups: the column that says what belongs together.", "/groups"
        )
    if "stratified" in scheme and not data.classify:
        plain = scheme.removeprefix("stratified_")
        raise InvalidRequest(f"A regression has no classes to stratify by. Use the scheme {plain}.", "/cv/scheme")
    return cv.model_copy(update={"scheme": scheme, **options, **given})


def count_splits(data: Data, rule: SplitRule) -> int:
    """Refuses counts that the rows cannot fill, without making any split."""
    groups = data.truth.groups
    units, what = (
        (int(groups.max()) + 1, "groups") if groups is not None and "group" in rule.scheme else (data.n, "rows")
    )
    if rule.scheme == "predefined":
        assert data.parts is not None
        units, what = int(data.parts.max()) + 1, "values in that column"
    if units < 2:
        pointer = "/cv/column" if rule.scheme == "predefined" else "/groups" if what == "groups" else "/target"
        raise InvalidRequest(f"A split needs at least two {what}, but there is one.", pointer)
    if rule.folds > units:
        raise InvalidRequest(f"{rule.folds:,} folds are more than the {units:,} {what}. Ask for fewer.", "/cv/folds")
    return rule.repeats * (rule.folds or (1 if rule.test_size else units))


def check_size(data: Data, limits: Limits, pointer: str) -> None:
    """Each split is a pass over all rows, to check it and to score its training rows."""
    most = _PASSES_OVER_MAX_ROWS * limits.max_rows // data.n
    if data.plan.n_splits > most:
        raise OverLimit(
            f"{data.plan.n_splits:,} splits of {data.n:,} rows are too many: so many rows allow {most:,}. "
            "Ask for fewer, or raise EVALSERVE_MAX_ROWS.",
            pointer,
        )


@contextmanager
def _refusing(what: str, fix: str, pointer: str) -> Iterator[None]:
    try:
        # What a splitter warns of, a class too small for the folds, is reported in the result.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", category=UserWarning, module="sklearn")
            yield
    except ValueError as error:
        raise InvalidRequest(f"{what} cannot be split so. {str(error).rstrip('.')}. {fix}", pointer) from None


def checked_splits(data: Data, rule: SplitRule) -> list[Split]:
    if rule.test_size:
        fix, pointer = "Change test_size, leave out the rarest classes with where, or use kfold.", "/cv/test_size"
    else:
        fix, pointer = f"Ask for fewer folds{', or a smaller gap' if rule.gap else ''}.", "/cv/folds"
    with _refusing("The rows", fix, pointer):
        splits = outer_splits(data, rule)
        if not all(len(split.test) for split in splits):
            raise ValueError("A fold would be empty")
    if (groups := data.truth.groups) is not None and "group" not in rule.scheme and not rule.test_size:
        for split in splits:
            if (is_shared := np.isin(groups[split.test], groups[split.train])).any():
                group = data.table["group"][int(split.test[is_shared.argmax()])]
                raise InvalidRequest(
                    f"The scheme {rule.scheme} would put the group {quoted(group)} on both sides of a split. "
                    "Use group_kfold, stratified_group_kfold, leave_one_group_out, holdout or random_splits.",
                    "/cv/column" if rule.scheme == "predefined" else "/cv/scheme",
                )
    return splits


def missing_class_warnings(data: Data, splits: Sequence[Split]) -> list[ResultWarning]:
    if not data.classify:
        return []
    labels, classes = data.truth.values, data.plan.target.classes
    totals = np.bincount(labels, minlength=len(classes))
    tested = np.array([np.bincount(labels[split.test], minlength=len(classes)) for split in splits])
    trained = totals - tested
    for counts, split in zip(trained, splits, strict=True):
        if split.chosen is not None:
            counts[:] = np.bincount(labels[split.chosen], minlength=len(classes))
    sides = [("training", trained, "A model never predicts a class that it has not seen.")]
    if not data.plan.is_leave_one_out:
        sides.append(
            ("test", tested, "A metric that needs it is left out of the mean there, or is over fewer classes.")
        )
    found = []
    for side, counts, effect in sides:
        if (is_missing := (counts == 0) & (totals > 0)).any():
            names = listed(classes[code] for code in np.flatnonzero(is_missing.any(0)))
            share = f"{is_missing.any(1).sum():,} of {len(splits):,}"
            message = f"The {side} rows of {share} splits lack a class ({names}). {effect}"
            found.append(ResultWarning(code="class_missing_from_fold", message=message))
    return found


def fewest_rows(data: Data, trainings: Iterable[Ints], model: ModelPlan, stop_shares: set[float], pointer: str) -> int:
    """The size of the smallest training set of a model, after making all the splits that its fits will make."""
    fewest = data.n
    for rows in trainings:
        sets = [rows]
        if model.inner_folds:
            fix, at = "Ask for fewer inner folds.", f"{pointer}/search/cv/folds"
            with _refusing("A training fold", *(fix, at) if model.grid else (_RULE_NEEDS_FOLDS, "/threshold")):
                sets += [train for train, _ in inner_splits(data, rows, model.inner_folds)]
        for share in stop_shares:
            fix = "Change validation_fraction, or turn early_stopping off."
            with _refusing("A training fold", fix, f"{pointer}/params/early_stopping"):
                for each in sets:
                    stopping_split(data, each, share)
        fewest = min(fewest, *map(len, sets))
    return fewest
