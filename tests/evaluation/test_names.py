"""Columns go with the class, label or level that their names hold."""

import io
from itertools import permutations

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from tests.evaluation.calls import calibrated, evaluate, file_refusal, from_file, refusal, values

RNG = np.random.default_rng(0)
Y, P = calibrated(300)
P3 = RNG.dirichlet([1, 1, 1], 300)
CODES = np.array([RNG.choice(3, p=row) for row in P3])
ACTUAL = RNG.normal(size=300)
QUANTILES = {0.1: np.full(300, -1.3), 0.5: np.zeros(300), 0.9: np.full(300, 1.3)}
PINBALL = np.mean([metrics.mean_pinball_loss(ACTUAL, each, alpha=level) for level, each in QUANTILES.items()])


def first(result):
    return values(result.models[0])


@pytest.mark.parametrize(
    ("classes", "names"),
    [
        ((0, 1), ("p_0", "p_1")),
        ((0, 1), ("prob0", "prob1")),
        ((0, 1), ("p_neg", "p_pos")),
        ((0, 1), ("p_not_fraud", "p_fraud")),
        ((-1, 1), ("X.1", "X1")),
        ((False, True), ("p_False", "p_True")),
        ((-1, 1), ("p_-1", "p_1")),
        (("No", "Yes"), (".pred_No", ".pred_Yes")),
        ((0.0, 1.0), ("score_0.0", "score_1.0")),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_two_columns_pair_by_name(classes, names, order):
    data = {"y": [classes[each] for each in Y], names[0]: 1 - P, names[1]: P}
    found = first(from_file(data, labels="y", class_scores=list(names[::order]), positive_label=classes[1]))
    assert found["roc_auc"] == pytest.approx(metrics.roc_auc_score(Y, P))


@pytest.mark.parametrize(
    ("classes", "names"),
    [
        (("cat", "dog", "fox"), ("pred_cat", "pred_dog", "pred_fox")),
        (("cat", "wild cat", "dog"), ("P(cat)", "P(wild cat)", "P(dog)")),
        (("Iris-setosa", "Iris-versicolor", "Iris-virginica"), ("setosa", "versicolor", "virginica")),
        ((-1, 0, 1), ("negative", "neutral", "positive")),
        (("1", "2", "10"), ("p1", "p2", "p10")),
        (("a", "A", "b"), ("p_a", "p_A", "p_b")),
        (("low", "very low", "high"), ("probLow", "probVeryLow", "probHigh")),
    ],
)
def test_each_order_of_named_columns_gives_the_same(classes, names):
    data = {"y": [classes[code] for code in CODES], **dict(zip(names, P3.T, strict=True))}
    stated = {"classes": list(classes)} if "A" in classes else {}
    for order in [names] if stated else permutations(names):
        found = first(from_file(data, labels="y", class_scores=list(order), **stated))
        assert found["log_loss"] == pytest.approx(metrics.log_loss(CODES, P3))


def test_an_object_of_columns_pairs_by_name():
    scores = {"fox": P3[:, 2], "cat": P3[:, 0], "dog": P3[:, 1]}
    found = first(evaluate(labels=np.array(["cat", "dog", "fox"])[CODES], class_scores=scores))
    assert found["log_loss"] == pytest.approx(metrics.log_loss(CODES, P3))


def test_classes_that_contradict_the_names_are_refused():
    data = {"y": Y, "p_0": 1 - P, "p_1": P}
    assert file_refusal(data, labels="y", class_scores=["p_1", "p_0"], classes=[0, 1]).pointer == "/classes"
    found = first(from_file(data, labels="y", class_scores=["p_1", "p_0"], classes=[1, 0], positive_label=1))
    assert found["roc_auc"] == pytest.approx(metrics.roc_auc_score(Y, P))


@pytest.mark.parametrize("name", ["p_0", "predict_proba_0", "y_0_PREDICTION", "LABEL_0", "0"])
def test_the_negative_class_is_not_taken_for_the_scores(name):
    data = {"y": Y, name: 1 - P}
    assert "direction" in file_refusal(data, labels="y", scores=name).detail
    found = first(from_file(data, labels="y", scores=name, direction="lower"))
    assert (found["roc_auc"], found["brier"]) == pytest.approx(
        (metrics.roc_auc_score(Y, P), metrics.brier_score_loss(Y, P))
    )


def test_labels_of_a_multilabel_task_pair_by_name():
    truth = RNG.random((300, 3)) < P3
    data = {f"true_{name}": each for name, each in zip("abc", truth.T, strict=True)}
    data |= {f"p_{name}": each for name, each in zip("abc", P3.T, strict=True)}
    request = {"task": "multilabel", "labels": ["true_a", "true_b", "true_c"], "metrics": ["roc_auc_macro"]}
    found = first(from_file(data, **request, class_scores=["p_c", "p_a", "p_b"]))
    assert found["roc_auc_macro"] == pytest.approx(metrics.roc_auc_score(truth, P3))


@pytest.mark.parametrize(
    "names",
    [
        ("q10", "q50", "q90"),
        ("q0_1", "q0_5", "q0_9"),
        ("0.1", "0.5", "0.9"),
        ("p10", "median", "p90"),
        ("10%", "50%", "90%"),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_quantiles_take_their_levels_from_their_names(names, order):
    data = {"y": ACTUAL, **dict(zip(names, QUANTILES.values(), strict=True))}
    found = first(from_file(data, task="quantile", labels="y", quantile_predictions=list(names[::order])))
    assert found["pinball"] == pytest.approx(PINBALL)


@pytest.mark.parametrize("levels", [[0.9, 0.5, 0.1], [0.05, 0.5, 0.95]])
def test_levels_that_contradict_the_names_are_refused(levels):
    data = {"y": ACTUAL, **dict(zip(["q10", "q50", "q90"], QUANTILES.values(), strict=True))}
    request = {"task": "quantile", "labels": "y", "quantile_predictions": ["q10", "q50", "q90"]}
    assert file_refusal(data, **request, quantiles=levels).pointer == "/quantiles"


@pytest.mark.parametrize("names", [("Q1", "median", "Q3"), ("q01", "q05", "q09"), ("Lo 80%", "Point", "Hi 80%")])
def test_names_that_leave_doubt_need_quantiles(names):
    given = {"task": "quantile", "labels": ACTUAL}
    given["quantile_predictions"] = dict(zip(names, QUANTILES.values(), strict=True))
    assert refusal(**given).pointer == "/quantiles"
    assert first(evaluate(**given, quantiles=list(QUANTILES)))["pinball"] == pytest.approx(PINBALL)


def test_levels_in_single_precision_are_the_levels_meant():
    levels = np.float32(list(QUANTILES)).astype(float)
    found = first(
        evaluate(
            task="quantile",
            labels=ACTUAL,
            quantile_predictions=np.column_stack([*QUANTILES.values()]),
            quantiles=levels,
        )
    )
    assert found["pinball"] == pytest.approx(PINBALL, rel=1e-12)


def test_numbers_as_text_need_classes_where_the_two_orders_differ():
    labels = np.array(["1", "10", "2"])[CODES]
    assert refusal(labels=labels, class_scores=P3).pointer == "/classes"
    found = first(evaluate(labels=labels, class_scores=P3, classes=["1", "10", "2"]))
    assert found["log_loss"] == pytest.approx(metrics.log_loss(CODES, P3))


GRADES = ["low", "medium", "high"]
GUESSED = P3.argmax(1)
KAPPA = {"metrics": ["kappa_quadratic"]}


def test_a_weighted_kappa_on_words_needs_their_order():
    given = {"labels": np.array(GRADES)[CODES], "predictions": np.array(GRADES)[GUESSED], **KAPPA}
    expected = metrics.cohen_kappa_score(CODES, GUESSED, weights="quadratic")
    assert refusal(**given).pointer == "/classes"
    assert first(evaluate(**given, classes=GRADES))["kappa_quadratic"] == pytest.approx(expected)
    frame = pl.DataFrame({"y": given["labels"], "p": given["predictions"]}).to_pandas()
    for name in frame:
        frame[name] = frame[name].astype("category").cat.set_categories(GRADES, ordered=True)
    frame.to_parquet(file := io.BytesIO())
    found = first(from_file(file.getvalue(), labels="y", predictions="p", **KAPPA))
    assert found["kappa_quadratic"] == pytest.approx(expected)


def test_a_rating_that_no_one_gave_is_still_a_step():
    labels, predictions = np.array([1, 2, 5])[CODES], np.array([1, 2, 5])[GUESSED]
    expected = metrics.cohen_kappa_score(labels, predictions, labels=[1, 2, 3, 4, 5], weights="quadratic")
    assert first(evaluate(labels=labels, predictions=predictions, **KAPPA))["kappa_quadratic"] == pytest.approx(
        expected
    )


@pytest.mark.parametrize(
    "outputs",
    [
        {"scores": "y"},
        {"predictions": "y"},
        {"predictions": " Y"},
        {"class_scores": ["p", "y"]},
        {"models": [{"name": "a", "scores": "p"}, {"name": "b", "scores": "y"}]},
    ],
)
def test_the_labels_are_no_models_output(outputs):
    assert "labels" in file_refusal({"y": Y, "p": P}, labels="y", **outputs).detail
