"""Each example is run as a user runs it, and must print the finding that it is there to show."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_iris

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(sqlite_api, tmp_path):
    def run(name, *arguments, status=0):
        environment = os.environ | {"EVALSERVE_URL": str(sqlite_api.base_url), "NO_PROXY": "127.0.0.1"}
        command = [sys.executable, EXAMPLES / f"{name}.py", *arguments]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stderr
        plots = [plot.read_text() for plot in tmp_path.glob("plots/*.svg")]
        assert plots
        assert all(plot.startswith("<svg") for plot in plots)
        return done.stdout

    return run


def after(words, output):
    return float(re.search(re.escape(words) + r" ([-+]?\d+\.?\d*(e-\d+)?)", output)[1])


def test_accuracy_is_not_enough(run):
    output = run("accuracy_is_not_enough")
    assert (after("says_no: accuracy", output), after("finds_most: accuracy", output)) == (0.75, 0.7)
    assert after("1% are positive:", output) == pytest.approx(0.01 * 0.8 / (0.01 * 0.8 + 0.99 / 3), abs=1e-4)
    assert "constant_prediction (says_no)" in output


def test_fisher_on_iris(run):
    output = run("fisher_on_iris")
    iris = load_iris()
    versicolor, virginica = iris.data[50:100], iris.data[100:]
    weights = np.linalg.solve(np.cov(versicolor.T) + np.cov(virginica.T), virginica.mean(0) - versicolor.mean(0))
    assert [after(f"{name}:", output) for name in iris.feature_names] == pytest.approx(weights, abs=0.006)
    assert after("Purity", output) >= 0.95


def test_against_the_likelihood_ratio(run):
    output = run("against_the_likelihood_ratio")
    assert after("fisher falls short by", output) > 0.1
    assert abs(after("network falls short by", output)) < 0.02
    assert re.findall(r"(\w+): .*\(overtrained\)", output) == ["deep_trees"]


def test_bias_and_variance(run):
    output = run("bias_and_variance")
    assert after("Best degree:", output) == 3
    assert after("degree 1: squared bias", output) == pytest.approx(4 / 175, abs=0.005)  # x³ against its best line
    curves = [list(map(int, errors.split(","))) for errors in re.findall(r"test RMSE (.*)", output)]
    assert [errors[0] > min(errors) < errors[-1] for errors in curves] == [True] * 3


def test_hidden_bias(run):
    output = run("hidden_bias")
    assert re.search("target_leakage: .*brightness", output)
    assert after("Most relevant: brightness,", output) > 0.9
    assert after("tuned on the test folds:", output) > 0.57 > after("nested:", output) > 0.43


def test_ci_gate(run, sqlite_api, tmp_path):
    assert "Verdict: pass" in run("ci_gate")
    rng = np.random.default_rng(0)
    labels = np.arange(1000) % 2
    scores = rng.normal(labels)
    request = {"labels": labels.tolist(), "scores": scores.tolist(), "row_ids": list(range(1000))}
    stored = sqlite_api.post("/v1/evaluations", json=request).json()["id"]
    for status, new in {0: scores, 1: rng.normal(size=1000), 2: rng.normal(labels)}.items():
        pl.DataFrame({"id": range(1000), "label": labels, "score": new}).reverse().write_csv(tmp_path / "new.csv")
        run("ci_gate", "new.csv", stored, status=status)
    run("ci_gate", "new.csv", "no-such-run", status=3)


def test_a_month_in_production(run):
    changes = dict(re.findall(r"2026-11-(\d+): .* change: (\w+)", run("a_month_in_production")))
    assert changes == {str(day): "worse" if day >= 25 else "none" for day in range(21, 31)}


def test_fairness_audit(run):
    output = run("fairness_audit", status=1)
    assert re.findall(r"group (\w): (\w+)", output) == [("b", "pass"), ("c", "fail")] * 2
    assert abs(after("roc_auc of c minus a:", output)) < 0.02  # so a test of ranking alone would not have found it


def test_two_rankers(run):
    output = run("two_rankers")
    assert after("ndcg@10:", output) > 0.03
    assert re.findall(r"(\w+): (pass|fail)", output) == [("informational", "pass"), ("navigational", "fail")]


def test_two_language_models(run):
    output = run("two_language_models")
    assert after("samples: p =", output) < 0.05 < after("question: p =", output)


def test_signal_and_background(run):
    output = run("signal_and_background")
    assert after("Without a cut:", output) == 1.06
    assert (
        min(after(f"{name}:", output) for name in ("cuts", "likelihood", "rulefit"))
        > 2.5
        > 1.2
        < after("h_matrix:", output)
    )
