"""Every way of splitting rows: the outer splits, and those inside a training set, which respect the same ties."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from sklearn import model_selection

from evalserve_service.fitting.data import Data
from evalserve_service.fitting.plan import SplitRule
from evalserve_service.fitting.requests import Scheme
from evalserve_service.statistics.arrays import Ints

K_FOLDS = {
    "kfold": model_selection.KFold,
    "stratified_kfold": model_selection.StratifiedKFold,
    "group_kfold": model_selection.GroupKFold,
    "stratified_group_kfold": model_selection.StratifiedGroupKFold,
}

_MOST_KEPT_ROWS = 4_000_000

TrainTest = tuple[Ints, Ints]


@dataclass(frozen=True)
class Split:
    """The training rows are all the others unless they are `chosen`, which keeps many folds small in memory."""

    repeat: int
    fold: int
    n: int
    test: Ints
    chosen: Ints | None = None

    @property
    def n_train(self) -> int:
        return self.n - len(self.test) if self.chosen is None else len(self.chosen)

    @property
    def train(self) -> Ints:
        return np.delete(np.arange(self.n), self.test) if self.chosen is None else self.chosen


def usual_scheme(classify: bool, has_groups: bool) -> Scheme:
    if has_groups:
        return "stratified_group_kfold" if classify else "group_kfold"
    return "stratified_kfold" if classify else "kfold"


def _k_fold(scheme: Scheme, folds: int, y: Ints, groups: Ints | None, random: object) -> Iterator[TrainTest]:
    splitter = K_FOLDS[scheme](folds, shuffle=True, random_state=random)
    yield from splitter.split(y, y, groups if "group" in scheme else None)


def _shuffled(share: float, y: Ints, groups: Ints | None, stratify: bool, random: object) -> TrainTest:
    kind = model_selection.StratifiedShuffleSplit if stratify else model_selection.ShuffleSplit
    kind = kind if groups is None else model_selection.GroupShuffleSplit
    train, test = next(kind(1, test_size=share, random_state=random).split(y, y, groups))
    return train, test


def _start_of_time(times: Ints, position: int) -> int:
    """The first row that has the same time as the one at `position`."""
    return int(np.searchsorted(times, times[position])) if position > 0 else 0


def _in_time(times: Ints, folds: int, gap: int) -> Iterator[TrainTest]:
    """scikit-learn's TimeSeriesSplit over the distinct sorted `times`, with a `gap` of at least so many rows."""
    starts = np.append(np.flatnonzero(np.diff(times, prepend=-1)), len(times))
    if len(starts) - 1 <= folds:
        raise ValueError(f"{folds:,} folds need {folds + 1:,} distinct times, and there are {len(starts) - 1:,}")
    for _, tested in model_selection.TimeSeriesSplit(folds).split(starts[:-1]):
        first, end = starts[tested[0]], starts[tested[-1] + 1]
        if not (trained := _start_of_time(times, first - gap)):
            raise ValueError(f"A gap of {gap:,} rows leaves the first fold nothing to train on")
        yield np.arange(trained), np.arange(first, end)


def _by_ties(ties: Ints, rows: Ints) -> Ints:
    """All rows of the ties with these places among the distinct ones."""
    return np.flatnonzero(np.isin(ties, rows, kind="table"))


def _one_repeat(data: Data, rule: SplitRule, repeat: int, random: np.random.RandomState) -> list[Split]:
    """Tied rows go as one where the scheme is free to choose. Elsewhere those of a test row are not trained on."""
    if (ties := data.ties) is None:
        return _splits_of(data, rule, repeat, random, data.y, data.truth.groups)
    if data.plan.groups_are_ties and rule.scheme not in ("time_series", "predefined") and "group" not in rule.scheme:
        splits = _splits_of(data, rule, repeat, random, data.y[np.unique(ties, return_index=True)[1]], None)
        return [Split(repeat, split.fold, data.n, _by_ties(ties, split.test)) for split in splits]
    splits = _splits_of(data, rule, repeat, random, data.y, data.truth.groups)
    return [_untied(split, ties) for split in splits]


def _untied(split: Split, ties: Ints) -> Split:
    if len(train := _without_shared(ties, split.train, split.test)[0]) == split.n_train:
        return split
    if not len(train):
        raise ValueError("Every training row of a split is a copy of a test row")
    return replace(split, chosen=train)


def _splits_of(
    data: Data, rule: SplitRule, repeat: int, random: np.random.RandomState, y: Ints, groups: Ints | None
) -> list[Split]:
    n = len(y)
    if rule.scheme in K_FOLDS:
        folds = _k_fold(rule.scheme, rule.folds, y, groups, random)
        return [Split(repeat, fold, n, test) for fold, (_, test) in enumerate(folds)]
    if rule.test_size:
        train, test = _shuffled(rule.test_size, y, groups, data.classify, random)
        return [Split(repeat, 0, n, test, train)]
    if rule.scheme == "time_series":
        rows, cuts = data.in_order, _in_time(data.times[data.in_order], rule.folds, rule.gap)
        return [Split(0, fold, n, rows[test], rows[: len(train)]) for fold, (train, test) in enumerate(cuts)]
    units = {"leave_one_out": np.arange(n), "leave_one_group_out": groups, "predefined": data.parts}[rule.scheme]
    assert units is not None
    tests = np.split(np.argsort(units, kind="stable"), np.bincount(units).cumsum()[:-1])
    return [Split(0, fold, n, test) for fold, test in enumerate(tests)]


class OuterSplits:
    """Made a repeat at a time, as they are needed. Raises ValueError where the rows cannot be split so."""

    def __init__(self, data: Data, rule: SplitRule) -> None:
        self._data, self._rule = data, rule
        # All repeats draw from one stream, as scikit-learn's do. This is where each one starts in it.
        self._starts = [np.random.RandomState(data.plan.seed).get_state()]
        self._kept: dict[int, list[Split]] = {}

    def _make(self, repeat: int) -> list[Split]:
        (random := np.random.RandomState(0)).set_state(self._starts[repeat])
        splits = _one_repeat(self._data, self._rule, repeat, random)
        if repeat == len(self._starts) - 1:
            self._starts.append(random.get_state())
        if len(self._kept) * self._data.n > _MOST_KEPT_ROWS:
            self._kept.popitem()
        self._kept[repeat] = splits
        return splits

    def of_repeat(self, repeat: int) -> list[Split]:
        while len(self._starts) <= repeat:
            self._make(len(self._starts) - 1)
        return self._kept.get(repeat) or self._make(repeat)

    def __getitem__(self, number: int) -> Split:
        repeat, fold = divmod(number, self._data.plan.n_splits // self._rule.repeats)
        return self.of_repeat(repeat)[fold]

    def __iter__(self) -> Iterator[Split]:
        return (split for repeat in range(self._rule.repeats) for split in self.of_repeat(repeat))


def bootstrap_split(data: Data, round_number: int) -> Split:
    """Draws rows, or whole groups, with replacement. Those not drawn are the test rows."""
    units = np.arange(data.n) if data.truth.groups is None else data.truth.groups
    n_units = int(units.max()) + 1
    drawn = np.random.default_rng([data.plan.seed, round_number]).integers(n_units, size=n_units)
    counts = np.bincount(drawn, minlength=n_units)[units]
    train = np.repeat(np.arange(data.n), counts)
    return Split(round_number, 0, data.n, _without_shared(data.ties, np.flatnonzero(counts == 0), train)[0], train)


def _ties(data: Data, rows: Ints) -> Ints | None:
    """What must stay on one side: a group, or the copies of a row in a bootstrap sample."""
    if data.truth.groups is not None:
        return data.truth.groups[rows]
    return rows if data.plan.copies_rows else None


def _time_gap(data: Data) -> int | None:
    """None unless the rows are a time series. Its training rows are always in order of time."""
    rule = data.plan.rule
    return rule.gap if rule and rule.scheme == "time_series" else None


def _without_shared(groups: Ints | None, earlier: Ints, later: Ints) -> TrainTest:
    return earlier if groups is None else earlier[~np.isin(groups[earlier], groups[later])], later


def _not_empty(split: TrainTest) -> TrainTest:
    if not all(map(len, split)):
        raise ValueError("One side of a split inside the training rows would be empty.")
    return split


def inner_splits(data: Data, rows: Ints, folds: int) -> list[TrainTest]:
    """The splits of a search, as rows of the data."""
    y, groups = data.y[rows], _ties(data, rows)
    if (gap := _time_gap(data)) is not None:
        cuts = _in_time(data.times[rows], folds, gap)
        splits = [_without_shared(groups, *cut) for cut in cuts]
    elif data.plan.groups_are_ties and groups is not None:
        _, firsts, ties = np.unique(groups, return_index=True, return_inverse=True)
        distinct = _k_fold(usual_scheme(data.classify, False), folds, y[firsts], None, data.plan.seed)
        splits = [(_by_ties(ties, train), _by_ties(ties, test)) for train, test in distinct]
    else:
        splits = list(_k_fold(usual_scheme(data.classify, groups is not None), folds, y, groups, data.plan.seed))
    return [_not_empty(_without_shared(data.ties, rows[train], rows[test])) for train, test in splits]


def stopping_split(data: Data, rows: Ints, share: float) -> TrainTest:
    """Positions within `rows`: to learn from, and to stop on. The latter hold no class that the former lack."""
    y, groups, held = data.y[rows], _ties(data, rows), math.ceil(share * len(rows))
    if (gap := _time_gap(data)) is not None:
        times = data.times[rows]
        cut = _start_of_time(times, len(rows) - held)
        learn, stop = _without_shared(groups, np.arange(_start_of_time(times, cut - gap)), np.arange(cut, len(rows)))
    else:
        counts = np.unique(y, return_counts=True)[1]
        stratify = data.classify and int(counts.min()) > 1 and len(counts) <= min(held, len(rows) - held)
        learn, stop = _shuffled(share, y, groups, stratify, data.plan.seed)
    learn, stop = _without_shared(None if data.ties is None else data.ties[rows], learn, stop)
    return _not_empty((learn, stop[np.isin(y[stop], y[learn])] if data.classify else stop))


def count_of_share(size: float, rows: int) -> int:
    return int(size * rows + 1e-9)


def share_of(data: Data, split: Split, size: float) -> Ints:
    """This share of the training rows; a smaller share lies within a larger one.

    A time series keeps its latest rows, groups come in one by one, and otherwise the classes keep their shares.
    """
    rows = split.train
    count = count_of_share(size, len(rows))
    if _time_gap(data) is not None:
        return rows[len(rows) - count :]
    random = np.random.default_rng([data.plan.seed, split.repeat, split.fold])
    if (groups := data.truth.groups) is not None:
        return rows[np.sort(np.argsort(random.random(int(groups.max()) + 1)[groups[rows]], kind="stable")[:count])]
    turns = random.random(len(rows))
    if data.classify:
        y = data.y[rows]
        order, sizes = np.lexsort((turns, y)), np.bincount(y)
        turns[order] = (np.arange(len(rows)) - (sizes.cumsum() - sizes)[y[order]]) / sizes[y[order]]
    return rows[np.sort(np.argsort(turns, kind="stable")[:count])]
