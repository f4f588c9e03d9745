import numpy as np
import pytest

from tests.evaluation.calls import calibrated, codes, evaluate, refusal, stored, values

LABELS, SCORES = calibrated(300)
IDS = np.arange(300)
ORDER = np.random.default_rng(0).permutation(300)


def part(rows, **more):
    return stored(labels=LABELS[rows], scores=SCORES[rows], **more)


def test_a_stored_run_answers_as_its_arrays_would():
    data = {"labels": np.where(LABELS, "sick", "well"), "positive_label": "sick", "scores": SCORES}
    data |= {"weights": IDS % 3 + 1, "groups": IDS // 2, "slices": {"half": IDS % 2}}
    run = stored(**data, threshold=0.9, confidence=0.8)
    assert evaluate(runs=[run], threshold=0.3) == evaluate(**data, threshold=0.3)
    assert evaluate(runs=[run]) == evaluate(**data)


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
