import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import evalserve
from harness.runs import succeeded
from simulations import question_coverage

pytestmark = pytest.mark.slow

RNG, N, LABELLED = np.random.default_rng(0), 4000, 300
FULL = pl.DataFrame(question_coverage.patients(RNG, N))
DATA = FULL.with_columns(
    cheap=pl.Series(np.where(RNG.random(N) < 0.95, FULL["y"], RNG.random(N) < 0.5)),
    y=pl.when(pl.int_range(N) < LABELLED).then("y"),
)
ROLES = {"labels": "y", "scores": "new", "threshold": 0.5}


def width(metric):
    return metric["ci"][1] - metric["ci"][0]


def test_a_mean_is_the_regression_estimate():
    true = RNG.normal(3, 1, N)
    cheap, known = 2 * true + RNG.normal(5, 1, N), slice(LABELLED)
    line = np.polyfit(cheap[known], true[known], 1)
    scores = np.where(np.arange(N) < LABELLED, true, np.nan)
    result = evalserve.evaluate(task="per_row", scores=scores, proxy_scores=cheap)
    residuals = true[known] - np.polyval(line, cheap[known])
    found = result.model()["metrics"]["mean"]
    assert found["value"] == pytest.approx(np.polyval(line, cheap.mean()), abs=0.003)
    assert found["std_error"] == pytest.approx(
        np.sqrt(residuals.var() / LABELLED + (line[0] * cheap).var() / N), rel=0.05
    )
    assert (result.result["n"], result.result["n_labelled"]) == (N, LABELLED)


@pytest.mark.parametrize(
    ("name", "widest"),
    [("95% pass, a good proxy", 105), ("70% pass, a reversed proxy", 75), ("70% pass, a useless proxy", 103)],
)
def test_coverage_and_width(name, widest):
    coverage, relative_width = question_coverage.cheap_labels(name, trials=200)
    assert (coverage >= 93, relative_width <= widest) == (True, True)


def test_counts_and_slices_gain_while_other_metrics_use_the_labelled_rows():
    fields = ROLES | {"data": DATA, "slices": {"app": "app"}, "gates": [{"metric": "accuracy", "at_least": 0.7}]}
    ours, alone = (evalserve.evaluate(**fields, **more) for more in ({"proxy_labels": "cheap"}, {"on_missing": "drop"}))
    assert ours.metric("roc_auc").value == pytest.approx(roc_auc_score(FULL["y"][:LABELLED], FULL["new"][:LABELLED]))
    assert ours.model()["confusion_matrix"] == alone.model()["confusion_matrix"]
    for one, other in zip(*([each.model(), *each.model()["slices"]] for each in (ours, alone)), strict=True):
        assert all(width(one["metrics"][name]) < 0.85 * width(other["metrics"][name]) for name in ("accuracy", "f1"))
    assert ours.result["gates"][0]["ci"] == list(ours.metric("accuracy").ci)


@pytest.mark.parametrize("weights", [None, "w"])
def test_each_of_several_classes_gains(weights):
    true = RNG.choice(list("abc"), N)
    cheap, called = (np.where(RNG.random(N) < right, true, RNG.choice(list("abc"), N)) for right in (0.97, 0.6))
    data = pl.DataFrame({"y": [*true[:LABELLED].tolist(), *[None] * (N - LABELLED)], "cheap": cheap, "called": called})
    data = data.with_columns(w=RNG.choice([0, 1.0, 2], N))
    result = evalserve.evaluate("y", predictions="called", proxy_labels="cheap", data=data, weights=weights)
    for each in result.model()["per_class"]:
        recall, truth = each["metrics"]["recall"], np.mean(called[true == each["label"]] == each["label"])
        assert (recall["ci_method"], recall["value"]) == ("prediction_powered", pytest.approx(truth, abs=0.06))


def test_stored_runs_keep_their_proxies_and_download_with_gaps(api):
    columns = {"labels": DATA["y"].to_list(), "proxy_labels": DATA["cheap"].to_list()}
    runs = [succeeded(api, "evaluations", columns | {"scores": DATA[n].to_list(), "name": n}) for n in ("new", "old")]
    paired = succeeded(api, "evaluations", {"runs": [run["id"] for run in runs]})["result"]
    direct = evalserve.evaluate("y", data=DATA, proxy_labels="cheap", models={"new": "new", "old": "old"}).result
    assert paired["comparisons"] == direct["comparisons"]
    rows = pl.DataFrame(api.get(f"/v1/runs/{runs[0]['id']}/predictions").json())
    assert (rows["label"].count(), rows["proxy_label"].count(), rows["prediction"].count()) == (LABELLED, N, N)


def test_graded_runs_pair():
    grades = DATA.with_columns(pl.col("y", "cheap").cast(pl.Int8), whole=FULL["y"].cast(pl.Int8))
    few = evalserve.evaluate(data=grades, task="per_row", scores="y", proxy_scores="cheap", name="few")
    both = evalserve.evaluate(runs=[few, evalserve.evaluate(data=grades, task="per_row", scores="whole", name="all")])
    assert both.metric("mean", "few") == few.metric("mean")
    assert both.metric("mean", "all").value == pytest.approx(FULL["y"].mean(), abs=0.001)
    assert pl.DataFrame(few.predictions())["score"].count() == LABELLED


def test_labels_that_are_no_random_sample_pass_no_gate():
    easy = DATA.with_columns(
        y=pl.when(pl.col("cheap") == (pl.col("new") >= 0.5), pl.int_range(N) < 400).then(FULL["y"])
    )
    result = evalserve.evaluate(
        **ROLES, data=easy, proxy_labels="cheap", gates=[{"metric": "roc_auc", "at_least": 0.6}]
    )
    assert (result.verdict, "labels_not_random" in [each["code"] for each in result.warnings]) == ("inconclusive", True)


def test_a_row_without_any_grade_passes_no_gate():
    fields = {"scores": [1] * 100 + [None] * 100, "proxy_scores": [1] * 199 + [None], "on_missing": "drop"}
    assert (
        evalserve.evaluate(task="per_row", **fields, gates=[{"metric": "mean", "at_least": 0.5}]).verdict
        == "inconclusive"
    )


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"labels": [None] * 3, "proxy_labels": [0, 1, 1]}, "No row has both"),
        ({"labels": [0, 1, None], "proxy_labels": [None, None, 1]}, "proxy_labels has no value"),
        ({"labels": [0, 1, None], "proxy_labels": [0, 1, 0.7]}, "0.7"),
        ({"labels": [0, 1, None], "proxy_labels": [0, 1]}, "2 rows"),
        ({"labels": [0, 1, 1], "proxy_scores": [0, 1, 1]}, "per_row"),
        ({"task": "per_row", "proxy_labels": [0, 1, 1]}, "takes scores"),
    ],
)
def test_refusals(fields, words):
    with pytest.raises(evalserve.InvalidInput, match=words):
        evalserve.evaluate(scores=[0.2, 0.6, 0.9], **fields)


def test_a_sample_of_rows_cannot_stand_for_questions_of_unequal_size():
    question = np.repeat(np.arange(400), [2, 8] * 200)
    true = question % 2.0
    request = {"task": "per_row", "proxy_scores": true, "queries": question}
    with pytest.raises(evalserve.InvalidInput, match="only part of their samples"):
        evalserve.evaluate(scores=np.where(np.arange(2000) % 7, np.nan, true), **request)
    assert evalserve.evaluate(scores=np.where(question < 60, true, np.nan), **request).metric("mean").value == 0.5
