"""The time to an event, against R, the definitions and a known truth."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

import evalserve
from simulations import survival_coverage

pytestmark = pytest.mark.slow

FOLDER = Path(__file__).with_name("reference")
DATA, IN_R = pl.read_csv(FOLDER / "survival.csv"), json.loads((FOLDER / "survival.json").read_text())
REQUEST = {"task": "survival", "labels": "event", "times": "time", "scores": "a", "horizon": 12}
CASES = {
    "plain": {},
    "competing": {"labels": "cause", "positive_label": 1},
    "weighted": {"weights": "w"},
    "grouped": {"groups": "site"},
}


def run(data=DATA, **fields):
    return evalserve.evaluate(data=data, **REQUEST | fields)


def values(result):
    return {name: metric["value"] for name, metric in result.model()["metrics"].items()}


@pytest.mark.parametrize("case", CASES)
def test_values_and_standard_errors_equal_rs(case):
    expected = dict(IN_R[case])
    differences = expected.pop("differences", {})
    result = run(**CASES[case], scores=None, models={"a": "a", "b": "b"})
    for name, (value, std_error) in expected.items():
        found = result.model("a")["metrics"][name]
        assert (found["value"], found["std_error"]) == (
            pytest.approx(value, abs=1e-9),
            pytest.approx(std_error, rel=0.015),
        ), name
    for name, (value, std_error) in differences.items():
        (pair,) = (each for each in result.result["comparisons"] if each["metric"] == name)
        assert (pair["difference"], np.ptp(pair["ci"]) / 3.93) == (
            pytest.approx(value),
            pytest.approx(std_error, rel=0.02),
        )


def test_the_observed_risk_and_the_curve_are_aalen_and_johansens():
    result = run(**CASES["competing"])
    assert values(result)["observed_expected"] == pytest.approx(IN_R["incidence"] / DATA["a"].mean())
    curve = run(DATA.with_columns(a=0.5), **CASES["competing"]).model()["curves"]["by_risk"]
    assert curve["shares"][0][curve["times"].index(12)] == pytest.approx(IN_R["incidence"])
    top = DATA.filter(pl.col("a") > 0.5)
    curve = run(DATA.with_columns(a=pl.col("a") > 0.5), horizon=None).model()["curves"]["by_risk"]
    plain = stats.ecdf(stats.CensoredData.right_censored(top["time"], top["event"] == 0)).cdf
    shares = [share for share in curve["shares"][-1] if share is not None]
    assert shares == pytest.approx(plain.evaluate(curve["times"][: len(shares)]))


def test_whole_weights_count_as_copies_of_rows():
    copies = DATA[np.repeat(np.arange(DATA.height), DATA["w"])]
    assert values(run(weights="w", **CASES["competing"])) == pytest.approx(values(run(copies, **CASES["competing"])))


def test_the_bootstrap_agrees_with_the_influences():
    plain, resampled = (run(**CASES["competing"], bootstrap=count).model()["metrics"] for count in (0, 1000))
    assert [each["std_error"] for each in resampled.values()] == pytest.approx(
        [each["std_error"] for each in plain.values()], rel=0.12
    )


def test_a_study_that_ends_at_the_horizon_gives_the_binary_metrics():
    rng = np.random.default_rng(0)
    risk, times = rng.random(500), rng.exponential(10, 500)
    found = values(run({"time": times.clip(max=12), "event": times < 12, "a": risk}))
    assert (found["roc_auc"], found["brier"]) == pytest.approx(
        (roc_auc_score(times < 12, risk), np.mean(((times < 12) - risk) ** 2))
    )


@pytest.mark.parametrize("name", ["heavy censoring", "a competing event"])
def test_intervals_cover_and_gates_hold(name):
    covered, alarms, passes = survival_coverage.simulate(name, trials=150)
    assert (covered.min() >= 91, alarms.max() <= 10, passes.max() <= 6) == (True, True, True)


@pytest.mark.parametrize(
    ("changed", "fields"),
    [
        (pl.col("event") + 1, {"positive_label": 2}),
        (pl.col("event") == 1, {}),
        (pl.col("event").replace_strict({0: "Censored", 1: "Died"}), {"positive_label": "Died"}),
        (1 - pl.col("a").alias("a"), {"direction": "lower"}),
        (100 * pl.col("a"), {"score_type": "percent"}),
    ],
)
def test_other_codings_give_the_same_and_are_stored(changed, fields):
    result = run(DATA.with_columns(changed.alias(changed.meta.root_names()[0])), **fields)
    assert values(result) == pytest.approx(values(run())) == values(evalserve.evaluate(runs=[result]))


def test_scores_that_run_the_other_way_are_not_flipped():
    result = run(DATA.with_columns(a=1 - pl.col("a")))
    assert values(result)["c_index"] == pytest.approx(1 - IN_R["plain"]["c_index"][0])
    assert 'direction: "lower"' in result.warnings[-1]["message"]


def test_without_an_event_by_the_horizon_or_with_a_short_slice_there_is_a_reason():
    early = run(horizon=0.5).model()["metrics"]
    assert "same unit" in run(horizon=0.5).summary
    assert [name for name, each in early.items() if each["value"] is not None or not each["reason"]] == ["c_index"]
    data = DATA.with_columns(short=(pl.col("time") < 9) & ((pl.col("time") < 8) | (pl.col("event") == 0)))
    assert "followed" in run(data, slices={"short": "short"}).model()["slices"][1]["metrics"]["brier"]["reason"]


@pytest.mark.parametrize(
    "gate",
    [
        {"metric": "c_index", "at_least": 0.6},
        {"metric": "roc_auc", "at_least": 0.58},
        {"metric": "brier", "at_most": 0.26},
    ],
)
def test_rows_without_a_score_count_against_a_gate(gate):
    gaps = [DATA.with_columns(a=pl.when(pl.int_range(300) >= count).then("a")) for count in (1, 50)]
    assert [run(each, on_missing="drop", gates=[gate]).verdict for each in gaps] == ["pass", "inconclusive"]


@pytest.mark.parametrize(
    ("changed", "fields", "words"),
    [
        ({"time": pl.col("time") - 2}, {}, "cannot be negative"),
        ({}, {"horizon": 1e4}, "past the last follow-up"),
        ({"event": pl.col("event") + 1}, {}, "set positive_label"),
        ({}, {"positive_label": 0}, "0 is censored"),
        ({"event": pl.col("event").replace_strict({0: "alive", 1: "dead"})}, {"positive_label": "dead"}, "Write 0"),
        ({}, {"horizon": None, "metrics": "roc_auc"}, "needs horizon"),
        ({}, {"times": None}, "needs times"),
        ({}, {"scores": "time", "score_type": "score"}, "the times themselves"),
        ({}, {"labels": "time"}, "Are they the times"),
    ],
)
def test_refusals(changed, fields, words):
    with pytest.raises(evalserve.InvalidInput, match=words):
        run(DATA.with_columns(**changed), **fields)


def test_three_rows_at_the_horizon_pass_no_gate_on_the_observed_risk():
    verdicts = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        hazard = np.exp(rng.normal(size=1000)) / 24
        event, last_seen = rng.exponential(1 / hazard), np.append([14] * 3, rng.uniform(0, 4, 997))
        if (times := np.minimum(event, last_seen)).max() > 12:
            asked = {"task": "survival", "horizon": 12, "gates": [{"metric": "observed_expected", "at_most": 0.9}]}
            verdicts.append(
                evalserve.evaluate(event < last_seen, -np.expm1(-12 * hazard), times=times, **asked).verdict
            )
    assert verdicts.count("inconclusive") == len(verdicts) > 10
