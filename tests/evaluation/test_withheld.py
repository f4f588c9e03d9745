"""Gates on stored runs that differ in their weights or groups."""

import numpy as np
import pytest

from tests.evaluation.calls import calibrated, codes, evaluate, stored

LABELS, SCORES = calibrated(2000)
ROWS = np.arange(2000)
GATE = {"metric": "roc_auc", "at_least": 0.6}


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


def test_only_the_field_that_differed_settles_a_stored_comparison():
    both = stored(runs=[stored(labels=LABELS, scores=SCORES, groups=groups) for groups in (None, ROWS // 4)])
    assert evaluate(runs=[both], gates=[GATE], weights=np.ones(2000)).verdict == "inconclusive"
    assert evaluate(runs=[both], gates=[GATE], groups=ROWS // 4).verdict == "pass"
