"""Checks that need the splits themselves, outer and inner, and what those checks cost."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np

from evalserve_service.fitting.data import Data
from evalserve_service.fitting.plan import CALIBRATION_FOLDS, ModelPlan, SplitRule
from evalserve_service.fitting.requests import Scheme
from evalserve_service.fitting.splits import OuterSplits, Split, inner_splits, stopping_split, usual_scheme
from evalserve_service.schemas.errors import InvalidRequest, listed, quoted
from evalserve_service.schemas.results import ResultWarning
from evalserve_service.statistics.arrays import Bools, Ints

_RULE_NEEDS_FOLDS = "A threshold rule needs three inner folds. Give a number as threshold, or use more rows."


@contextmanager
def _refusing(what: str, fix: str, pointer: str) -> Iterator[None]:
    try:
        # What a splitter warns of, a class too small for the folds, is reported in the result.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", category=UserWarning, module="sklearn")
            yield
    except ValueError as error:
        raise InvalidRequest(f"{what} cannot be split this way. {str(error).rstrip('.')}. {fix}", pointer) from None


def _seconds_to_split(data: Data, scheme: Scheme, folds: int, n_groups: int) -> float:
    """Roughly, for one repeat. scikit-learn's StratifiedGroupKFold tries each group in each fold, in Python."""
    return (
        5e-4 + data.n * (2e-7 + 1e-8 * folds) + (3e-5 * n_groups * folds if scheme == "stratified_group_kfold" else 0)
    )


def seconds_to_check(data: Data, rule: SplitRule) -> float:
    folds = rule.folds or (data.plan.n_splits if _may_part_groups(data, rule) else 1)
    return rule.repeats * _seconds_to_split(data, rule.scheme, folds, data.n_groups)


def seconds_to_check_inside(data: Data, model: ModelPlan, stop_shares: set[float]) -> float:
    """For one training set."""
    n_ties = 0 if data.plan.groups_are_ties else data.n_groups or data.n * data.plan.copies_rows
    searching = _seconds_to_split(
        data,
        usual_scheme(data.classify, n_ties > 0),
        model.fits_per_split if model.calibrate else model.inner_folds,
        n_ties,
    )
    return searching + len(stop_shares) * (1 + model.inner_folds) * _seconds_to_split(data, "holdout", 1, n_ties)


def rough_training_sizes(data: Data, rule: SplitRule) -> list[int]:
    """Without a split that is slow to make."""
    if rule.is_random:
        return [max(1, int(data.n * (1 - (rule.test_size or 1 / rule.folds))))]
    return [split.n_train for split in _refusing_faults(OuterSplits(data, rule), rule)]


def _refusing_faults(splits: Iterable[Split], rule: SplitRule) -> Iterator[Split]:
    if rule.test_size:
        fix, pointer = "Change test_size, leave out the rarest classes with where, or use kfold.", "/cv/test_size"
    else:
        fix, pointer = f"Ask for fewer folds{', or a smaller gap' if rule.gap else ''}.", "/cv/folds"
    left = iter(splits)
    while True:
        with _refusing("The rows", fix, pointer):
            if (split := next(left, None)) is None:
                return
            if not len(split.test):
                raise ValueError("A fold would be empty")
        yield split


def _may_part_groups(data: Data, rule: SplitRule) -> bool:
    return data.given_groups is not None and "group" not in rule.scheme and not rule.test_size


def _refuse_parted_group(data: Data, rule: SplitRule, split: Split) -> None:
    groups = data.truth.groups
    assert groups is not None
    if (is_shared := np.isin(groups[split.test], groups[split.train])).any():
        group = data.table["group"][int(split.test[is_shared.argmax()])]
        raise InvalidRequest(
            f"The scheme {rule.scheme} would put the group {quoted(group)} on both sides of a split. "
            "Use group_kfold, stratified_group_kfold, leave_one_group_out, holdout or random_splits.",
            "/cv/column" if rule.scheme == "predefined" else "/cv/scheme",
        )


def check_splits(data: Data, rule: SplitRule, splits: Iterable[Split]) -> None:
    """Refuses splits that cannot be used, and adds to the plan what follows from them."""
    plan, uses, n_trained = data.plan, np.zeros(data.n), 0
    classes = _ClassesInSplits(data) if data.classify else None
    for split in _refusing_faults(splits, rule):
        if _may_part_groups(data, rule):
            _refuse_parted_group(data, rule, split)
        uses[split.test] += 1
        n_trained += split.n_train
        if classes:
            classes.add(split)
    plan.tested_per_trained = float(np.count_nonzero(uses) / (n_trained / plan.n_splits))
    plan.unequal_use = float(np.count_nonzero(uses) * np.square(uses).sum() / uses.sum() ** 2)
    plan.warnings += classes.warnings() if classes else []
    plan.are_splits_checked = True


class _ClassesInSplits:
    def __init__(self, data: Data) -> None:
        self._plan, self._labels = data.plan, data.truth.values
        self._totals = self._count(self._labels)
        self._lacking: dict[str, list[Bools]] = {"training": [], "test": []}

    def _count(self, labels: Ints) -> Ints:
        return np.bincount(labels, minlength=len(self._plan.target.classes))

    def add(self, split: Split) -> None:
        tested = self._count(self._labels[split.test])
        trained = self._totals - tested if split.chosen is None else self._count(self._labels[split.chosen])
        for side, counts in (("training", trained), ("test", tested)):
            if (is_missing := (counts == 0) & (self._totals > 0)).any():
                self._lacking[side].append(is_missing)

    def warnings(self) -> Iterator[ResultWarning]:
        effects = {"training": "A model never predicts a class that it has not seen."}
        if not self._plan.has_tiny_folds:
            effects["test"] = (
                "A metric that needs the class skips those splits in its mean, or is averaged over fewer classes."
            )
        for side, effect in effects.items():
            if lacking := self._lacking[side]:
                names = listed(self._plan.target.classes[code] for code in np.flatnonzero(np.any(lacking, axis=0)))
                share = f"{len(lacking):,} of {self._plan.n_splits:,}"
                message = f"The {side} rows of {share} splits lack a class ({names}). {effect}"
                yield ResultWarning(code="class_missing_from_fold", message=message)


def fewest_rows(data: Data, trainings: Iterable[Ints], model: ModelPlan, stop_shares: set[float], pointer: str) -> int:
    """The size of the smallest training set of a model, after making all the splits that its fits will make."""
    fewest = data.n
    for rows in trainings:
        sets = [rows]
        if model.inner_folds:
            fix, at = "Ask for fewer inner folds.", f"{pointer}/search/cv/folds"
            with _refusing("A training fold", *(fix, at) if model.grid else (_RULE_NEEDS_FOLDS, "/threshold")):
                sets += [train for train, _ in inner_splits(data, rows, model.inner_folds)]
        if model.calibrate:
            with _refusing(
                "A training fold", "The training set has too few rows for calibration.", f"{pointer}/calibrate"
            ):
                sets += [train for each in sets for train, _ in inner_splits(data, each, CALIBRATION_FOLDS)]
        for share in stop_shares:
            fix = "Change validation_fraction, or turn early_stopping off."
            with _refusing("A training fold", fix, f"{pointer}/params/early_stopping"):
                for each in sets:
                    stopping_split(data, each, share)
        fewest = min(fewest, *map(len, sets))
    return fewest
