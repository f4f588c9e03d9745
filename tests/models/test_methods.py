"""The methods written here, against known truths and slow searches. Their explanations must give their outputs."""

import re
from itertools import combinations

import numpy as np
import pytest
from scipy import special, stats
from sklearn.metrics import roc_auc_score

from evalserve_service.models import mars, pruning
from evalserve_service.models.booster_types import BOOSTER_TYPES
from evalserve_service.models.catalogue import MODEL_TYPES
from evalserve_service.models.classic_types import CLASSIC_TYPES
from evalserve_service.models.cuts import RectangularCuts
from evalserve_service.models.fisher import HMatrix
from evalserve_service.models.likelihood import ProjectiveLikelihood
from evalserve_service.models.mlp import DropoutMLPClassifier, DropoutMLPRegressor
from evalserve_service.models.training import raw_output
from harness.fits import X3, Y3, columns, one_model, refusal, run
from harness.model_worlds import events, hinged
from harness.runs import succeeded

pytestmark = pytest.mark.slow

OWN = [entry.name for entry in CLASSIC_TYPES]
HOLDOUT = {"cv": {"scheme": "holdout"}}
X, Y = events("peak", 1200)


def test_cuts_come_close_to_the_best_of_all_boxes():
    x, y = events("corner", 3000)
    x = x[:, :2].round().clip(-3, 3)
    limits = list(combinations(np.arange(-3.5, 4), 2))
    inside = np.array(
        [(x[:, 0] > a) & (x[:, 0] < b) & (x[:, 1] > c) & (x[:, 1] < d) for a, b in limits for c, d in limits]
    )
    signal, background = inside[:, y == 1].mean(1), inside[:, y == 0].mean(1)
    found = RectangularCuts(10, max_bins=500).fit(x, y).efficiencies_
    for wanted, (kept, let_in) in zip(np.arange(0.95, 0, -0.1), found, strict=True):
        assert kept >= wanted - 1e-9
        assert let_in <= background[signal >= wanted].min() + 0.01


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize("scale", ["none", "standard"])
def test_the_boxes_hold_the_positive_class_as_they_say(positive, scale):
    weights = np.random.default_rng(0).normal(1, 0.6, len(Y))
    request = columns(X, Y, w=weights) | {"weights": "w", "positive_label": positive, **HOLDOUT}
    model = one_model({"type": "cuts", "scale": scale}, **request)
    for box in model["explanation"]["boxes"]:
        lower, upper = (np.array(box[end], float) for end in ("lower", "upper"))
        is_inside = ~((lower > X) | (upper <= X)).any(1)
        shares = [np.average(is_inside[own], weights=weights[own]) for own in (positive == Y, positive != Y)]
        assert [box["signal_efficiency"], box["background_efficiency"]] == pytest.approx(shares)
    assert model["metrics"]["roc_auc"]["value"] > (0.85 if positive else 0.7)


def test_the_likelihood_nears_the_true_ratio_and_its_densities_are_the_true_ones():
    x, y = events("peak", 20_000)
    truth = stats.norm.logpdf(x[:, 0], 125, 4) - stats.expon.logpdf(x[:, 0], 90, 40) + 0.7 * x[:, 1]
    found = ProjectiveLikelihood().fit(*events("peak", 3000, seed=1)).predict_proba(x)[:, 1]
    assert roc_auc_score(y, found) > roc_auc_score(y, truth) - 0.005
    explanation = one_model({"type": "likelihood"}, **columns(x, y), positive_label=0, **HOLDOUT)["explanation"]
    edges, densities = (np.array(explanation["densities"][0][name]) for name in ("edges", "densities"))
    for label, true in (("1", stats.norm(125, 4)), ("0", stats.expon(90, 40))):
        shares = densities[explanation["labels"].index(label)] * np.diff(edges)
        assert shares.cumsum() == pytest.approx(true.cdf(edges[1:]), abs=0.02)


def test_the_h_matrix_is_its_formula():
    first, second = (
        np.einsum("ij,jk,ik->i", X - own.mean(0), np.linalg.inv(np.cov(own.T)), X - own.mean(0))
        for own in (X[Y == 0], X[Y == 1])
    )
    assert HMatrix().fit(X, Y).decision_function(X) == pytest.approx((first - second) / (first + second))
    explanation = one_model({"type": "h_matrix"}, **columns(X, Y), **HOLDOUT)["explanation"]
    assert np.array(explanation["means"]) == pytest.approx(np.array([X[Y == 0].mean(0), X[Y == 1].mean(0)]))


@pytest.mark.parametrize("name", ["cuts", "likelihood", "h_matrix"])
def test_a_negative_weight_takes_a_row_away(name):
    fake, y = X[:400] + np.array([30, 2, 0, 0, 0]), np.concatenate([Y, np.ones(800, int)])
    weights = np.concatenate([np.ones(1600), -np.ones(400)])
    estimator = MODEL_TYPES[name].build(True, {}, 0).fit(np.vstack([X, fake, fake]), y, weights)
    plain = MODEL_TYPES[name].build(True, {}, 0).fit(X, Y)
    ours, theirs = (roc_auc_score(Y, raw_output(each, X, name == "likelihood")[:, 1]) for each in (estimator, plain))
    assert ours == pytest.approx(theirs, abs=0.01)


def test_the_other_new_types_refuse_negative_weights():
    request = columns(X, Y, w=np.where(np.arange(len(Y)) % 50, 1, -1)) | {"weights": "w"}
    assert "negative weights" in refusal(**request, models=[{"type": "rulefit"}]).detail


def summed(explanation, x):
    """What the rules or the terms say, as Python reads their text."""
    names = {"max": np.maximum, "clip": np.clip} | {f"x{i}": column for i, column in enumerate(x.T)}
    total = explanation["intercept"]
    for each in explanation["rules"] or explanation["terms"]:
        text = re.sub(r"(\S+) < (x\d) <=", r"\1 < \2 and \2 <=", each["text"])
        value = np.prod([eval(part, names) for part in text.split(" and ")], axis=0)
        total = total + np.multiply.outer(value, each["coefficient"])
    return total


@pytest.mark.parametrize(("name", "params"), [("rulefit", {}), ("mars", {"degree": 2})])
@pytest.mark.parametrize("scale", ["none", "min_max"])
def test_rules_and_terms_sum_to_the_models_output(name, params, scale):
    spec, (x, y) = {"type": name, "params": params, "scale": scale}, hinged(500)
    x = x * np.geomspace(0.01, 1000, 10) + 5
    expected = MODEL_TYPES[name].build(False, params, 0).fit(x, y).predict(x)
    assert summed(one_model(spec, **columns(x, y), **HOLDOUT)["explanation"], x) == pytest.approx(expected, abs=2e-3)
    assert np.std(expected - y) < 0.6
    expected = MODEL_TYPES[name].build(True, params, 0).fit(X, Y).predict_proba(X)[:, 0]
    explanation = one_model(spec, **columns(X, Y), positive_label=0, **HOLDOUT)["explanation"]
    assert special.expit(summed(explanation, X)) == pytest.approx(expected, abs=2e-3)


def test_the_terms_of_several_classes_sum_to_their_log_odds():
    explanation = one_model({"type": "mars"}, **columns(X3, Y3), classes=[2, 0, 1], **HOLDOUT)["explanation"]
    expected = mars.MarsClassifier().fit(X3, Y3).predict_proba(X3)[:, list(map(int, explanation["labels"]))]
    assert special.softmax(summed(explanation, X3), axis=1) == pytest.approx(expected, abs=1e-4)


def test_mars_finds_true_knots_and_its_fast_update_finds_the_best_pair():
    x, _ = hinged(600)
    y = 3 * np.maximum(x[:, 0] - 0.5, 0) - 2 * np.maximum(-1 - x[:, 1], 0)
    hinges = [hinge for (hinge,) in mars.MarsRegressor().fit(x, y).terms_]
    assert {hinge.feature: hinge.knot for hinge in hinges} == pytest.approx({0: 0.5, 1: -1}, abs=0.1)
    ones = np.full(600, 600**-0.5)
    candidates = mars._Candidates((), ones, x.T, np.argsort(x.T))
    gain, feature, knot = candidates.best(ones[None], ((y - y.mean()) * ones)[None])

    def explained(feature, knot):
        basis = mars.basis([(), *((mars.Hinge(feature, knot, sign),) for sign in (1, -1))], x)
        return np.var(basis @ np.linalg.lstsq(basis, y)[0])

    assert gain == pytest.approx(explained(feature, knot))
    assert gain == pytest.approx(max(explained(own, at) for own, knots in enumerate(candidates._knots) for at in knots))


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_the_saliencies_are_the_true_growth_of_the_loss(n_classes):
    """On the network's own outputs as targets, so that it stands at a minimum."""
    rng, kind = np.random.default_rng(0), DropoutMLPClassifier if n_classes else DropoutMLPRegressor
    x = rng.normal(size=(300, 2))
    y = np.digitize(x[:, 0] * x[:, 1], [-0.3, 0.3][: n_classes - 1]) if n_classes else x[:, 0] * x[:, 1]
    network = kind((3,), "tanh", max_iter=100, learning_rate_init=0.02, random_state=0).fit(x, y)
    start, weights, targets = network.parameters, np.ones(300), network._outputs(x)
    hessian, curvatures = network.hessian(x, weights), network.curvatures(x, weights)

    def growth(change):
        network.set_parameters(start + change)
        outputs = network._outputs(x)
        if not n_classes:
            return np.square(outputs - targets).mean() / 2
        both = (np.hstack([each, 1 - each]) if n_classes == 2 else each for each in (targets, outputs))
        return special.rel_entr(*both).sum(1).mean()

    # A hundredth of each step, where the loss is still a parabola.
    inverse = np.linalg.inv(hessian + 1e-9 * np.eye(len(start)))
    for place in range(len(curvatures)):
        damage = growth(-start * (np.arange(len(start)) == place) / 100) * 100**2
        assert pruning.damage(start[place], curvatures[place]) == pytest.approx(damage, rel=0.05)
        saliency, change = pruning.surgery(start, inverse, place)
        assert change[place] == pytest.approx(-start[place])
        assert saliency == pytest.approx(growth(change / 1e4) * 1e8, rel=0.05, abs=1e-7)


def test_surgery_costs_less_than_the_other_ways_and_weights_stay_removed():
    x, y = hinged(400)
    losses = {}
    for how in ("magnitude", "brain_damage", "brain_surgeon"):
        settings = {"max_iter": 150, "learning_rate_init": 0.02, "random_state": 0, "prune_method": how}
        network = DropoutMLPRegressor((8,), "tanh", **settings).fit(x, y)
        network._pruned(x, np.ones(400), 60)
        losses[how] = np.square(network.predict(x) - y).mean()
        retrained = DropoutMLPRegressor((8,), "tanh", prune=0.75, **settings).fit(x, y)
        assert sum(np.count_nonzero(coef) for coef in retrained.coefs_) == 22
    assert losses["brain_surgeon"] < min(losses["magnitude"], losses["brain_damage"])


def test_a_map_keeps_neighbours_together():
    x = np.random.default_rng(0).random((1500, 2)) * [100, 1]
    explanation = one_model({"type": "som"}, **columns(x, x[:, 1]), **HOLDOUT)["explanation"]
    points, grid = np.array(explanation["prototypes"]) / [100, 1], np.array(explanation["grid"])
    # Kiviluoto's topographic error: a row's two nearest units are neighbours on the grid.
    first, second = np.linalg.norm(x[:, None] / [100, 1] - points, axis=2).argsort(1)[:, :2].T
    assert (np.abs(grid[first] - grid[second]).max(1) > 1).mean() < 0.02
    assert explanation["values"] == pytest.approx(points[:, 1], abs=0.05)


@pytest.mark.parametrize(
    ("name", "param", "values"),
    [
        ("som", "grid_size", [1, 7]),
        ("neural_gas", "n_prototypes", [1, 30]),
        ("cascade", "max_units", [0, 6]),
        ("mlp", "prune", [0.99, 0.3]),
    ],
)
def test_size_is_the_parameter_of_a_curve(name, param, values):
    x, y = events("ring", 600)
    spec = {"type": name, "params": {"hidden_layer_sizes": 10, "learning_rate_init": 0.02} if name == "mlp" else {}}
    result = run("validation_curve", **columns(x[:, :2], y), model=spec, param=param, values=values, cv={"folds": 2})
    assert result["points"][0]["test"]["value"] < 0.7 < 0.78 < result["points"][1]["test"]["value"]


@pytest.mark.parametrize("name", [entry.name for entry in CLASSIC_TYPES + BOOSTER_TYPES])
def test_constant_features_gaps_text_and_a_tiny_class_do_no_harm(name):
    request = columns(X[:120], (np.arange(120) < 4).astype(int), same=np.full(120, 0.1), site=[*"abc"] * 40)
    request["data"]["x0"][::5] = [None] * 24
    first, second = (one_model({"type": name}, **request, cv={"folds": 2}) for _ in range(2))
    assert first["error"] is None
    assert (first["metrics"], first["explanation"]) == (second["metrics"], second["explanation"])
    assert (first["explanation"] is None) == (name not in OWN)
    assert (
        one_model({"type": name}, **request, features=["same"], cv={"folds": 2})["metrics"]["roc_auc"]["value"] == 0.5
    )


@pytest.mark.parametrize("dataset", ["breast_cancer", "wine", "diabetes"])
def test_each_explanation_has_a_plot_or_a_table(sqlite_api, dataset):
    task = {"breast_cancer": "binary", "wine": "multiclass", "diabetes": "regression"}[dataset]
    models = [{"type": name} for name in OWN if task in MODEL_TYPES[name].tasks]
    request = {"dataset": dataset, "target": "target", "task": task, "models": models, **HOLDOUT}
    made = succeeded(
        sqlite_api, "cross-validations", request | ({"positive_label": "malignant"} if task == "binary" else {})
    )
    page, path = sqlite_api.get(f"/runs/{made['id']}").text, f"/v1/runs/{made['id']}/plots"
    assert all(words in page for words in ("The terms of mars", "hidden units", "The map: som"))
    assert task != "binary" or all(
        words in page for words in ("The boxes of cuts", "The rules of rulefit", "Density of")
    )
    for plot in sqlite_api.get(path).json()["items"]:
        if re.match("map|means|rules|density_1|prototypes|rejection", plot["name"]):
            assert sqlite_api.get(f"{path}/{plot['name']}?format=svg").text.startswith("<svg")
