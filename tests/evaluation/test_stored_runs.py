import numpy as np
import pytest

from tests.evaluation.calls import (
    accept,
    accept_file,
    as_stored,
    calibrated,
    codes,
    evaluate,
    finish,
    refusal,
    stored,
    values,
)

LABELS, SCORES = calibrated(300)
IDS = np.arange(300)
ORDER = np.random.default_rng(0).permutation(300)


def part(rows, **more):
    return stored(labels=LABELS[rows], scores=SCORES[rows], **more)


def test_a_stored_run_answers_as_its_arrays_would():
    data = {"labels": np.where(LABELS, "sick", "well"), "positive_label": "sick", "scores": SCORES}
    data |= {"weights": IDS % 3 + 1, "groups": IDS // 2, "slices": {"half": IDS % 2}}
    run = stored(**data, threshold=0.9, confidence=0.8)
    assert evaluate(runs=[run], threshold=0.3, confidence=0.95) == evaluate(**data, threshold=0.3)
    assert evaluate(runs=[run]) == evaluate(**data, threshold=0.9, confidence=0.8)


def test_class_columns_are_matched_by_name():
    rng = np.random.default_rng(0)
    labels, scores = rng.choice(list("abc"), 90), rng.dirichlet(np.ones(3), 90)
    one = stored(labels=labels, class_scores=scores, classes=list("abc"))
    other = stored(labels=labels, class_scores=scores[:, ::-1], classes=list("cba"))
    result = evaluate(runs=[one, other])
    assert values(result.models[0]) == values(result.models[1]) == values(evaluate(runs=[one]).models[0])
    assert "paired_by_position" in codes(result)


def test_names_come_from_the_runs_and_clashes_get_a_number():
    runs = [part(IDS), part(IDS, name="model_2"), part(IDS), part(IDS, name="new")]
    assert [model.name for model in evaluate(runs=runs).models] == ["model", "model_2", "model_3", "new"]


def test_row_ids_pair_shuffled_rows_whatever_their_type():
    result = evaluate(runs=[part(IDS, row_ids=IDS), part(ORDER, row_ids=ORDER.astype(str))])
    assert {(row.difference, row.p_value) for row in result.comparisons} == {(0, 1)}
    assert "paired_by_position" not in codes(result)


def test_rows_that_one_run_lacks_are_refused_or_dropped():
    runs = [part(IDS, row_ids=IDS), part(ORDER[:280], row_ids=ORDER[:280])]
    assert "20 row_ids" in refusal(runs=runs).detail
    result = evaluate(runs=runs, on_missing="drop")
    assert (result.n, result.n_dropped) == (280, 20)


@pytest.mark.parametrize(
    ("other", "words"),
    [
        ({"rows": ORDER}, "labels disagree"),
        ({"rows": IDS[:200]}, "different rows"),
        ({"rows": IDS, "positive_label": 0}, "positive_label"),
    ],
)
def test_runs_that_do_not_pair_are_refused(other, words):
    error = refusal(runs=[part(IDS), part(**other)])
    assert error.pointer == "/runs/1"
    assert words in error.detail


def test_runs_that_dropped_different_rows_do_not_pair_by_position():
    gaps = ([None, 0.2, 0.3, 0.9], [0.1, None, 0.3, 0.9])
    runs = [stored(labels=[0, 0, 0, 1], scores=scores, on_missing="drop") for scores in gaps]
    assert "row_ids" in refusal(runs=runs).detail


@pytest.mark.parametrize(
    "field", [{"labels": [0, 1]}, {"weights": [1, 2]}, {"positive_label": 0}, {"task": "regression"}]
)
def test_what_the_runs_settle_cannot_be_given(field):
    assert refusal(runs=[part(IDS)], **field).pointer == f"/{next(iter(field))}"


def test_rows_count_as_dropped_whichever_run_holds_them():
    runs = [part(IDS[1:], row_ids=IDS[1:]), part(IDS, row_ids=IDS)]
    assert [evaluate(runs=order, on_missing="drop").n_dropped for order in (runs, runs[::-1])] == [1, 1]


def test_a_stray_predicted_class_does_not_part_two_runs():
    labels, models = (
        [0, 1, 2, 2],
        [{"name": "a", "predictions": [0, 1, 2, 2]}, {"name": "b", "predictions": [0, 1, 2, 3]}],
    )
    runs = [stored(labels=labels, **model) for model in models]
    assert evaluate(runs=runs).models == evaluate(labels=labels, models=models).models


def test_truth_values_pair_however_they_are_spelled():
    result = evaluate(runs=[part(IDS), stored(labels=LABELS == 1, scores=SCORES, predictions=SCORES >= 0.5)])
    assert values(result.models[0]) == values(result.models[1])


def test_the_score_type_is_kept_unless_it_is_given():
    run = part(IDS, score_type="score")
    assert [evaluate(runs=[run], score_type=t).models[0].score_type for t in (None, "probability")] == [
        "score",
        "probability",
    ]


SETTINGS = {
    "threshold": 0.2,
    "prevalence": 0.01,
    "confidence": 0.8,
    "metrics": ["recall", "partial_auc"],
    "max_fpr": 0.3,
}


@pytest.mark.parametrize("combine", ["paired", "stacked"])
@pytest.mark.parametrize("more", [{}, {"threshold": {"rule": "youden"}}, {"direction": "lower"}], ids=str)
def test_a_run_keeps_its_settings(combine, more):
    asked = SETTINGS | more
    found, wanted = (
        evaluate(runs=[part(IDS, **asked)], combine=combine),
        evaluate(labels=LABELS, scores=SCORES, **asked),
    )
    assert found.models[0].model_copy(update={"slices": []}) == wanted.models[0]


@pytest.mark.parametrize(("name", "other"), [("prevalence", None), ("confidence", 0.9), ("metrics", ["f1"])])
def test_runs_that_differ_in_a_setting_need_the_requests(name, other):
    runs = [part(IDS, **SETTINGS), part(IDS, **SETTINGS | {name: other})]
    assert refusal(runs=runs).pointer == f"/{name}"
    assert evaluate(runs=runs, **{name: SETTINGS[name]}).models[1].metrics == evaluate(runs=runs[:1]).models[0].metrics


def test_which_way_is_better_is_kept_unless_it_is_given():
    low, high = (stored(task="per_row", scores=SCORES, better=better) for better in ("lower", None))
    assert (evaluate(runs=[low]).better, evaluate(runs=[low, high], better="higher").better) == ("lower", "higher")
    assert refusal(runs=[low, high]).pointer == "/better"


def test_paired_models_may_differ_in_threshold_and_direction_but_stacked_ones_not():
    turned = stored(labels=LABELS, scores=-SCORES, direction="lower", threshold=-0.2, score_type="score")
    runs = [part(IDS, threshold=0.2), part(IDS, threshold=0.7), turned]
    recalls = [(SCORES[LABELS == 1] >= cut).mean() for cut in (0.2, 0.7, 0.2)]
    assert [values(model)["recall"] for model in evaluate(runs=runs).models] == pytest.approx(recalls)
    days = [part(IDS[:150], threshold=0.2), part(IDS[150:])]
    assert refusal(runs=days, combine="stacked").pointer == "/threshold"
    assert values(evaluate(runs=days, combine="stacked", threshold=0.7).models[0])["recall"] == pytest.approx(
        recalls[1]
    )
    assert evaluate(runs=[part(IDS[:150], threshold=0.5), days[1]], combine="stacked").n == 300
    assert refusal(runs=[part(IDS[:99], score_type="score"), turned], combine="stacked").pointer == "/direction"


def test_a_threshold_is_not_carried_to_another_scale():
    run = stored(labels=LABELS, scores=4 * SCORES - 2, threshold=0.4)
    assert refusal(runs=[run], score_type="logit").pointer == "/threshold"


def test_no_rows_are_stacked_twice():
    first, second = part(IDS[:150]), part(IDS[150:])
    both = stored(runs=[first, second], combine="stacked")
    for runs in ([first, first], [first, both], [stored(runs=[both]), second], [first, part(IDS[:150])]):
        assert "count twice" in refusal(runs=runs, combine="stacked").detail
    days = [stored(task="per_row", scores=[1] * 50, as_of=f"2026-03-0{day}") for day in (1, 2, 2)]
    assert evaluate(runs=days[:2], combine="stacked").n == 100
    assert "count twice" in refusal(runs=days, combine="stacked").detail


def test_a_question_stands_at_the_latest_of_its_runs():
    runs = [part(rows, as_of=day) for rows, day in ((IDS[:99], "2026-03-09"), (IDS[99:], "2026-03-02"))]
    assert str(accept(runs=runs, combine="stacked").plan.options.as_of.date()) == "2026-03-09"
    assert accept(runs=runs[:1], as_of="2027-01-01").plan.options.as_of.year == 2027


def test_runs_in_the_order_of_their_scores_do_not_pair_by_position():
    def graded(scores, **more):
        return stored(task="per_row", scores=scores, **more)

    for ordered in (np.sort(SCORES), np.sort(SCORES)[::-1], np.sort(LABELS)):
        assert "row_ids" in refusal(runs=[graded(SCORES), graded(ordered)]).detail
        assert evaluate(runs=[graded(SCORES, row_ids=IDS), graded(ordered, row_ids=IDS)]).n == 300
        assert evaluate(runs=[graded(ordered)]).n == 300
    assert evaluate(runs=[graded(SCORES), graded(np.ones(300))]).n == 300
    assert evaluate(runs=[graded([1, 2, 3, 4]), graded([2, 1, 3, 4])]).n == 4


def test_an_id_may_span_several_columns():
    def run_of(rows):
        table = {"user": IDS[rows] // 10, "item": IDS[rows] % 10, "y": LABELS[rows], "s": SCORES[rows]}
        accepted = accept_file(table, labels="y", scores="s", row_ids=["user", "item"])
        return as_stored(finish(accepted).predictions, accepted)

    as_arrays = part(ORDER, row_ids={"user": ORDER // 10, "item": (ORDER % 10).astype(float)})
    assert {row.difference for row in evaluate(runs=[run_of(IDS), run_of(ORDER), as_arrays]).comparisons} == {0}
    assert evaluate(labels=[0, 1], scores=[0, 1], row_ids={"a": ["x, y", "x"], "b": ["z", "y, z"]}).n == 2


def test_runs_that_are_sorted_within_each_class_do_not_pair_by_position():
    labels, rng = np.repeat([0, 1], 20), np.random.default_rng(0)
    runs = [stored(labels=labels, scores=np.sort(rng.random((2, 20))).ravel()) for _ in range(2)]
    assert "row_ids" in refusal(runs=runs).detail


def test_the_parts_of_an_id_must_come_in_one_order():
    table = {"user": [1, 1, 2, 2], "item": [1, 2, 1, 2], "grade": [0.1, 0.9, 0.3, 0.4]}
    both = [accept_file(table, task="per_row", scores="grade", row_ids=["user", "item"][::turn]) for turn in (1, -1)]
    assert (
        "id columns in the same order"
        in refusal(runs=[as_stored(finish(each).predictions, each) for each in both]).detail
    )
