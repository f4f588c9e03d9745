"""Folds so small, or so few, that the mean of their metrics would mislead."""

import numpy as np
import pytest
from sklearn import metrics

import evalserve

RNG = np.random.default_rng(0)
BY_PATIENT = {"target": "y", "groups": "patient", "cv": {"scheme": "leave_one_group_out"}}


def test_patients_with_one_diagnosis_are_pooled():
    data = {"patient": np.arange(360) // 6, "noise": RNG.normal(size=360), "y": np.repeat(np.arange(60) % 3 == 0, 6)}
    gates = [{"metric": "average_precision", "at_least": 0.85}]
    result = evalserve.cross_validate(["lda"], data=data, gates=gates, **BY_PATIENT)
    rows = evalserve.evaluate(runs=[result])
    assert (result.verdict, result.metric("average_precision").value) == (
        "fail",
        rows.metric("average_precision").value,
    )


def test_groups_of_two_rows_have_the_r2_of_all_rows():
    x = RNG.normal(size=100)
    y = 2 * x + RNG.normal(size=100)
    result = evalserve.cross_validate(["ridge"], data={"x": x, "y": y, "patient": np.arange(100) // 2}, **BY_PATIENT)
    assert result.metric("r2").value == pytest.approx(metrics.r2_score(y, 2 * x), abs=0.03)


def test_the_rmse_of_short_periods_still_covers_the_noise():
    x, noise = RNG.normal(size=400), RNG.normal(size=400)
    data = {"x": x, "y": 2 * x + noise / noise.std()}
    found = evalserve.cross_validate(["ridge"], data=data, target="y", cv={"gap": 0, "folds": 130}).metric("rmse")
    assert found.value < 0.95 < 1 < found.ci[1]


def test_two_wildly_different_folds_give_a_reason_and_no_infinite_end():
    data = {
        "x": np.tile([0.0, 1.0], 60),
        "y": np.tile([0.0, 1.0], 60) + RNG.normal(0, np.repeat([1e-3, 1e3], [80, 40])),
    }
    asked = {"cv": {"gap": 0, "folds": 2}, "confidence": 0.9999}
    found = evalserve.cross_validate(["ridge"], data=data, target="y", **asked).metric("rmse")
    assert (found.ci, "no upper limit" in found.reason) == (None, True)


def test_a_slice_is_not_weak_because_pooled_sites_score_lower_than_each_site():
    site, x = np.arange(3000) // 300, RNG.normal(size=3000)
    y = RNG.random(3000) < 1 / (1 + np.exp(-1.5 * x - np.where(site % 2, 2, -2)))
    data = {"x": x, "y": y, "site": site, "coin": RNG.choice(["heads", "tails"], 3000)}
    asked = {"features": ["x"], "cv": {"column": "site"}, "slices": {"coin": "coin"}}
    assert "No slice is surely worse" in evalserve.cross_validate(["lda"], data=data, target="y", **asked).summary


def test_a_holdout_says_how_many_rows_it_tested():
    result = evalserve.cross_validate(["lda"], dataset="iris", target="target", cv={"test_size": 0.2})
    assert result.summary.startswith("On 30 test rows of 150")


@pytest.mark.parametrize("fields", [BY_PATIENT, {"target": "y", "cv": {"column": "patient"}}])
def test_folds_that_have_names_are_plotted(fields, tmp_path):
    data = {"x": RNG.normal(size=90), "y": RNG.normal(size=90), "patient": ["ann", "bo", "cy"] * 30}
    result = evalserve.cross_validate(["ridge"], data=data, **fields)
    result.plot("folds").save(tmp_path / "folds.json")
    assert '"cy"' in (tmp_path / "folds.json").read_text()


def test_as_many_folds_as_patients_leave_one_patient_out():
    data = {"patient": np.arange(120) // 6, "noise": np.sin(np.arange(120)), "y": np.arange(120) // 6 % 2}
    one, other = (
        evalserve.cross_validate(["lda"], data=data, **BY_PATIENT | more).metric("average_precision").value
        for more in ({}, {"cv": {"scheme": "group_kfold", "folds": 20}})
    )
    assert other == pytest.approx(one)
    assert other < 0.6


@pytest.mark.parametrize("cv", [{"folds": 30, "repeats": 2}, {"folds": 29}])
def test_folds_of_one_class_let_no_noise_pass_by_their_spread(cv):
    data = {"patient": np.arange(180) // 6, "noise": np.sin(np.arange(180)), "y": np.arange(180) // 6 % 2}
    asked = BY_PATIENT | {"cv": {"scheme": "group_kfold", **cv}, "interval": "corrected_t"}
    gates = [{"metric": "average_precision", "at_least": 0.6}]
    assert evalserve.cross_validate(["lda"], data=data, gates=gates, **asked).verdict != "pass"
