"""Populations that are not normal. Each draws `n` rows as the columns and the fields of an evaluation."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax


def _values(actual, predicted, **more):
    return {"labels": actual, "predictions": predicted, **more}, {"task": "regression"}


def _scores(labels, scores, threshold=None, **more):
    return {"labels": labels, "scores": scores, **more}, {"threshold": threshold}


def _errors(draw):
    def world(rng, n):
        expected = rng.normal(50, 3, n)
        return _values(expected + draw(rng, n), expected)

    return world


def prices(rng, n):
    expected = rng.normal(0, 0.5, n)
    return _values(np.exp(expected + rng.normal(0, 0.4, n)), np.exp(expected))


def claims(rng, n):
    risk = rng.uniform(0.03, 0.2, n)
    return _values((rng.random(n) < risk) * rng.lognormal(0, 1, n), 1.65 * risk)


def counts(rng, n):
    rate = rng.gamma(2, 1.5, n)
    return _values(rng.poisson(rate) + 0.0, rate)


def calibrated(shift, spread):
    def world(rng, n):
        scores = expit(rng.normal(shift, spread, n))
        return _scores(rng.random(n) < scores, scores)

    return world


def ratings(rng, n):
    labels = rng.random(n) < 0.3
    return _scores(labels, rng.normal(2.2 + 1.6 * labels).round().clip(1, 5), 3)


def wrong_labels(rng, n):
    truth = rng.random(n) < 0.5
    return _scores(truth ^ (rng.random(n) < 0.01), expit(rng.normal(np.where(truth, 9, -9), 3)))


def hard_positives(rng, n):
    labels = rng.random(n) < 0.1
    return _scores(labels, rng.normal(5 * labels * (rng.random(n) > 0.04)), 2.5)


def event_weights(rng, n):
    labels = rng.random(n) < 0.4
    return _scores(labels, expit(rng.normal(2 * labels - 1, 1.4)), weights=rng.lognormal(0, 1.2, n))


def uneven_groups(rng, n):
    groups = np.repeat(np.arange(n), np.minimum(rng.geometric(0.25, n), 30))[:n]
    scores = expit(rng.normal(0, 1.3, n))
    return _scores(
        rng.random(n) < expit(np.log(scores / (1 - scores)) + rng.normal(size=n)[groups]), scores, groups=groups
    )


def sure_classes(rng, n):
    truth = rng.integers(3, size=n)
    labels = np.where(rng.random(n) < 0.02, rng.integers(3, size=n), truth)
    scores = softmax(rng.normal(8 * np.eye(3)[truth], 1.5), axis=1)
    return {"labels": labels, "p0": scores[:, 0], "p1": scores[:, 1], "p2": scores[:, 2]}, {
        "class_scores": ["p0", "p1", "p2"]
    }


class World(NamedTuple):
    draw: object
    rows: int
    is_mild: bool = False  # so that it should get no warning


WORLDS = {
    "normal errors, 100 rows": World(_errors(lambda rng, n: rng.normal(size=n)), 100, True),
    "normal errors": World(_errors(lambda rng, n: rng.normal(size=n)), 200, True),
    "Laplace errors": World(_errors(lambda rng, n: rng.laplace(size=n)), 500, True),
    "Poisson counts": World(counts, 500, True),
    "calibrated, 30% positive": World(calibrated(-1.2, 1.3), 300, True),
    "calibrated, 4% positive": World(calibrated(-3.7, 1.1), 2500, True),
    "calibrated, AUC 0.97": World(calibrated(0, 5), 400, True),
    "five ratings": World(ratings, 400, True),
    "prices": World(prices, 200),
    "prices, 2,000 rows": World(prices, 2000),
    "insurance claims": World(claims, 2000),
    "Student's t errors, 3 degrees": World(_errors(lambda rng, n: rng.standard_t(3, n)), 500),
    "Pareto errors, index 3": World(_errors(lambda rng, n: rng.pareto(3, n)), 300),
    "log-normal errors": World(_errors(lambda rng, n: rng.lognormal(0, 1, n) - 1.6), 1000),
    "1% of errors six times as large": World(
        _errors(lambda rng, n: rng.normal(0, np.where(rng.random(n) < 0.01, 6, 1))), 500
    ),
    "1% of labels wrong": World(wrong_labels, 300),
    "4% of positives hard": World(hard_positives, 800),
    "log-normal weights": World(event_weights, 2000),
    "groups of 1 to 30": World(uneven_groups, 1000),
    "three classes, 1% of labels wrong": World(sure_classes, 300),
}


def request(world, rng, n):
    """The table and the spec for `evaluate`."""
    table, spec = world.draw(rng, n)
    roles = {role: role for role in ("labels", "scores", "predictions", "weights", "groups") if role in table}
    return table, roles | spec
