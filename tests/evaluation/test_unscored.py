"""A gate passes only if it would also pass with the rows that lack an output written out at their worst."""

import numpy as np
import pytest

import evalserve
from tests.evaluation.calls import evaluate, stored

RNG = np.random.default_rng(2)
N = 600
Y = (RNG.random(N) < 0.4).astype(int)
P, OLD = (1 / (1 + np.exp(-(gap * (Y - 0.5) + RNG.normal(size=N)))) for gap in (3, 1))
ACTUAL = RNG.normal(size=N)
FITTED = ACTUAL + RNG.normal(0, 0.3, N)
CODES = RNG.integers(0, 3, N)
GUESSED = np.where(RNG.random(N) < 0.9, CODES, (CODES + 1) % 3)
GRADES = (RNG.random(N) < 0.95).astype(float)
GAPS = RNG.random(N) < 0.03
SITE = RNG.choice(["a", "b"], N)
DROP = {"on_missing": "drop"}
CUT = {"labels": Y, "threshold": 0.5}
WRONG = np.where(GAPS, np.where(Y == 1, 0.0, 1.0), P)


def with_gaps(outputs):
    return np.where(GAPS, None, outputs)


def farthest():
    seen = np.append(ACTUAL, FITTED[~GAPS])
    return np.where(GAPS, np.where(ACTUAL - seen.min() > seen.max() - ACTUAL, seen.min(), seen.max()), FITTED)


def assert_turns_at_the_worst(given, worst, gate, side="at_least"):
    """The verdict turns where the interval of the rows written out ends."""
    low, high = evaluate(**worst, gates=[gate | {side: 0.5}]).gates[0].ci
    end, step = (low, 1e-6) if side == "at_least" else (high, -1e-6)
    found = [evaluate(**given, gates=[gate | {side: end + each}]).gates[0] for each in (-step, step)]
    assert [each.verdict for each in found] == ["pass", "inconclusive"]
    assert "at their worst" in found[1].reason


BINARY = CUT, "scores", P, WRONG
CASES = [
    (*BINARY, {"metric": "accuracy"}, "at_least"),
    (*BINARY, {"metric": "recall"}, "at_least"),
    (*BINARY, {"metric": "precision"}, "at_least"),
    (*BINARY, {"metric": "roc_auc"}, "at_least"),
    (*BINARY, {"metric": "fpr"}, "at_most"),
    (CUT | {"weights": 1 + RNG.random(N)}, *BINARY[1:], {"metric": "accuracy"}, "at_least"),
    (CUT | {"groups": np.arange(N) // 4}, *BINARY[1:], {"metric": "accuracy"}, "at_least"),
    (
        CUT | {"slices": {"site": SITE}},
        *BINARY[1:],
        {"metric": "recall", "slice": {"by": "site", "value": "a"}},
        "at_least",
    ),
    (
        {"labels": CODES},
        "predictions",
        GUESSED,
        np.where(GAPS, 2 - (CODES > 0) * 2, GUESSED),
        {"metric": "accuracy"},
        "at_least",
    ),
    ({"labels": ACTUAL}, "predictions", FITTED, farthest(), {"metric": "mae"}, "at_most"),
    ({"task": "per_row"}, "scores", GRADES, np.where(GAPS, 0, GRADES), {"metric": "mean"}, "at_least"),
]


@pytest.mark.parametrize(("shared", "field", "outputs", "worst", "gate", "side"), CASES)
def test_a_gate_turns_at_the_worst_case(shared, field, outputs, worst, gate, side):
    assert_turns_at_the_worst(shared | {field: with_gaps(outputs)} | DROP, shared | {field: worst}, gate, side)


def test_the_metrics_are_of_the_rows_that_have_an_output():
    result = evaluate(**CUT, scores=with_gaps(P), **DROP, gates=[{"metric": "accuracy", "at_least": 0.5}])
    assert (result.n, result.n_dropped) == ((~GAPS).sum(), GAPS.sum())
    assert result.gates[0].value == pytest.approx(((P >= 0.5) == Y)[~GAPS].mean())


def test_rows_without_a_label_do_not_count_against_the_model():
    kept = evaluate(labels=Y[~GAPS], scores=P[~GAPS]).models[0].metrics["accuracy"]
    gates = [{"metric": "accuracy", "at_least": kept.ci[0] - 1e-6}]
    assert evaluate(labels=with_gaps(Y), threshold=0.5, scores=P, **DROP, gates=gates).verdict == "pass"


def test_a_failure_stands():
    gates = [{"metric": "accuracy", "at_least": 0.999}]
    assert evaluate(**CUT, scores=with_gaps(P), **DROP, gates=gates).verdict == "fail"


def test_stored_runs_keep_their_rows_without_output():
    gate, worst = {"metric": "accuracy"}, CUT | {"scores": WRONG}
    assert_turns_at_the_worst({"runs": [stored(**CUT, scores=with_gaps(P), **DROP)]}, worst, gate)
    halves = [
        stored(labels=Y[rows], threshold=0.5, scores=with_gaps(P)[rows], **DROP) for rows in np.split(np.arange(N), 2)
    ]
    assert_turns_at_the_worst({"runs": halves, "combine": "stacked"}, worst, gate)


def test_a_comparison_takes_the_other_model_as_it_is():
    def pair(scores):
        return {"labels": Y, "models": [{"name": "new", "scores": scores}, {"name": "old", "scores": OLD}]}

    gate = {"metric": "roc_auc", "model": "new", "versus": "old"}
    assert_turns_at_the_worst(pair(with_gaps(P)) | DROP, pair(WRONG), gate)


def test_a_model_is_judged_on_the_rows_that_only_the_other_skipped():
    models = [{"name": "new", "scores": WRONG}, {"name": "old", "scores": with_gaps(OLD)}]
    given = CUT | DROP | {"models": models}
    assert_turns_at_the_worst(given, CUT | {"models": models[:1]}, {"metric": "accuracy", "model": "new"})


def test_45_answers_without_a_grade_among_1000():
    grades = [1] * 955 + [None] * 45
    gates = [{"metric": "mean", "at_least": 0.99}]
    assert evaluate(task="per_row", scores=grades, **DROP, gates=gates).verdict == "inconclusive"


@pytest.mark.parametrize(("bound", "verdict"), [(0.75, "inconclusive"), (0.9, "fail")])
def test_a_model_does_not_fail_for_the_rows_that_another_lacks(bound, verdict):
    whole = (np.arange(1000) < 800) * 1.0
    models = {"whole": whole, "gappy": np.where(np.arange(1000) < 400, np.nan, whole)}
    gates = [{"metric": "mean", "model": "whole", "at_least": bound}]
    result = evalserve.evaluate(task="per_row", models=models, gates=gates, **DROP)
    assert (result.verdict, result.result["n_dropped_with_label"]) == (verdict, 400)


def test_the_worst_grade_is_the_lowest_of_the_callers_scale():
    grades, gates = {"bad": 1, "good": 4, "great": 5}, [{"metric": "mean", "at_least": 3.5}]
    first = evalserve.evaluate(task="per_row", scores=["good", "great", None] * 99, grades=grades, gates=gates, **DROP)
    assert (first.verdict, evalserve.evaluate(runs=[first], gates=gates).verdict) == ("inconclusive", "inconclusive")


@pytest.mark.parametrize("role", ["groups", "row_ids", "weights"])
def test_rows_that_lack_only_a_group_an_id_or_a_weight_still_count(role):
    values = np.where((Y == 1) & (P < 0.5), np.nan, 1.0 if role == "weights" else np.arange(N))
    gates = [{"metric": "recall", "at_least": 0.97}]
    (gate,) = evalserve.evaluate(Y, P, threshold=0.5, gates=gates, **{role: values}, **DROP).result["gates"]
    assert (gate["value"], gate["verdict"]) == (1, "inconclusive")


def test_a_slice_value_without_labels_passes_no_gate_on_each_value():
    gates, labels = [{"metric": "roc_auc", "at_least": 0.6, "slice": {"by": "site"}}], np.where(SITE == "a", np.nan, Y)
    found = evalserve.evaluate(labels, P, slices={"site": SITE}, gates=gates, **DROP).result["gates"]
    assert {each["slice"]["value"]: each["verdict"] for each in found} == {"a": "inconclusive", "b": "pass"}


def test_masked_cells_are_missing():
    assert evalserve.evaluate(Y, np.ma.masked_array(P, GAPS), **DROP).result["n_dropped"] == GAPS.sum()


@pytest.mark.parametrize("fields", [{"where": {"site": ["a"]}}, {"slices": {"site": "site"}}, {"groups": "site"}])
def test_filled_rows_do_not_fall_out_by_another_column_of_the_joined_table(fields):
    frauds = {"id": np.flatnonzero(Y), "y": Y[Y == 1], "site": SITE[Y == 1]}
    join, data = {"dataset": frauds, "on": "id", "fill": {"y": 0}}, {"id": np.arange(N), "p": P}
    with pytest.raises(evalserve.InvalidInput, match="in fill too"):
        evalserve.evaluate("y", "p", data=data, join=join, **fields, **DROP)
    result = evalserve.evaluate("y", "p", data=data, join=join | {"fill": {"y": 0, "site": "a"}}, **fields)
    assert result.metric("precision").value < 1
