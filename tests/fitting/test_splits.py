"""Schemes equal scikit-learn's, and what must stay together does so in every loop."""

import numpy as np
import pytest
from sklearn import model_selection as ms
from sklearn.neighbors import KNeighborsClassifier

from evalserve_service.fitting.splits import bootstrap_split, inner_splits, share_of, stopping_split
from evalserve_service.schemas.errors import InvalidRequest
from harness.fits import (
    XR,
    YR,
    X,
    Y,
    accepted,
    codes,
    columns,
    finished,
    job_of,
    one_model,
    per_fold,
    refusal,
    run,
)
from harness.runs import without_times

KNN = {"type": "knn", "scale": "none"}
GROUPS = np.random.default_rng(0).permutation(np.arange(200) // 8)
SHUFFLED = {"shuffle": True, "random_state": 4}
NAMES = np.array(["yes", "no"])[Y]


@pytest.mark.parametrize(
    ("cv", "splitter", "grouped"),
    [
        ({}, ms.StratifiedKFold(5, **SHUFFLED), False),
        (
            {"scheme": "kfold", "folds": 3, "repeats": 2},
            ms.RepeatedKFold(n_splits=3, n_repeats=2, random_state=4),
            False,
        ),
        ({"scheme": "holdout"}, ms.StratifiedShuffleSplit(1, test_size=0.25, random_state=4), False),
        ({"scheme": "random_splits"}, ms.StratifiedShuffleSplit(10, test_size=0.25, random_state=4), False),
        ({"scheme": "time_series", "gap": 5}, ms.TimeSeriesSplit(5, gap=5), False),
        ({"scheme": "leave_one_out"}, ms.LeaveOneOut(), False),
        ({}, ms.StratifiedGroupKFold(5, **SHUFFLED), True),
        ({"scheme": "group_kfold"}, ms.GroupKFold(5, **SHUFFLED), True),
        ({"scheme": "leave_one_group_out"}, ms.LeaveOneGroupOut(), True),
        ({"test_size": 0.4, "repeats": 3}, ms.GroupShuffleSplit(3, test_size=0.4, random_state=4), True),
        ({"column": "g"}, ms.PredefinedSplit(GROUPS), True),
    ],
    ids=lambda value: type(value).__name__ if hasattr(value, "split") else "",
)
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_splits_equal_scikit_learns(cv, splitter, grouped):
    request = columns(X, NAMES, g=GROUPS) | {"groups": "g"} if grouped else columns(X, NAMES)
    splits = job_of(**request, positive_label="no", models=[KNN], cv=cv, seed=4).splits
    wanted = [(train.tolist(), test.tolist()) for train, test in splitter.split(X, NAMES, GROUPS)]
    assert [(split.train.tolist(), split.test.tolist()) for split in splits] == wanted


def test_time_follows_order_by_which_is_no_feature():
    order = np.random.default_rng(1).permutation(200)
    days = (np.datetime64("2020-01-01") + order).astype(str)
    model = one_model(KNN, **columns(X[order], Y[order], day=days), cv={"order_by": "day", "folds": 3})
    assert per_fold(model, "accuracy") == pytest.approx(
        ms.cross_val_score(KNeighborsClassifier(), X, Y, cv=ms.TimeSeriesSplit(3))
    )


def test_predefined_folds_go_by_sorted_value():
    rows = finished(**columns(XR, YR, part=[10, 9, 100] * 40), models=[KNN], cv={"column": "part"}).predictions
    assert rows.sort("row")["fold"].to_list()[:3] == [1, 0, 2]


def partings(job, rows):
    """A search's splits of these training rows, and the split that early stopping makes."""
    learn, stop = stopping_split(job.data, rows, 0.2)
    return [*inner_splits(job.data, rows, 3), (rows[learn], rows[stop])]


@pytest.mark.parametrize("scheme", ["group_kfold", "holdout", "leave_one_group_out"])
def test_no_inner_split_parts_a_group(scheme):
    job = job_of(**columns(X, Y, g=GROUPS), groups="g", models=[KNN], cv={"scheme": scheme})
    rows = job.splits[0].train
    for train, test in partings(job, rows):
        assert set(train) | set(test) <= set(rows)
        assert not set(GROUPS[train]) & set(GROUPS[test])


def test_no_inner_split_looks_ahead():
    time = np.random.default_rng(2).permutation(200)
    job = job_of(**columns(X, Y, t=time), models=[KNN], cv={"order_by": "t", "gap": 4})
    for split in list(job.splits)[1:]:
        half = share_of(job.data, split, 0.5)
        assert time[half].max() == time[split.train].max()
        for train, test in partings(job, half):
            assert time[train].max() + 4 < time[test].min()


def test_copies_in_a_bootstrap_sample_stay_on_one_side():
    job = job_of("bias_variance", **columns(X, Y), model=KNN, param="n_neighbors", values=[1])
    split = bootstrap_split(job.data, 0)
    assert len(split.train) == 200
    assert not set(split.train) & set(split.test)
    assert all(not set(train) & set(test) for train, test in partings(job, split.train))


def test_a_bootstrap_draws_whole_groups():
    job = job_of("bias_variance", **columns(X, Y, g=GROUPS), groups="g", model=KNN, param="n_neighbors", values=[1])
    split = bootstrap_split(job.data, 3)
    assert not set(GROUPS[split.train]) & set(GROUPS[split.test])


def test_shares_of_a_fold_are_nested_and_keep_the_classes_shares():
    job = job_of(dataset="iris", target="target", models=[KNN])
    small, large = (share_of(job.data, job.splits[0], size) for size in (0.1, 0.5))
    assert set(small) < set(large) < set(job.splits[0].train)
    assert np.bincount(small // 50).tolist() == [4, 4, 4]


@pytest.mark.parametrize("name", ["logistic_regression", "svm"])
def test_training_rows_of_one_class_predict_it(name):
    y = np.append(np.zeros(60, int), Y[60:])
    result = run(**columns(X, y), models=[{"type": name}], cv={"scheme": "time_series", "folds": 3})
    first = result["models"][0]["folds"][0]
    assert (first["metrics"]["recall"], first["metrics"]["roc_auc"], first["train_metrics"]["roc_auc"]) == (
        0,
        0.5,
        None,
    )
    assert "class_missing_from_fold" in codes(result)


def test_a_class_that_training_lacks_keeps_its_column():
    y = np.where(np.arange(200) == 0, "aa", NAMES)
    rows = finished(**columns(X, y), models=[{"type": "logistic_regression"}]).predictions.sort("row")
    assert rows["score_aa"][0] == 0
    assert (rows["score_aa"] + rows["score_no"] + rows["score_yes"]).to_numpy() == pytest.approx(1)
    assert (rows["prediction"] == rows["label"]).mean() > 0.75


@pytest.mark.parametrize("gap", [0, 3])
def test_no_split_of_a_time_series_parts_the_rows_of_one_time(gap):
    day = np.random.default_rng(0).integers(40, size=120)
    cv = {"order_by": "day", "folds": 3, "gap": gap}
    job = job_of(**columns(XR, YR, day=day), models=[{"type": "ridge"}], cv=cv)
    for split in job.splits:
        stopping = [split.train[side] for side in stopping_split(job.data, split.train, 0.3)]
        for train, test in [(split.train, split.test), *inner_splits(job.data, split.train, 2), stopping]:
            between = (day > day[train].max()) & (day < day[test].min())
            assert day[train].max() < day[test].min()
            assert between.sum() >= gap
            assert all(np.isin(day, day[side]).sum() == len(side) for side in (train, test))


def test_more_folds_than_times_are_refused():
    body = columns(XR, YR, day=np.arange(120) // 40) | {"cv": {"order_by": "day", "folds": 3}}
    assert "4 distinct times" in refusal(**body, models=[{"type": "ridge"}]).detail


@pytest.mark.parametrize("cv", [{"scheme": "random_splits", "repeats": 4}, {"folds": 4, "repeats": 3}, {"gap": 2}])
@pytest.mark.filterwarnings("ignore:The least populated class")
def test_splits_left_to_the_job_give_the_same_result(cv, monkeypatch):
    request = columns(X, [*Y[:-2], 2, 2]) | {"models": [KNN | {"search": {"grid": {"n_neighbors": [1, 3]}}}], "cv": cv}
    checked_at_once = without_times(run(**request))
    monkeypatch.setattr("evalserve_service.fitting.accept._SECONDS_FOR_CHECKS", 0)
    monkeypatch.setattr("evalserve_service.fitting.splits._MOST_KEPT_ROWS", 0)
    assert not accepted(**request).plan.are_splits_checked
    assert without_times(run(**request)) == checked_at_once
    in_order, splits = [split.test.tolist() for split in job_of(**request).splits], job_of(**request).splits
    assert [splits[number].test.tolist() for number in reversed(range(len(in_order)))] == in_order[::-1]


def test_the_job_refuses_what_the_request_would_have(monkeypatch):
    request = columns(X, Y, g=GROUPS) | {"groups": "g", "models": [KNN], "cv": {"scheme": "kfold"}}
    detail = refusal(**request).detail
    monkeypatch.setattr("evalserve_service.fitting.accept._SECONDS_FOR_CHECKS", 0)
    accepted(**request)
    with pytest.raises(InvalidRequest) as caught:
        job_of(**request)
    assert caught.value.detail == detail


@pytest.mark.parametrize("more", [{"groups": "g"}, {"cv": {"scheme": "random_splits", "repeats": 500}}])
def test_slow_splits_are_not_made_within_the_request(more, monkeypatch):
    monkeypatch.setattr(ms.StratifiedGroupKFold, "split", None)
    monkeypatch.setattr(ms.StratifiedShuffleSplit, "split", None)
    rows, searched = np.arange(40_000), KNN | {"search": {"grid": {"n_neighbors": [3, 9]}}}
    assert accepted(**columns(rows[:, np.newaxis], rows % 2, g=rows // 2), models=[searched], **more).fits
