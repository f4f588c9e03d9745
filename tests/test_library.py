"""`import evalserve` against the service, scikit-learn and its own compiled code."""

import json
import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict, validation_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeRegressor

import evalserve
from evalserve_client import Client
from evalserve_service.evaluation.requests import EvaluationRequest
from harness.runs import without_times

pytestmark = pytest.mark.slow

RNG, N = np.random.default_rng(0), 400
X, SITE = RNG.normal(size=N), RNG.choice(["north", "south", "west"], N)
ILL = RNG.random(N) < 1 / (1 + np.exp(-1.5 * X - (SITE == "west")))
NEW, OLD = (1 / (1 + np.exp(-X - RNG.normal(0, noise, N))) for noise in (0.2, 1.5))
COLUMNS = {
    "ill": np.where(ILL, "true", "false"),
    "x": X,
    "site": SITE,
    "new": NEW,
    "old": OLD,
    "fold": np.arange(N) % 4,
}
FRAME = pd.DataFrame(COLUMNS, index=RNG.permutation(N))
FIT = {"target": "ill", "features": ["x", "site"], "cv": {"scheme": "predefined", "column": "fold"}}


@pytest.fixture(scope="module")
def client(sqlite_api):
    with Client(str(sqlite_api.base_url)) as client:
        yield client


def pipeline(last):
    return make_pipeline(make_column_transformer((OneHotEncoder(), ["site"]), (StandardScaler(), ["x"])), last)


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_a_frame_gives_the_services_result(client, frame):
    fields = {"data": frame(COLUMNS), "models": {"new": "new", "old": {"scores": "old", "threshold": 0.4}}}
    fields |= {"slices": {"site": "site"}, "gates": [{"metric": "roc_auc", "versus": "old", "at_least": 0}]}
    ours, theirs = evalserve.evaluate("ill", **fields), client.evaluate("ill", **fields)
    assert (ours.result, ours["request"], ours.verdict) == (theirs.result, theirs["request"], "pass")
    assert (ours.table(), ours.flat(), ours.plots()) == (theirs.table(), theirs.flat(), client.plots(theirs))
    assert ours.predictions() == client.predictions(theirs)
    assert repr(ours).replace(ours.id, "") == repr(theirs).replace(theirs.id, "")


@pytest.mark.parametrize("n", [50, 20_000])
@pytest.mark.parametrize("array", [list, np.array, pd.Series, pl.Series, pa.array, lambda x: pa.chunked_array([x])])
def test_arrays_of_every_library(array, n):
    labels, scores = np.arange(n) % 2, np.random.default_rng(n).random(n)
    assert evalserve.evaluate(array(labels), array(scores)).metric("roc_auc").value == pytest.approx(
        roc_auc_score(labels, scores)
    )
    scores[3] = np.nan
    assert evalserve.evaluate(array(labels), array(scores), on_missing="drop").result["n_dropped"] == 1


@pytest.mark.parametrize(
    ("call", "arguments"),
    [
        ("cross_validate", [{"plain": "lda", "near": {"type": "knn", "params": {"n_neighbors": 9}}}]),
        ("validation_curve", ["knn", "n_neighbors", np.array([1, 9])]),
        ("learning_curve", ["lda"]),
        ("bias_variance", ["knn", "n_neighbors", [1, 9]]),
    ],
)
@pytest.mark.parametrize("frame", [dict, pd.DataFrame])
def test_fits_give_the_services_result(client, call, arguments, frame):
    fields = {"data": frame(COLUMNS), "target": "ill", "features": ["x", "site"]}
    ours, theirs = (getattr(each, call)(*arguments, **fields) for each in (evalserve, client))
    assert without_times(ours.result) == without_times(theirs.result)
    assert ours.table() == theirs.table() != []
    assert len(repr(ours)) < 2500
    assert len(ours.flat()) >= sum(row["value"] is not None for row in ours.table())


@pytest.mark.parametrize("frame", [FRAME, pl.DataFrame(COLUMNS), COLUMNS], ids=["pandas", "Polars", "dict"])
@pytest.mark.parametrize("last", [LogisticRegression(class_weight={"true": 3, "false": 1}), LinearSVC()], ids=str)
def test_an_own_estimator_predicts_as_scikit_learn_does(frame, last):
    own, method = pipeline(last), "predict_proba" if hasattr(last, "predict_proba") else "decision_function"
    result = evalserve.cross_validate({"own": own}, data=frame, importance=True, **FIT)
    fits = [clone(own).fit(FRAME[FRAME.fold != fold], FRAME.ill[FRAME.fold != fold]) for fold in range(4)]
    expected = np.array([getattr(each, method)(FRAME) for each in fits])[FRAME.fold, np.arange(N)]
    scores = pl.DataFrame(result.predictions()).sort("row")["score"].to_numpy()
    assert scores == pytest.approx(expected[:, 1] if expected.ndim > 1 else expected, abs=1e-4)
    importance = {each["feature"]: each["value"] for each in result.model()["importance"]}
    assert importance["x"] > 0.15 > importance["site"] > 0
    assert not hasattr(last, "coef_")


def test_an_own_estimator_gets_the_weights_and_only_the_rows_that_are_kept():
    frame = FRAME.assign(w=np.where(FRAME.x > 0, 1.5, 0.5), y=FRAME.new + FRAME.x**2)
    kept, own = frame[frame.old >= 0.2], pipeline(Ridge(alpha=1e-9))
    result = evalserve.cross_validate(
        own, data=frame, weights="w", where={"old": {"from": 0.2}}, **FIT | {"target": "y"}
    )
    weights = {"ridge__sample_weight": kept.w.to_numpy()}
    expected = cross_val_predict(own, kept, kept.y, cv=PredefinedSplit(kept.fold), params=weights)
    assert pl.DataFrame(result.predictions()).sort("row")["prediction"].to_numpy() == pytest.approx(expected)


def test_an_own_estimators_parameter_is_varied():
    own, name, values = (
        pipeline(DecisionTreeRegressor(max_depth=2, random_state=0)),
        "decisiontreeregressor__max_depth",
        [1, 3, None],
    )
    result = evalserve.validation_curve(own, name, values, data=FRAME, metric="r2", **FIT | {"target": "new"})
    _, expected = validation_curve(
        own, FRAME, FRAME.new, param_name=name, param_range=values, cv=PredefinedSplit(FRAME.fold)
    )
    assert [row["value"] for row in result.table()] == pytest.approx(expected.mean(1))


def test_an_own_estimator_is_seeded_and_learns_from_a_joined_table():
    left, right = (FRAME.assign(id=np.arange(N))[["id", *names]] for names in (["ill", "x", "fold"], ["site"]))
    own = pipeline(RandomForestClassifier(5))
    joined = evalserve.cross_validate(own, data=left, join={"dataset": right[::-1], "on": "id"}, **FIT)
    assert joined.flat() == evalserve.cross_validate(own, data=FRAME, **FIT).flat()


def test_results_pair_and_lend_their_thresholds(tmp_path):
    FRAME.to_csv(path := tmp_path / "rows.csv", index=False)
    new = evalserve.evaluate("ill", "new", data=path, name="new", threshold={"rule": "youden"})
    old = pickle.loads(pickle.dumps(evalserve.evaluate("ill", "old", data=path, name="old")))
    both = evalserve.evaluate(runs=[new, old])
    assert both.metric("roc_auc", "old") == old.metric("roc_auc")
    later = evalserve.evaluate(COLUMNS["ill"], OLD, threshold={"run": new})
    assert later.model()["confusion_matrix"]["threshold"] == new.model()["confusion_matrix"]["threshold"] != 0.5


@pytest.mark.parametrize(
    ("call", "argument", "words"),
    [
        (lambda: evalserve.evaluate([0, 1, 1], [0.2, 0.7]), "scores", "2"),
        (
            lambda: evalserve.evaluate(ILL, NEW, gates=[{"metric": "roc_auk", "at_least": 0}]),
            "gates[0]['metric']",
            "roc_auc",
        ),
        (lambda: evalserve.evaluate(ILL, NEW, confidence=95), "confidence", "confidence must be"),
        (lambda: evalserve.evaluate(ILL, NEW, zzz=1), "zzz", "unknown"),
        (lambda: evalserve.evaluate(ILL, NEW, models=3), "models", "list"),
        (lambda: evalserve.evaluate(ILL, object()), "scores", "cannot be read"),
        (lambda: evalserve.evaluate(ILL, NEW, timeout_seconds=1), "timeout_seconds", "only to a server"),
        (lambda: evalserve.evaluate("ill", "nwe", data=FRAME), "scores", "'new'"),
        (lambda: evalserve.evaluate(runs=["abc"]), "runs[0]", "Result"),
        (lambda: evalserve.cross_validate([LinearSVC], data=FRAME, **FIT), "models[0]", "classifier or regressor"),
        (
            lambda: evalserve.cross_validate(FrozenEstimator(Ridge().fit([[0], [1]], [0, 1])), data=FRAME, **FIT),
            "models[0]",
            "frozen",
        ),
        (lambda: evalserve.validation_curve(LinearSVC(), "c", [1], data=FRAME, **FIT), "model", "'C'"),
        (lambda: evalserve.cross_validate(LogisticRegression(), data=FRAME, **FIT), None, "could not convert"),
        (lambda: evalserve.evaluate(ILL, NEW).plot("rock"), None, "'roc'"),
    ],
)
def test_a_refusal_names_the_argument_and_no_route(call, argument, words):
    with pytest.raises(evalserve.InvalidInput, match=re.escape(words)) as caught:
        call()
    assert caught.value.argument == argument
    assert not re.search(r"422|/v1|/docs|POST|JSON", str(caught.value))


def test_keys_suit_mlflow_and_stay_apart():
    flat = evalserve.evaluate(ILL, models={"a:b": NEW, "a?b": OLD, "..": X}, metrics="fbeta@2").flat()
    assert [key for key in flat if not key.endswith(("lower", "upper"))] == [
        "a_b/fbeta_at_2",
        "a_b/fbeta_at_2_",
        "_/fbeta_at_2",
    ]


def test_a_notebook_gets_the_report_with_names_as_text(client, tmp_path):
    ours, theirs = (each.evaluate(ILL, NEW, name='"><script>') for each in (evalserve, client))
    for shown in (ours._repr_html_(), theirs._repr_html_()):
        assert (shown.count("<"), "image/svg+xml" in shown, "&lt;script" in shown) == (2, True, False)
    assert pickle.loads(pickle.dumps(theirs))._repr_html_() is None
    assert ours.plot("roc").save(tmp_path / "new" / "roc.png").read_bytes().startswith(b"\x89PNG")
    assert "roc_auc" in ours.save_report(tmp_path / "report.md").read_text()


def numbers(part):
    if isinstance(part, dict | list):
        return [leaf for each in (part.values() if isinstance(part, dict) else part) for leaf in numbers(each)]
    return [part]


def test_small_inputs_need_no_compiler_and_give_the_compiled_numbers(tmp_path):
    three = RNG.dirichlet([1, 1, 1], 60)
    requests = [
        *EvaluationRequest.model_config["json_schema_extra"]["examples"],
        {"labels": ILL.tolist(), "scores": NEW.round(1).tolist(), "weights": OLD.tolist(), "max_fpr": 0.2},
        {"labels": [0, 0, 0], "scores": [0.0, 0.0, 1.0], "classes": [0, 1]},
        {"labels": (np.arange(60) % 3).tolist(), "class_scores": three.tolist()},
    ]
    script = (
        "import json, sys, evalserve, psutil\n"
        "print(json.dumps([evalserve.evaluate(**each).result for each in json.load(sys.stdin)]))\n"
        "heavy = {'numba', 'sklearn', 'fastapi', 'sqlalchemy', 'distributed'} & set(sys.modules)\n"
        "assert not (heavy or psutil.Process().children()), heavy"
    )
    command, alone = [sys.executable, "-W", "error", "-c", script], os.environ | {"HOME": str(tmp_path)}
    plain = subprocess.check_output(command, input=json.dumps(requests), text=True, cwd=tmp_path, env=alone)
    compiled = [evalserve.evaluate(**each).result for each in requests]
    assert numbers(json.loads(plain)) == pytest.approx(numbers(compiled), rel=1e-7, abs=1e-12)
    assert list(Path(tmp_path).iterdir()) == []


def test_a_frozen_model_is_refused_inside_a_wrapper_too():
    frozen = FrozenEstimator(LogisticRegression().fit([[0], [1]], [0, 1]))
    with pytest.raises(evalserve.InvalidInput, match="frozen"):
        evalserve.cross_validate([CalibratedClassifierCV(frozen)], dataset="iris", target="target")


def test_an_svc_gives_a_score_for_each_class_and_not_for_each_pair():
    models = {shape: SVC(decision_function_shape=shape) for shape in ("ovo", "ovr")}
    result = evalserve.cross_validate(models, dataset="iris", target="target")
    assert result.metric("roc_auc_ovr", "ovo").value == result.metric("roc_auc_ovr", "ovr").value > 0.95


def test_a_search_that_is_a_list_is_refused():
    with pytest.raises(evalserve.InvalidInput, match="must be a dict"):
        evalserve.cross_validate([{"type": SVC(), "search": [{"C": [1, 2]}]}], dataset="iris", target="target")


def test_numbered_columns_in_another_order_pair_by_name():
    scores = pd.DataFrame([[0.1, 0.9], [0.8, 0.2]], columns=pd.RangeIndex(1, -1, -1))
    assert evalserve.evaluate([0, 1], class_scores=scores).metric("roc_auc").value == 1


@pytest.mark.parametrize("fields", [{"margin": -1}, {"metric": "mae"}, {"margin": 1, "metric": "bias"}])
def test_compare_refuses_a_margin_that_means_nothing(fields):
    table = {"y": [1.5, 2, 3, 4], "p": [1.0, 2, 3, 5]}
    with pytest.raises(evalserve.InvalidInput, match="margin"):
        evalserve.compare(table, table, labels="y", predictions="p", **fields)


def test_a_threshold_of_raw_scores_does_not_cut_probabilities():
    raw = evalserve.evaluate([0, 1], [-1, 1], score_type="score", threshold=-0.2)
    with pytest.raises(evalserve.InvalidInput, match="score_type"):
        evalserve.evaluate([0, 1], [0.2, 0.7], threshold={"run": raw})


def test_a_shuffled_copy_or_one_with_ids_is_not_stacked():
    labels, scores = np.arange(50) % 2, np.arange(50) / 50
    first = evalserve.evaluate(labels, scores)
    for copy in (evalserve.evaluate(labels[::-1], scores[::-1]), evalserve.evaluate(labels, scores, row_ids=range(50))):
        with pytest.raises(evalserve.InvalidInput, match="count twice"):
            evalserve.evaluate(runs=[first, copy], combine="stacked")


def test_series_whose_index_has_two_orders_are_refused_until_one_is_chosen(client):
    rng = np.random.default_rng(0)
    scores = pd.Series(rng.random(200), index=np.arange(200) * 3)
    labels, by_score = scores > rng.random(200), scores.sort_values()
    for caller, refusal in ((evalserve, evalserve.InvalidInput), (client, ValueError)):
        for call, arguments in (
            (caller.evaluate, {"labels": labels, "scores": by_score}),
            (caller.evaluate, {"labels": labels, "models": {"a": scores, "b": by_score}}),
            (caller.evaluate, {"labels": labels, "models": [{"scores": by_score}]}),
            (caller.evaluate, {"labels": labels, "scores": scores, "slices": {"high": by_score > 0.5}}),
            (caller.evaluate, {"labels": "y", "scores": "s", "data": {"y": labels, "s": by_score}}),
            (caller.cross_validate, {"models": ["lda"], "target": "y", "data": {"y": labels, "s": by_score}}),
        ):
            with pytest.raises(refusal, match="same pandas index in different orders"):
                call(**arguments)
        for settled in (by_score.sort_index(), scores.to_numpy(), pd.Series(scores.to_numpy())):
            found = caller.evaluate(labels, settled).metric("roc_auc").value
            assert found == pytest.approx(roc_auc_score(labels, scores))


def test_a_new_index_or_one_of_another_kind_pairs_by_position():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"p": rng.random(60), "a": np.arange(60) // 6, "b": np.arange(60) % 6})
    rows = rows.assign(y=rows.p > rng.random(60), name=list(map(str, range(60)))).sample(frac=1, random_state=0)
    kinds = [rows, rows.set_index(["a", "b"]), rows.set_index(["a", "b", "name"]), rows.set_index("a")]
    kinds.append(rows.convert_dtypes(dtype_backend="pyarrow").set_index("name"))
    kinds.append(rows.set_index(pd.Index([None, *range(59)], "Int64")))
    for labels in (each.y for each in kinds):
        for scores in (*(each.p for each in kinds), rows.p.reset_index(drop=True)):
            found = evalserve.evaluate(labels, scores, metrics="roc_auc", curves=[]).metric("roc_auc").value
            assert found == pytest.approx(roc_auc_score(rows.y, rows.p))
    with pytest.raises(evalserve.InvalidInput, match="different orders"):
        evalserve.evaluate(kinds[3].y.sort_values(), kinds[3].p.sort_values())


def test_compare_does_not_pair_a_shuffled_frame_by_position():
    rng = np.random.default_rng(0)
    new = pd.DataFrame({"id": range(200), "kind": rng.choice(["a", "b"], 200), "grade": rng.integers(0, 2, 200)})
    old, asked = new.sample(frac=1, random_state=0), {"task": "per_row", "scores": "grade"}
    with pytest.raises(evalserve.InvalidInput, match="slice 'kind' in different orders"):
        evalserve.compare(old, new, slices={"kind": "kind"}, **asked)
    assert evalserve.compare(old, new, row_ids="id", margin=0.1, **asked).verdict == "pass"


def test_pandas_arrays_are_read_as_a_frames_columns_are():
    rng = np.random.default_rng(0)
    days, scores, labels = rng.exponential(size=200), pd.Series(rng.random(200)), rng.integers(0, 2, 200)
    times, asked = pd.Series(pd.to_timedelta(days, unit="D")), {"task": "survival", "metrics": "roc_auc"}
    expected = evalserve.evaluate(labels, scores, times=days, horizon=1, **asked).metric("roc_auc").value
    for each in (times, times.to_numpy().astype("m8[ns]"), pd.Index(times)):
        found = evalserve.evaluate(labels, scores, times=each, horizon=86_400, **asked).metric("roc_auc").value
        assert found == pytest.approx(expected)
    months = pd.Series(pd.period_range("2026-01", periods=2, freq="M").repeat(100))
    slices = evalserve.evaluate(labels, scores, slices={"half": pd.qcut(scores, 2), "month": months}).model()["slices"]
    assert [each["n"] for each in slices] == [100] * 4
    both = evalserve.evaluate(labels, class_scores=pd.concat([1 - scores.rename("p"), scores.rename("p")], axis=1))
    assert both.metric("roc_auc").value == pytest.approx(roc_auc_score(labels, scores))
    for column in (scores, pl.Series(days), pa.chunked_array([days])):
        with pytest.raises(evalserve.InvalidInput, match="is not a table"):
            evalserve.drift(column, column)
