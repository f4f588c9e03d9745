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


def journeys(rng, n):
    """The error grows with the length of the journey."""
    planned = 5 + rng.gamma(2, 10, n)
    return _values(planned * rng.wald(1, 8, n), planned)


def rainfall(rng, n):
    """Most days are dry, and a few bring most of the rain."""
    chance = rng.beta(1.5, 10, n)
    return _values(rng.binomial(1, chance) * 6 * rng.weibull(0.7, n), 7.6 * chance)


def counts(rng, n):
    rate = rng.gamma(2, 1.5, n)
    return _values(rng.poisson(rate) + 0.0, rate)


def calibrated(shift, spread):
    def world(rng, n):
        scores = expit(rng.normal(shift, spread, n))
        return _scores(rng.random(n) < scores, scores)

    return world


def checklist(rng, n):
    """The score is how many of six signs are present, so most rows tie."""
    ill = rng.binomial(1, 0.35, n)
    return _scores(ill, rng.binomial(6, np.where(ill, 0.6, 0.25)) + 0.0, 3)


def mislabelled(rng, n):
    """The model is all but certain, and right; some labels are not."""
    logits = rng.choice([-1, 1], n, p=[0.6, 0.4]) * rng.gamma(5, 1.6, n)
    return _scores(rng.random(n) < expit(logits).clip(0.015, 0.985), expit(logits))


def disguised_fraud(rng, n):
    kind = rng.choice(3, n, p=[0.87, 0.125, 0.005])  # honest, plain fraud, fraud that looks honest
    return _scores(kind > 0, rng.gumbel(np.where(kind == 1, 9, 0)), 6)


def survey(rng, n):
    """Each row stands for one over its chance of being asked."""
    scores = rng.beta(1.2, 1.8, n)
    return _scores(rng.binomial(1, scores), scores, weights=1 / rng.beta(1.5, 4, n).clip(0.003))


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
    "normal errors": World(_errors(lambda rng, n: rng.normal(size=n)), 100, True),
    "Laplace errors": World(_errors(lambda rng, n: rng.laplace(size=n)), 500, True),
    "Poisson counts": World(counts, 500, True),
    "calibrated, 30% positive": World(calibrated(-1.2, 1.3), 300, True),
    "calibrated, 4% positive": World(calibrated(-3.7, 1.1), 2500, True),
    "calibrated, AUC 0.97": World(calibrated(0, 5), 400, True),
    "a checklist of six signs": World(checklist, 350, True),
    "journey times": World(journeys, 250),
    "journey times, 2,500 rows": World(journeys, 2500),
    "daily rainfall": World(rainfall, 1500),
    "Student's t errors, 3 degrees": World(_errors(lambda rng, n: rng.standard_t(3, n)), 500),
    "Pareto errors, index 3": World(_errors(lambda rng, n: rng.pareto(3, n)), 300),
    "log-normal errors": World(_errors(lambda rng, n: rng.lognormal(0, 1, n) - 1.6), 1000),
    "1% of errors six times as large": World(
        _errors(lambda rng, n: rng.normal(0, np.where(rng.random(n) < 0.01, 6, 1))), 500
    ),
    "a sure model, 1.5% of labels wrong": World(mislabelled, 350),
    "4% of frauds disguised": World(disguised_fraud, 700),
    "survey weights": World(survey, 1500),
    "groups of 1 to 30": World(uneven_groups, 1000),
    "three classes, 1% of labels wrong": World(sure_classes, 300),
}


def request(world, rng, n):
    """The table and the spec for `evaluate`."""
    table, spec = world.draw(rng, n)
    roles = {role: role for role in ("labels", "scores", "predictions", "weights", "groups") if role in table}
    return table, roles | spec
