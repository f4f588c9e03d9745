"""An evaluation's questions, put to a cross-validation and to its stored predictions."""

import numpy as np
import pytest
from sklearn import metrics as sk
from sklearn import model_selection as ms
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from harness.fits import (
    X3,
    XR,
    Y3,
    YR,
    X,
    Y,
    accepted,
    columns,
    finished,
    job_of,
    one_model,
    per_fold,
    refusal,
    run,
)
from tests.evaluation.calls import as_stored, evaluate
from tests.evaluation.calls import stored as stored_evaluation

pytestmark = pytest.mark.slow

LDA = {"type": "lda"}
SITE = np.where(X[:, 0] > 0, "a", "b")
OUTER = list(ms.StratifiedKFold(5, shuffle=True, random_state=0).split(X, Y))
SCORES = ms.cross_val_predict(LinearDiscriminantAnalysis(), X, Y, cv=OUTER, method="predict_proba")[:, 1]
FIVE = {"features": [f"x{number}" for number in range(5)]}


def stored(**body):
    job = job_of(**body)
    return as_stored(
        job.finish([job.run_step(step) for step in range(len(job.step_fits))]).predictions, accepted(**body)
    )


def test_a_rule_sees_only_inner_out_of_fold_scores():
    model = one_model(LDA, **columns(X, Y), threshold={"rule": "recall_at_least", "value": 0.9})
    inner = ms.StratifiedKFold(3, shuffle=True, random_state=0)
    for fold, (train, test) in zip(model["folds"], OUTER, strict=True):
        scores = ms.cross_val_predict(
            LinearDiscriminantAnalysis(), X[train], Y[train], cv=inner, method="predict_proba"
        )
        fpr, recall, cuts = sk.roc_curve(Y[train], scores[:, 1], drop_intermediate=False)
        wanted = cuts[fpr == fpr[recall >= 0.9].min()].min()
        assert fold["threshold"] == pytest.approx(wanted)
        assert fold["metrics"]["recall"] == pytest.approx(sk.recall_score(Y[test], SCORES[test] >= wanted))
    assert model["confusion_matrix"]["threshold"] is None


def test_a_search_judges_each_candidate_at_its_own_threshold():
    """At 0.5 only the candidate that overfits ever calls the rare class."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1500, 1))
    body = columns(x, rng.random(1500) < 0.3 * (x[:, 0] > 1)) | {"metric": "f1"}
    spec = {"type": "decision_tree", "search": {"grid": {"max_depth": [None, 1]}}}
    for threshold, depth in ((None, None), ({"rule": "best_f1"}, 1)):
        assert {fold["params"]["max_depth"] for fold in one_model(spec, **body, threshold=threshold)["folds"]} == {
            depth
        }


def test_a_number_cuts_every_fold_and_the_baseline():
    result = run(**columns(X, Y), models=[LDA], threshold=0.2, max_fpr=0.3)
    model = result["models"][0]
    assert model["confusion_matrix"]["counts"] == sk.confusion_matrix(Y, SCORES >= 0.2).tolist()
    assert {model["confusion_matrix"]["threshold"], *(fold["threshold"] for fold in model["folds"])} == {0.2}
    assert result["baseline"]["metrics"]["recall"]["value"] == 1
    wanted = [sk.roc_auc_score(Y[test], SCORES[test], max_fpr=0.3) for _, test in OUTER]
    assert per_fold(model, "partial_auc_standardized") == pytest.approx(wanted)


def test_slices_points_prevalence_and_gates_are_an_evaluations_with_wider_intervals():
    youden = {"rule": "youden"}
    gates = [
        {"metric": "roc_auc", "at_least": 0.6, "slice": {"by": "site", "value": "a"}},
        {"metric": "recall", "at_least": 0.3, "operating_point": youden},
        {"metric": "precision", "at_least": 0.9},
    ]
    asked = {"operating_points": [youden], "prevalence": 0.05, "gates": gates, "threshold": 0.5}
    done = finished(**columns(X, Y, site=SITE), **FIVE, models=[LDA], slices={"site": "site"}, **asked)
    rows = evaluate(labels=Y, scores=SCORES, slices={"site": SITE}, **asked, bootstrap=1000)
    (found,), (resampled,) = done.result.models, rows.models
    (closed,) = evaluate(labels=Y, scores=SCORES, slices={"site": SITE}, prevalence=0.05).models
    pairs = [(found.slices[0], closed.slices[0]), (found.at_prevalence, closed.at_prevalence)]
    for pair in [*pairs, (found.operating_points[0], resampled.operating_points[0])]:
        mine, theirs = (part.metrics["precision"] for part in pair)
        assert mine.value == pytest.approx(theirs.value)
        assert 1 < np.ptp(mine.ci) / np.ptp(theirs.ci) < 1.5
    assert [gate.verdict for gate in done.result.gates] == ["pass", "pass", "fail"]
    assert done.predictions.sort("row")["slice_site"].to_list() == SITE.tolist()


def test_a_slice_stays_a_feature_and_row_ids_do_not():
    body = columns(XR, YR, site=SITE[:120], id=np.arange(120)) | {"slices": {"s": "site"}, "row_ids": "id"}
    assert job_of(**body, models=[{"type": "ridge"}]).plan.features == ["x0", "x1", "x2", "x3", "site"]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (columns(X3, Y3) | {"threshold": {"rule": "youden"}}, "binary task"),
        (columns(X3, Y3) | {"prevalence": 0.1}, "binary task"),
        (columns(X, Y) | {"slices": {"s": "nowhere"}}, "nowhere"),
        (columns(X, Y, id=Y) | {"row_ids": "id"}, "more than once"),
        (columns(X, Y) | {"gates": [{"metric": "auc", "at_least": 0, "slice": {"by": "s", "value": 1}}]}, "no slice"),
        (columns(X[:4], [0, 1, 0, 1]) | {"threshold": {"rule": "youden"}, "cv": {"folds": 2}}, "Give a number"),
    ],
)
def test_questions_that_do_not_suit_are_refused(body, words):
    assert words in refusal(**body, models=[LDA]).detail


@pytest.mark.parametrize("cv", [{"scheme": "holdout"}, {"repeats": 3}, {"scheme": "random_splits"}, {"gap": 0}])
def test_a_stored_fit_of_any_scheme_answers_with_intervals(cv):
    fit = stored(**columns(X, Y), models=[LDA, {"type": "naive_bayes"}], cv=cv)
    result = evaluate(runs=[fit], threshold=0.3, gates=[{"metric": "recall", "at_least": 0.4}])
    assert (result.n, result.verdict) == (fit.predictions.table.read()["row"].n_unique(), "pass")
    assert all(each.ci for each in result.comparisons)


def test_a_holdout_pairs_with_an_evaluation_by_row_ids():
    ids = [f"r{row}" for row in range(200)]
    fit = stored(**columns(X, Y, id=ids), row_ids="id", models=[LDA], cv={"scheme": "holdout"})
    whole = stored(**columns(X, Y, id=ids), row_ids="id", models=[{"type": "naive_bayes"}])
    result = evaluate(runs=[fit, whole], on_missing="drop", gates=[{"metric": "roc_auc", "at_least": 0.5}])
    assert (result.n, result.verdict) == (50, "pass")


def test_a_fits_untested_rows_do_not_excuse_another_runs_skipped_ones():
    fit = stored(**columns(X, Y, id=np.arange(200)), row_ids="id", models=[LDA], cv={"scheme": "time_series"})
    easy = np.flatnonzero(abs(SCORES - Y) < 0.2)
    picky = stored_evaluation(labels=Y[easy], scores=SCORES[easy], row_ids=easy)
    result = evaluate(runs=[picky, fit], on_missing="drop", gates=[{"metric": "roc_auc", "at_least": 0.5}])
    assert result.verdict == "inconclusive"


@pytest.mark.parametrize("scheme", ["stratified_kfold", "holdout"])
def test_flagging_nothing_for_want_of_a_threshold_passes_no_gate(scheme):
    gates = [{"metric": "fpr", "at_most": 0.5}]
    rule = {"rule": "precision_at_least", "value": 0.9999, "bound": "lower_ci"}
    body = columns(X, Y) | {"models": [LDA], "cv": {"scheme": scheme}, "threshold": rule}
    assert run(**body, gates=gates)["verdict"] == evaluate(runs=[stored(**body)], gates=gates).verdict == "inconclusive"
    assert evaluate(runs=[stored(**body)], gates=gates, threshold=0.5).verdict == "pass"


def test_where_sites_differ_no_way_of_asking_is_surer_than_the_sites_allow():
    rng, site = np.random.default_rng(0), np.arange(900) // 150
    y = rng.integers(2, size=900)
    body = columns(rng.normal(3 * y * (site > 1))[:, None], y, site=site, all=0 * site)
    body |= {"features": ["x0"], "models": [LDA], "cv": {"column": "site"}}
    gate = {"metric": "roc_auc", "at_least": 0.72}
    gates = [gate, gate | {"slice": {"by": "all", "value": 0}}, {"metric": "accuracy", "at_least": 0.68}]
    asked = finished(**body, slices={"all": "all"}, prevalence=0.5, gates=gates).result
    for result in (asked, evaluate(runs=[stored(**body)], gates=[gate])):
        assert {each.verdict for each in result.gates} == {"inconclusive"}
    assert "folds_differ" in {warning.code for warning in asked.warnings}
    assert run(**body | {"cv": {}}, slices={"all": "all"}, prevalence=0.5, gates=gates)["verdict"] == "pass"


@pytest.mark.parametrize("seed", range(8))
def test_a_question_on_a_run_gives_about_that_runs_interval(seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=2000)
    body = columns(rng.normal(1.3 * y[:, None], size=(2000, 2)), y) | {"models": [LDA, {"type": "perceptron"}]}
    own, later = run(**body)["models"][0], evaluate(runs=[stored(**body)], threshold=0.5).models[0]
    assert later.metrics["roc_auc"].ci == pytest.approx(own["metrics"]["roc_auc"]["ci"], abs=0.015)


@pytest.mark.parametrize(
    "fields", [{"groups": "site", "cv": {"scheme": "leave_one_group_out"}}, {"cv": {"column": "site"}}]
)
def test_a_site_that_is_held_out_has_its_name_and_an_interval(fields):
    rng, site = np.random.default_rng(0), np.tile(["west", "north", "south"], 300)
    y = rng.integers(2, size=900)
    body = columns(rng.normal(y * np.where(site == "west", 0.3, 2))[:, None], y, site=site)
    body |= {"features": ["x0"], "models": [LDA], "slices": {"site": "site"}, **fields}
    model, later = run(**body)["models"][0], evaluate(runs=[stored(**body)]).models[0]
    by_name = {fold["name"]: fold["metrics"]["roc_auc"] for fold in model["folds"]}
    for part, again in zip(model["slices"], later.slices, strict=True):
        auc = part["metrics"]["roc_auc"]
        assert auc["value"] == pytest.approx(by_name[part["value"]])
        assert 0.03 < np.ptp(auc["ci"]) < 0.2
        assert again.metrics["roc_auc"].ci == pytest.approx(auc["ci"])


def test_a_holdout_gives_the_significance_of_all_rows():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=8000)
    scores, points = rng.normal(2 * y), {"operating_points": [{"rule": "best_significance"}]}
    body = columns(scores[:, None], y) | {"models": [LDA], "cv": {"scheme": "holdout"}, **points}
    of_all = evaluate(labels=y, scores=scores, **points).models[0].operating_points[0].objective.value
    assert run(**body)["models"][0]["operating_points"][0]["objective"]["value"] == pytest.approx(of_all, rel=0.02)
