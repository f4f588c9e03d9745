"""What a request means, and what is refused."""

from dataclasses import replace

import polars as pl
import pytest
from pydantic import ValidationError

from evalserve_service.evaluation.accept import accept_columns
from evalserve_service.evaluation.downloads import long_table
from evalserve_service.evaluation.requests import TableEvaluationRequest
from evalserve_service.schemas.errors import InvalidRequest
from evalserve_service.schemas.limits import Limits
from evalserve_service.tables.table import Table
from harness.oracles import make_case
from tests.evaluation.calls import accept, calibrated, evaluate, file_refusal, finish, refusal, values

TWO = {"labels": [0, 1], "scores": [0.2, 0.7]}
THREE = {"labels": [0, 1, 2], "class_scores": [[0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0.1, 0.1, 0.8]]}
PAIR = {"labels": [0, 1], "models": [{"name": "a", "scores": [0.2, 0.7]}, {"name": "b", "predictions": [0, 1]}]}


@pytest.mark.parametrize(
    ("spelling", "positive"),
    [
        ([False, True], None),
        ([-1, 1], None),
        ([0.0, 1.0], "1"),
        (["0", "1.0"], 1),
        (["FALSE", "TRUE"], None),
        ([1, 0], 0),
        (["ok", " fraud "], "fraud"),
        ([False, True], "True"),
        ([7, 3], 3.0),
    ],
)
def test_the_spelling_of_binary_labels_changes_no_metric(spelling, positive):
    labels, scores = calibrated(200)
    spelled = evaluate(labels=[spelling[label] for label in labels], scores=scores, positive_label=positive)
    assert spelled.models[0].metrics == evaluate(labels=labels, scores=scores).models[0].metrics


def test_the_spelling_and_order_of_classes_change_no_metric():
    truth, output = make_case("multiclass", 0)
    names = ["z", "10", "a b", "9", "é"][: truth.n_classes]
    spelled = evaluate(
        labels=[names[c] for c in truth.values], classes=names[::-1], class_scores=output.scores[:, ::-1]
    )
    plain = evaluate(labels=truth.values, class_scores=output.scores)
    assert values(spelled.models[0]) == pytest.approx(values(plain.models[0]))


@pytest.mark.parametrize(
    ("request_", "task", "classes"),
    [
        ({"labels": [0, 0], "scores": [0.1, 0.2]}, "binary", ["0", "1"]),
        ({"labels": [1, 1], "scores": [0.1, 0.2], "positive_label": 0}, "binary", ["1", "0"]),
        ({"labels": ["ok"], "scores": [0.1], "positive_label": "bad"}, "binary", ["ok", "bad"]),
        ({"labels": ["bad"], "scores": [0.1], "positive_label": "bad"}, "binary", ["not bad", "bad"]),
        ({"labels": [True, False], "predictions": [1, 0]}, "binary", ["false", "true"]),
        ({"labels": [10, 9, 2], "predictions": [10, 9, "2"]}, "multiclass", ["2", "9", "10"]),
        ({"labels": [0, 1], "predictions": [0, 2]}, "multiclass", ["0", "1", "2"]),
        ({"labels": [0, 1], "predictions": [0, 1], "task": "multiclass"}, "multiclass", ["0", "1"]),
        ({"labels": list("aAb"), "predictions": list("aAb"), "classes": list("abA")}, "multiclass", list("abA")),
        ({"labels": [0.5, 1, 1.5], "predictions": [1, 1, 1], "task": "multiclass"}, "multiclass", ["0.5", "1", "1.5"]),
        ({"labels": [1, 3], "predictions": [1.5, 2]}, "regression", None),
        ({"labels": ["1.5", "2"], "predictions": [1, 2]}, "regression", None),
        ({"labels": list(range(30)), "predictions": [1] * 30, "task": "regression"}, "regression", None),
    ],
)
def test_task_and_classes(request_, task, classes):
    result = evaluate(**request_)
    assert (result.task, result.classes) == (task, classes)


@pytest.mark.parametrize(
    ("request_", "pointer", "words"),
    [
        ({"labels": [0, 1]}, "/scores", "needs scores"),
        ({**TWO, "weights": [1]}, "/weights", "has 1 rows"),
        ({**TWO, "groups": ["a", ""]}, "/groups", "position 1"),
        ({**TWO, "scores": [None, None], "on_missing": "drop"}, "/scores", "none is left"),
        ({**TWO, "labels": [1, 2]}, "/positive_label", "'1', '2'"),
        ({**TWO, "labels": ["a", "b"], "positive_label": "c"}, "/positive_label", "'a', 'b'"),
        ({**TWO, "labels": ["yes", "yes"], "positive_label": "Yes"}, "/positive_label", "'yes'"),
        ({**TWO, "labels": ["yes", "Yes"], "positive_label": "Yes"}, "/labels", "only in case"),
        ({**TWO, "labels": [0.25, 1]}, "/scores", "regression"),
        ({**TWO, "labels": [0.5, 1]}, "/labels", "ties"),
        ({**TWO, "scores": [0.2, 7], "score_type": "probability"}, "/scores", "Position 1"),
        ({**TWO, "scores": [0.2, 1.7e308]}, "/scores", "Position 1"),
        ({**TWO, "weights": [0, 1]}, "/weights", "class '0'"),
        ({**TWO, "row_ids": [1, 1.0]}, "/row_ids", "more than once"),
        ({**TWO, "classes": [0, 0.0]}, "/classes", "more than once"),
        ({**TWO, "classes": [1, 2], "positive_label": 1}, "/labels", "'0' are not among"),
        ({**TWO, "labels": [0, 0], "prevalence": 0.1}, "/prevalence", "only one"),
        ({"labels": [0, 1, 2], "scores": [0.1, 0.2, 0.3]}, "/scores", "class_scores"),
        ({"labels": [0, 1], "predictions": [0.2, 0.7], "positive_label": 1}, "/predictions", "scores"),
        ({"labels": ["cat", "dog"], "predictions": [0, 1]}, "/predictions", "share no class"),
        ({"labels": list(range(21)), "predictions": [0] * 21}, "/task", "21 distinct"),
        ({"labels": [0, 1], "predictions": [0, 1], "threshold": 0.3}, "/threshold", "needs scores"),
        ({"labels": [1.5, 2], "predictions": [1, 1e200]}, "/predictions", "Position 1"),
        ({**THREE, "labels": list("abc")}, "/classes", "order"),
        ({**THREE, "labels": [0, 1, 1]}, "/class_scores", "3 columns"),
        ({**THREE, "positive_label": 1}, "/positive_label", "3 classes"),
        ({**THREE, "operating_points": [{"rule": "youden"}]}, "/operating_points", "binary"),
        ({**PAIR, "scores": [0.1, 0.2]}, "/scores", "inside each model"),
        ({**PAIR, "models": [PAIR["models"][0]] * 2}, "/models", "own name"),
        ({**PAIR, "gates": [{"metric": "auc", "at_least": 0.5, "model": "c"}]}, "/gates/0/model", "'a', 'b'"),
        ({**PAIR, "gates": [{"metric": "auc", "at_least": 0.5}]}, "/gates/0/metric", "'b' has no roc_auc"),
        ({**PAIR, "gates": [{"metric": "f1", "at_least": 0, "versus": "a"}]}, "/gates/0", "default threshold"),
        ({**TWO, "gates": [{"metric": "auc", "at_least": 0, "versus": "model"}]}, "/gates/0/versus", "different"),
        ({**TWO, "gates": [{"metric": "auc", "at_least": 0}], "bootstrap": 5}, "/bootstrap", "40 or more"),
        ({"labels": [2], "positive_label": 2, "class_scores": [[0.1, 0.9]]}, "/classes", "order"),
        ({"labels": ["a", "b"], "predictions": [0.1, 0.9]}, "/predictions", "as scores"),
        ({"labels": [1, 2, 3, "other"], "predictions": [1, 2, 3, 3]}, "/labels", "position 3 holds 'other'"),
        ({"labels": [10, 20], "predictions": [11, 19]}, "/predictions", "regression"),
        ({**TWO, "gates": [{"metric": "pauc", "at_least": 0}]}, "/gates/0/metric", "max_fpr"),
        (
            {**TWO, "gates": [{"metric": "auc", "at_least": 0, "slice": {"by": "s", "value": 1}}]},
            "/gates/0/slice/by",
            "'s'",
        ),
        ({**TWO, "bootstrap": 10**6}, "/bootstrap", "EVALSERVE_MAX_RESAMPLES"),
        ({**TWO, "slices": {"s": [1, 2]}, "limits": Limits(max_slice_values=1)}, "/slices/s", "MAX_SLICE_VALUES"),
        ({**TWO, "full_curves": True, "limits": Limits(max_curve_points=1)}, "/full_curves", "MAX_CURVE_POINTS"),
        ({**TWO, "limits": Limits(max_rows=1)}, "/labels", "MAX_ROWS"),
        ({**THREE, "limits": Limits(max_classes=2)}, "/class_scores", "MAX_CLASSES"),
        ({"labels": [0, 1, 2], "predictions": [0, 1, 1], "limits": Limits(max_classes=2)}, "/labels", "MAX_CLASSES"),
    ],
)
def test_refusals_name_the_field_and_the_cause(request_, pointer, words):
    error = refusal(**request_)
    assert error.pointer == pointer
    assert words in error.detail


def test_rows_with_a_gap_are_dropped_and_keep_their_position():
    accepted = accept(labels=["n", "", "y", "y"], scores=[0.1, 0.2, None, 0.4], positive_label="y", on_missing="drop")
    assert accepted.plan.layout.n_dropped == 2
    assert long_table(finish(accepted).predictions).read().to_dicts() == [
        {"row": 0, "model": "model", "label": "n", "prediction": "n", "score": 0.1},
        {"row": 3, "model": "model", "label": "y", "prediction": "n", "score": 0.4},
    ]


def test_predictions_decide_the_matrix_unless_a_threshold_is_given():
    request = {**TWO, "predictions": [1, 1]}
    assert evaluate(**request).models[0].confusion_matrix.counts == [[0, 1], [0, 1]]
    assert evaluate(**request, threshold=0.7).models[0].confusion_matrix.counts == [[1, 0], [0, 1]]


def test_the_shown_request_has_defaults_and_no_arrays():
    shown = accept(**PAIR, weights=[1, 2], slices={"site": ["a", "b"]}).request
    assert shown["models"][0] == {"name": "a", "threshold": 0.5, "score_type": "probability", "direction": "higher"}
    assert (shown["task"], shown["positive_label"], shown["confidence"]) == ("binary", "1", 0.95)
    assert not {"labels", "weights"} & set(shown)


def test_columns_are_picked_and_a_gap_is_named_by_its_row():
    table = pl.DataFrame({"Y": [0, 1, 0, 1], "p": [None, 0.9, 0.2, None], "part": ["train", "test", "test", "test"]})
    request = {"labels": "y", "scores": "p", "where": {"part": ["test"]}}
    with pytest.raises(InvalidRequest, match="'p' is empty in data row 4"):
        accept_columns(TableEvaluationRequest(**request), Table.of(table), Limits())
    accepted = accept_columns(TableEvaluationRequest(**request, on_missing="drop"), Table.of(table), Limits())
    assert long_table(finish(accepted).predictions).read()["row"].to_list() == [1, 2]


def test_a_heavy_evaluation_is_queued_and_gives_the_same_result():
    labels, scores = calibrated(20_000)
    assert not accept(labels=labels, scores=scores, bootstrap=100_000).is_quick
    accepted = accept(labels=labels, scores=scores, bootstrap=20)
    assert accepted.is_quick
    stored_plan = type(accepted.plan).model_validate_json(accepted.plan.model_dump_json())
    assert finish(replace(accepted, plan=stored_plan)).result == evaluate(labels=labels, scores=scores, bootstrap=20)


def test_a_column_named_many_times_counts_each_time():
    table = pl.DataFrame({"y": [0, 1] * 5000, "p": 0.5})
    request = TableEvaluationRequest(labels="y", scores="p", slices={str(number): "p" for number in range(300)})
    with pytest.raises(InvalidRequest, match="301 columns"):
        accept_columns(request, Table.of(table), Limits(max_body_mb=1))


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        ({"gates": [{"metric": "ks", "at_least": 0}]}, "no interval"),
        ({"gates": [{"metric": "fpr", "at_most": 5}]}, "could not fail"),
        ({"gates": [{"metric": "fpr", "at_most": 1}]}, "could not fail"),
        ({"gates": [{"metric": "auc", "versus": "b", "at_least": -2}]}, "could not fail"),
        ({"bootstrap": True}, "number of resamples"),
    ],
)
def test_options_without_a_meaning_are_refused(request_, words):
    with pytest.raises((ValidationError, InvalidRequest), match=words):
        accept(**TWO, **request_)


def test_a_null_row_of_class_scores_is_a_gap():
    result = evaluate(labels=[1, 0, 1], class_scores=[None, [0.9, 0.1], [0.2, 0.8]], on_missing="drop")
    assert (result.n, result.n_dropped, values(result.models[0])["roc_auc"]) == (2, 1, 1)


def test_a_request_that_names_no_column():
    assert file_refusal({"y": [0, 1]}).pointer == "/labels"
