"""Contrasts between slices, and the gates on slices, contrasts and classes."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from harness import fits
from harness.oracles import every_metric
from tests.evaluation.calls import calibrated, evaluate, refusal

RATE = {"by": "sex", "metric": "selection_rate"}
FOUR_FIFTHS = {"metric": "selection_rate", "slice": {"by": "sex"}, "contrast": "ratio", "at_least": 0.8}


def selecting(**counts):
    """Of each value's rows, so many are called positive."""
    called = np.concatenate([np.arange(n) < k for k, n in counts.values()]).astype(int)
    sex = np.repeat(list(counts), [n for _, n in counts.values()])
    return {"labels": np.arange(len(sex)) % 2, "predictions": called, "slices": {"sex": sex}}


def test_two_shares_get_newcombes_interval():
    """The first example in table II of Newcombe (1998), by method 10."""
    (found,) = (
        evaluate(**selecting(f=(56, 70), m=(48, 80)), contrasts=[RATE | {"reference": ["m"]}]).models[0].contrasts
    )
    assert (found.value, found.difference, found.ratio) == ("f", pytest.approx(0.2), pytest.approx(4 / 3))
    assert found.ci == pytest.approx([0.0524, 0.3339], abs=1e-4)
    assert found.ratio_ci == pytest.approx(
        stats.contingency.relative_risk(56, 70, 48, 80).confidence_interval(), abs=0.02
    )
    assert found.p_value == pytest.approx(
        stats.chi2_contingency([[56, 14], [48, 32]], correction=False).pvalue, abs=0.002
    )


def test_each_value_stands_against_the_rest_with_holms_adjustment():
    found = evaluate(**selecting(a=(30, 100), b=(50, 100), c=(45, 100)), contrasts=[RATE]).models[0].contrasts
    assert [each.difference for each in found] == pytest.approx([0.3 - 0.475, 0.5 - 0.375, 0.45 - 0.4])
    assert [each.p_adjusted / each.p_value for each in found] == pytest.approx([3, 2, 1])


def _outputs(task, rng, n):
    if task == "regression":
        actual = rng.gamma(9, 1, n)
        return {"labels": actual, "predictions": actual * rng.lognormal(0, 0.2, n)}
    if task == "binary":
        return dict(zip(("labels", "scores"), calibrated(n), strict=True)) | {"max_fpr": 0.2}
    scores = rng.dirichlet(np.ones(4), n)
    return {"labels": (scores.cumsum(1) < rng.random((n, 1))).sum(1), "class_scores": scores}


@pytest.mark.parametrize("design", [None, "weights", "groups"])
@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_every_metric_has_a_contrast(task, design):
    rng, names = np.random.default_rng(0), every_metric(task)
    extra = {"weights": {"weights": rng.uniform(1, 3, 600)}, "groups": {"groups": np.arange(600) // 3}}.get(design, {})
    asked = [{"by": "side", "metric": name, "reference": ["b"]} for name in names]
    sides = {"side": rng.choice(["a", "b"], 600)}
    model = evaluate(**_outputs(task, rng, 600), **extra, slices=sides, metrics=names, contrasts=asked).models[0]
    assert len(model.contrasts) == len(names)
    for each in model.contrasts:
        a, b = (part.metrics[each.metric] for part in model.slices)
        assert each.difference == pytest.approx(a.value - b.value)
        assert (each.ci is None) == (a.ci is None or b.ci is None) == (each.p_value is None)
        assert each.reason or each.ratio_ci
        if each.ci:
            assert each.ci[0] <= each.difference <= each.ci[1]
            assert (each.p_value < 0.05) == (not each.ci[0] <= 0 <= each.ci[1])


def test_a_group_in_both_slices_makes_the_test_a_paired_one():
    rng = np.random.default_rng(0)
    before = rng.gamma(9, 1, 300)
    after = before + rng.normal(0.1, 0.5, 300)
    rows = {
        "labels": np.full(600, 0.5),
        "predictions": np.r_[after, before] + 0.5,
        "groups": np.tile(np.arange(300), 2),
    }
    asked = [{"by": "when", "metric": "mean_error", "reference": ["before"]}]
    (found,) = (
        evaluate(**rows, slices={"when": np.repeat(["after", "before"], 300)}, contrasts=asked).models[0].contrasts
    )
    paired = stats.ttest_rel(after, before).confidence_interval()
    assert found.ci[0] < paired.low < paired.high < found.ci[1]
    assert found.ci[1] - found.ci[0] < 2 * (paired.high - paired.low)  # unpaired, it is eight times as wide


def test_a_cross_validation_has_contrasts_and_their_gates():
    body = fits.columns(fits.X, fits.Y, site=np.where(np.arange(200) % 2, "a", "b"))
    gate = {"metric": "roc_auc", "slice": {"by": "site"}, "contrast": "difference", "at_least": -0.5}
    asked = {"slices": {"site": "site"}, "contrasts": [{"by": "site", "metric": "roc_auc"}], "gates": [gate]}
    result = fits.run(models=[{"type": "lda"}], **body, **asked)
    (model,) = result["models"]
    a, b = (part["metrics"]["roc_auc"]["value"] for part in model["slices"])
    assert [each["difference"] for each in model["contrasts"]] == pytest.approx([a - b, b - a])
    assert [(each["ci"], each["verdict"]) for each in result["gates"]] == [
        (c["ci"], "pass") for c in model["contrasts"]
    ]


@pytest.mark.parametrize(("selected", "verdict"), [(300, "fail"), (400, "inconclusive"), (490, "pass")])
def test_the_four_fifths_rule(selected, verdict):
    (gate,) = evaluate(**selecting(f=(selected, 1000), m=(500, 1000)), gates=[FOUR_FIFTHS | {"reference": ["m"]}]).gates
    assert (gate.slice.value, gate.value, gate.verdict) == ("f", pytest.approx(selected / 500), verdict)


def test_a_failure_among_many_values_allows_for_their_number():
    rows = selecting(**{f"v{i}": (60, 100) for i in range(19)}, w=(38, 100))
    gate = {"metric": "selection_rate", "at_least": 0.5}
    alone = evaluate(**rows, gates=[gate | {"slice": {"by": "sex", "value": "w"}}])
    each = evaluate(**rows, gates=[gate | {"slice": {"by": "sex"}}])
    assert (alone.verdict, each.verdict, len(each.gates)) == ("fail", "inconclusive", 20)
    assert "with 20 slice values" in each.gates[-1].reason


def test_a_value_whose_rows_were_all_left_out_does_not_pass():
    rows = selecting(f=(2, 2), m=(600, 1000))
    rows["predictions"] = [None, None, *rows["predictions"][2:].tolist()]
    result = evaluate(
        **rows, on_missing="drop", gates=[{"metric": "selection_rate", "at_least": 0.1, "slice": {"by": "sex"}}]
    )
    assert {gate.slice.value: gate.verdict for gate in result.gates} == {"m": "pass", "f": "inconclusive"}


def test_a_gate_on_one_class():
    rows = _outputs("multiclass", np.random.default_rng(0), 600)
    gates = [{"metric": name, "class": 2, "at_least": 0.2} for name in ("recall", "roc_auc")]
    recall, area = evaluate(**rows, gates=gates).gates
    is_class = rows["labels"] == 2
    assert recall.value == pytest.approx(metrics.recall_score(is_class, rows["class_scores"].argmax(1) == 2))
    assert area.value == pytest.approx(metrics.roc_auc_score(is_class, rows["class_scores"][:, 2]))
    assert (recall.verdict, area.verdict) == ("pass", "pass")


@pytest.mark.parametrize(
    ("fields", "pointer"),
    [
        ({"contrasts": [RATE | {"by": "age"}]}, "/contrasts/0/by"),
        ({"contrasts": [RATE | {"metric": "roc_auc"}]}, "/contrasts/0/metric"),
        ({"contrasts": [RATE | {"reference": ["x"]}]}, "/contrasts/0/reference/0"),
        ({"contrasts": [RATE | {"reference": ["f", "m"]}]}, "/contrasts/0/reference"),
        ({"gates": [FOUR_FIFTHS | {"at_least": -0.2}]}, "/gates/0"),
        ({"gates": [FOUR_FIFTHS | {"slice": {"by": "sex", "value": "m"}, "reference": ["m"]}]}, "/gates/0/slice/value"),
        ({"gates": [{"metric": "recall", "class": 7, "at_least": 0.5}]}, "/gates/0/class"),
    ],
)
def test_refusals(fields, pointer):
    assert refusal(**selecting(f=(3, 10), m=(5, 10)), **fields).pointer == pointer
