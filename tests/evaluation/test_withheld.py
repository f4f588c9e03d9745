"""Gates that must not pass, whatever their interval says."""

import numpy as np
import pytest

from tests.evaluation.calls import calibrated, codes, evaluate, stored

LABELS, SCORES = calibrated(2000)
ROWS = np.arange(2000)
GATE = {"metric": "roc_auc", "at_least": 0.6}
ASKED = {"on_missing": "drop", "gates": [GATE]}


def without(values, gaps):
    return np.where(gaps, None, values)


@pytest.mark.parametrize(("gaps", "verdict"), [(100, "pass"), (101, "inconclusive")])
def test_a_gate_passes_only_if_nearly_all_rows_were_scored(gaps, verdict):
    result = evaluate(labels=LABELS, scores=without(SCORES, gaps > ROWS), **ASKED)
    assert (result.verdict, "many_rows_dropped" in codes(result)) == (verdict, verdict != "pass")


def test_missing_labels_warn_and_a_failure_stands():
    late = evaluate(labels=without(LABELS, ROWS < 600), scores=SCORES, **ASKED)
    assert (late.verdict, "many_rows_dropped" in codes(late)) == ("pass", True)
    assert evaluate(labels=LABELS, scores=without(-SCORES, ROWS < 600), **ASKED).verdict == "fail"


def test_a_model_does_not_pass_on_the_rows_that_another_picked():
    models = [{"scores": SCORES}, {"scores": without(SCORES, abs(SCORES - LABELS) > 0.4)}]
    assert {gate.verdict for gate in evaluate(labels=LABELS, models=models, **ASKED).gates} == {"inconclusive"}


def test_rows_skipped_in_one_slice_hold_back_its_gate_alone():
    gates = [GATE | {"slice": {"by": "site", "value": value}} for value in (True, False)]
    asked = {
        "labels": LABELS,
        "scores": without(SCORES, ROWS < 60),
        "slices": {"site": ROWS < 500},
        "on_missing": "drop",
    }
    for result in (evaluate(**asked, gates=gates), evaluate(runs=[stored(**asked)], gates=gates)):
        assert [gate.verdict for gate in result.gates] == ["inconclusive", "pass"]
        assert "many_rows_dropped" in codes(result)


def test_a_stored_run_remembers_what_it_skipped():
    skipping = stored(labels=LABELS, scores=without(SCORES, ROWS < 600), on_missing="drop")
    whole = stored(labels=LABELS, scores=SCORES, row_ids=ROWS)
    part = stored(labels=LABELS[600:], scores=SCORES[600:], row_ids=ROWS[600:])
    for runs in ([skipping], [whole, part], [part, whole]):
        result = evaluate(runs=runs, **ASKED)
        assert (result.verdict, "many_rows_dropped" in codes(result)) == ("inconclusive", True)


@pytest.mark.parametrize(("field", "values"), [("weights", 1 + ROWS % 5), ("groups", ROWS // 4)])
def test_runs_that_differ_in_weights_or_groups_are_judged_only_by_the_requests_own(field, values):
    one, other = stored(labels=LABELS, scores=SCORES, **{field: values}), stored(labels=LABELS, scores=SCORES)
    for runs in ([one, other], [other, one], [stored(runs=[one, other])]):
        result = evaluate(runs=runs, gates=[GATE, GATE | {"at_least": 0.99}])
        assert ({gate.verdict for gate in result.gates}, "weights_differ" in codes(result)) == ({"inconclusive"}, True)
    settled = evaluate(runs=[other, one], gates=[GATE], **{field: values})
    assert (settled.verdict, "weights_differ" in codes(settled)) == ("pass", False)
    assert settled.models[0].metrics == evaluate(runs=[one]).models[0].metrics


def test_a_factor_on_the_weights_and_other_names_for_the_groups_change_nothing():
    runs = [stored(labels=LABELS, scores=SCORES, weights=by * (1 + ROWS % 5), groups=by * (ROWS // 4)) for by in (1, 7)]
    assert "weights_differ" not in codes(evaluate(runs=runs))


def test_a_few_rows_that_are_much_of_a_class_or_of_the_weight_hold_back_a_gate():
    rare, gaps = ROWS < 100, ROWS < 60
    of_class = evaluate(labels=rare, scores=without(SCORES + rare, gaps), **ASKED)
    of_weight = evaluate(labels=LABELS, scores=without(SCORES, gaps), weights=np.where(gaps, 30, 1), **ASKED)
    for result in (of_class, of_weight):
        assert (result.verdict, "many_rows_dropped" in codes(result)) == ("inconclusive", True)


def test_a_few_gaps_at_random_hold_back_nothing():
    rng = np.random.default_rng(0)
    for _ in range(30):
        rare, gaps = rng.random(2000) < 0.03, rng.permutation(2000) < 90
        result = evaluate(labels=rare, scores=without(SCORES + rare, gaps), weights=rng.lognormal(size=2000), **ASKED)
        assert (result.verdict, "many_rows_dropped" in codes(result)) == ("pass", False)


def test_rows_that_pairing_takes_from_a_slice_hold_back_its_gate():
    whole = stored(labels=LABELS, scores=SCORES, row_ids=ROWS, slices={"site": ROWS < 500})
    part = stored(labels=LABELS[60:], scores=SCORES[60:], row_ids=ROWS[60:])
    gates = [GATE | {"slice": {"by": "site", "value": value}, "model": "model"} for value in (True, False)]
    result = evaluate(runs=[whole, part], on_missing="drop", gates=gates)
    assert [gate.verdict for gate in result.gates] == ["inconclusive", "pass"]


def test_only_the_field_that_differed_settles_a_stored_comparison():
    both = stored(runs=[stored(labels=LABELS, scores=SCORES, groups=groups) for groups in (None, ROWS // 4)])
    assert evaluate(runs=[both], gates=[GATE], weights=np.ones(2000)).verdict == "inconclusive"
    assert evaluate(runs=[both], gates=[GATE], groups=ROWS // 4).verdict == "pass"
