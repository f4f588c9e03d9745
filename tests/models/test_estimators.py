"""The estimators that scikit-learn lacks."""

import warnings

import numpy as np
import pytest
from scipy import optimize
from sklearn import datasets
from sklearn.exceptions import SkipTestWarning
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import PolynomialFeatures, scale
from sklearn.utils.estimator_checks import check_estimator

from evalserve_service.models import maps
from evalserve_service.models.cascade import CascadeClassifier, CascadeRegressor
from evalserve_service.models.cuts import RectangularCuts
from evalserve_service.models.fisher import FisherDiscriminant, HMatrix
from evalserve_service.models.likelihood import ProjectiveLikelihood
from evalserve_service.models.lvq import GLVQ, GMLVQ, Cost
from evalserve_service.models.mars import MarsClassifier, MarsRegressor
from evalserve_service.models.mlp import DropoutMLPClassifier, DropoutMLPRegressor
from evalserve_service.models.polynomial import PolynomialRegression
from evalserve_service.models.radius import RadiusClassifier, RadiusRegressor
from evalserve_service.models.rulefit import RuleFitClassifier, RuleFitRegressor

pytestmark = pytest.mark.slow

X, Y = datasets.make_classification(120, 5, n_informative=3, weights=[0.7], random_state=0)
X3, Y3 = datasets.make_classification(250, 5, n_informative=3, n_classes=3, random_state=0)
SMALL_NETWORK = {"hidden_layer_sizes": (20,), "max_iter": 60, "learning_rate_init": 0.02}


@pytest.mark.parametrize(
    "estimator",
    [
        FisherDiscriminant(),
        GLVQ(),
        GMLVQ(),
        GMLVQ(prototypes_per_class=2, n_components=2),
        DropoutMLPClassifier(**SMALL_NETWORK),
        DropoutMLPRegressor(**SMALL_NETWORK),
        PolynomialRegression(1, alpha=0.1),
        *(DropoutMLPClassifier(**SMALL_NETWORK, prune=0.3, prune_method=how) for how in ("magnitude", "brain_surgeon")),
        DropoutMLPRegressor(**SMALL_NETWORK, prune=0.3, prune_method="brain_damage"),
        *(RectangularCuts(10), HMatrix(), ProjectiveLikelihood(), RuleFitClassifier(20), RuleFitRegressor(20)),
        *(MarsClassifier(), MarsRegressor(2), CascadeClassifier(2), CascadeRegressor(2)),
        *(maps.MapClassifier(), maps.MapRegressor(), maps.NeuralGasClassifier(), maps.NeuralGasRegressor()),
    ],
    ids=repr,
)
def test_scikit_learns_checks_pass(estimator):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SkipTestWarning)
        results = check_estimator(estimator, on_fail=None)
    assert len(results) > 40
    assert [(each["check_name"], each["exception"]) for each in results if each["status"] == "failed"] == []


def test_fisher_is_the_textbook_formula_in_any_units():
    x = X[:, :3] * [1e-8, 1, 1e8] + np.random.default_rng(0).normal(size=(120, 3)) * [1e-8, 1, 1e8]
    plain = x / [1e-8, 1, 1e8]
    a, b = plain[Y == 0], plain[Y == 1]
    wanted = np.linalg.solve(np.cov(a.T) + np.cov(b.T), b.mean(0) - a.mean(0))
    fisher = FisherDiscriminant().fit(x, Y)
    assert fisher.coef_[0] * [1e-8, 1, 1e8] == pytest.approx(wanted)
    assert fisher.decision_function([(x[Y == 0].mean(0) + x[Y == 1].mean(0)) / 2]) == pytest.approx([0], abs=1e-9)


def test_fisher_passes_over_constant_and_repeated_features():
    padded = np.column_stack([X, X[:, 0], np.full(len(X), 0.1)])
    wanted = FisherDiscriminant().fit(X, Y).decision_function(X)
    assert FisherDiscriminant().fit(padded, Y).decision_function(padded) == pytest.approx(wanted)


@pytest.mark.parametrize("activation", ["identity", "sigmoid"])
@pytest.mark.parametrize("rank", [0, 2, 5])
def test_lvq_gradient_equals_finite_differences(activation, rank):
    random = np.random.default_rng(rank)
    cost = Cost(X3, random.dirichlet(np.ones(len(X3))), Y3[:, None] == [0, 0, 1, 2, 2], activation, 3.0)
    point = random.normal(size=(5 + rank) * 5)
    assert cost(point)[1] == pytest.approx(optimize.approx_fprime(point, lambda flat: cost(flat)[0]), abs=1e-6)


@pytest.mark.parametrize("kind", [GLVQ, GMLVQ])
def test_two_prototypes_per_class_solve_what_one_cannot(kind):
    random = np.random.default_rng(0)
    corners = random.choice([-1, 1], (300, 2))
    x, y = corners + random.normal(0, 0.3, (300, 2)), corners.prod(1)
    assert (
        kind(prototypes_per_class=2, random_state=0).fit(x, y).score(x, y) > 0.98 > 0.8 > kind().fit(x, y).score(x, y)
    )


@pytest.mark.parametrize("rank", [None, 1])
def test_gmlvq_finds_the_feature_that_matters(rank):
    x = np.random.default_rng(0).normal(size=(300, 6))
    x[:, 5] = 7
    omega = GMLVQ(n_components=rank).fit(x, x[:, 2] > 0).omega_
    relevance = omega.T @ omega
    assert len(omega) == (rank or 6)
    assert np.trace(relevance) == pytest.approx(1)
    assert relevance[2, 2] > 0.9
    assert relevance[5, 5] == pytest.approx(0)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("activation", ["relu", "tanh", "logistic", "identity"])
def test_without_dropout_the_network_equals_scikit_learns(activation):
    options = {"hidden_layer_sizes": (8, 4), "activation": activation, "alpha": 0.5, "max_iter": 15, "random_state": 1}
    weights = np.random.default_rng(0).uniform(0.5, 2, len(X3))
    for y in (Y3, Y3 == 1):
        wanted = MLPClassifier(**options, n_iter_no_change=99).fit(X3, y, weights).predict_proba(X3)
        assert DropoutMLPClassifier(**options).fit(X3, y, weights).predict_proba(X3) == pytest.approx(wanted)
    y = scale(X3[:, 0] * X3[:, 1])
    wanted = MLPRegressor(**options, n_iter_no_change=99).fit(X3, y).predict(X3)
    assert DropoutMLPRegressor(**options).fit(X3, 100 * y + 7).predict(X3) == pytest.approx(100 * wanted + 7)


def test_dropout_gradient_is_that_of_the_thinned_network():
    network = DropoutMLPRegressor((6,), "tanh", alpha=0, dropout=0.4, max_iter=1, random_state=0).fit(X, X[:, 0])
    kept = (np.random.default_rng(5).random((len(X), 6)) >= 0.4) / 0.6
    (first, second), (bias, last_bias) = network.coefs_, network.intercepts_

    def loss(flat):
        outputs = (np.tanh(X @ flat.reshape(first.shape) + bias) * kept) @ second + last_bias
        return np.square(outputs - X[:, :1]).mean() / 2

    gradient = network.gradients(X, X[:, :1], np.ones(len(X)), np.random.default_rng(5))[0]
    assert gradient.ravel() == pytest.approx(optimize.approx_fprime(first.ravel(), loss), abs=1e-5)


def test_dropout_hinders_memorising_and_is_off_in_prediction():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(100, 10)), random.integers(2, size=100)
    plain, thinned = (
        DropoutMLPClassifier((30,), dropout=dropout, learning_rate_init=0.01, random_state=0).fit(x, y)
        for dropout in (0, 0.8)
    )
    assert plain.score(x, y) > 0.99 > 0.93 > thinned.score(x, y)
    assert np.array_equal(thinned.predict_proba(x), thinned.predict_proba(x))


def test_early_stopping_keeps_the_best_epoch():
    options = {"learning_rate_init": 0.05, "n_iter_no_change": 4, "random_state": 0}
    stopped = DropoutMLPClassifier(**options).fit(X[:80], Y[:80], X_val=X[80:], y_val=Y[80:])
    best = DropoutMLPClassifier(**options, max_iter=stopped.n_iter_ - 4).fit(X[:80], Y[:80])
    assert stopped.n_iter_ < 200
    assert stopped.predict_proba(X) == pytest.approx(best.predict_proba(X))


@pytest.mark.parametrize("degree", [0, 1, 3, 9])
def test_polynomial_equals_numpys_in_large_units(degree):
    x = np.linspace(0, 1000, 40)
    y = np.sin(x / 200)
    wanted = np.polynomial.Polynomial.fit(x, y, degree)(x)
    assert PolynomialRegression(degree).fit(x[:, None], y).predict(x[:, None]) == pytest.approx(wanted, abs=1e-7)


def test_penalised_polynomial_equals_ridge():
    terms, weights = PolynomialFeatures(2, include_bias=False).fit_transform(X), 1 + Y
    wanted = Ridge(3.0).fit(terms, X[:, 0] ** 3, weights).predict(terms)
    assert PolynomialRegression(2, 3.0).fit(X, X[:, 0] ** 3, weights).predict(X) == pytest.approx(wanted)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_row_without_neighbours_gets_a_guess():
    far = np.full((1, 5), 99.0)
    assert RadiusClassifier().fit(X, Y).predict_proba(far)[0] == pytest.approx(np.bincount(Y) / len(Y))
    assert RadiusRegressor().fit(X, X[:, 0]).predict(far) == pytest.approx([X[:, 0].mean()])
