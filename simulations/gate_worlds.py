"""Populations on which a gate could pass falsely. Each draws `n` rows as a table and the fields of an evaluation."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from simulations import worlds


class World(NamedTuple):
    draw: object
    rows: int
    metrics: str
    gate: dict | None = None  # its fields besides the metric and the bound


def _asked(table, **fields):
    roles = ("labels", "scores", "predictions", "weights", "groups", "queries")
    return table, {role: role for role in roles if role in table} | fields


def _known(name, metrics):
    """One of the worlds of the intervals, with a cut that a gate may rest on."""

    def draw(rng, n):
        table, spec = worlds.request(worlds.WORLDS[name], rng, n)
        return table, spec | ({"threshold": spec["threshold"] or 0.5} if "scores" in table else {})

    return World(draw, worlds.WORLDS[name].rows, metrics)


def audited(rng, n):
    """Of the rows with a low score only one in fifty gets a label, and few of those are positive."""
    is_high = rng.random(n) < 0.4
    scores = (is_high + rng.random(n)) / 2
    labels = rng.random(n) < np.where(is_high, scores - 0.2, 0.003)
    return _asked({"labels": labels, "scores": scores, "weights": np.where(is_high, 1, 50)}, threshold=0.5)


def case_control(rng, n):
    labels = rng.random(n) < 0.4
    table = {"labels": labels, "scores": rng.normal(3.5 * labels), "weights": np.where(labels, 1, 100)}
    return _asked(table, threshold=2.6)


def look_alikes(rng, n):
    """One negative in 200 scores as a positive does, and each stands for a hundred."""
    labels = rng.random(n) < 0.5
    is_high = rng.random(n) < np.where(labels, 0.95, 0.005)
    return _asked({"labels": labels, "scores": 0.1 + 0.8 * is_high, "weights": np.where(labels, 1, 100)}, threshold=0.5)


def few_positives(rng, n):
    labels = rng.random(n) < 0.03
    return _asked({"labels": labels, "scores": rng.normal(2.2 * labels)}, threshold=1.2)


def sites(size, share_blind):
    """Sites differ a little. At some the model sees nothing, and flags nothing."""

    def draw(rng, n):
        site, labels = np.arange(n) // size, rng.random(n) < 0.3
        skill = (rng.normal(3, 0.3, site[-1] + 1) * (rng.random(site[-1] + 1) >= share_blind))[site]
        return _asked(
            {"labels": labels, "scores": expit(rng.normal(skill * labels) - 1.5), "groups": site}, threshold=0.5
        )

    return draw


def shops(rng, n):
    """Each has an error of its own size."""
    shop = np.arange(n) // 100
    actual = rng.normal(20, 4, n)
    errors = rng.normal(size=n) * rng.lognormal(0, 0.35, shop[-1] + 1)[shop]
    return _asked({"labels": actual, "predictions": actual + errors, "groups": shop})


def _pair(table, role, new, old, **fields):
    models = [{"name": name, role: name} for name in ("new", "old")]
    return _asked(table | {"new": new, "old": old}, models=models, **fields)


def patched(rng, n):
    """The new model is the old one, but for one row in a hundred on which it guesses."""
    labels = rng.random(n) < 0.4
    old = expit(rng.normal(3 * labels) * 2 - 3)
    return _pair({"labels": labels}, "scores", np.where(rng.random(n) < 0.01, rng.random(n), old), old, threshold=0.5)


def retrained(rng, n):
    labels, shared = rng.random(n) < 0.4, rng.normal(size=n)
    new, old = (expit(1.8 * (1.8 * labels + 0.9 * shared + 0.44 * rng.normal(size=n)) - 2) for _ in range(2))
    return _pair({"labels": labels}, "scores", new, old, threshold=0.5)


def sharper(rng, n):
    """A little better on all rows, but blind to 1% of the positives."""
    labels, noise = rng.random(n) < 0.3, rng.normal(size=n)
    new, old = 1.5 * labels + noise, 1.5 * labels + noise + rng.normal(0, 0.5, n)
    return _pair({"labels": labels}, "scores", expit(new - 5 * labels * (rng.random(n) < 0.01)), expit(old))


def two_prices(rng, n):
    expected = rng.normal(0, 0.5, n)
    new, old = (np.exp(expected + rng.normal(0, noise, n)) for noise in (0.2, 0.1))
    return _pair({"labels": np.exp(expected + rng.normal(0, 0.3, n))}, "predictions", new, old)


def regraded(rng, n):
    old = rng.choice([0, 0.5, 1], n, p=[0.1, 0.1, 0.8])
    return _pair({}, "scores", old * (rng.random(n) > 0.015), old, task="per_row")


def stars(rng, n):
    return _asked({"scores": rng.choice([1, 4, 5], n, p=[0.02, 0.18, 0.8])}, task="per_row")


def latencies(rng, n):
    return _asked({"scores": rng.lognormal(0, 1, n)}, task="per_row", better="lower")


def searches(rng, n):
    """Ten items for each query, of which one is relevant."""
    relevance = np.arange(n) % 10 == 0
    return _asked(
        {"labels": relevance * 1, "scores": rng.normal(2.4 * relevance), "queries": np.arange(n) // 10}, task="ranking"
    )


def tags(shares, skills):
    def draw(rng, n):
        labels = rng.random((n, len(shares))) < shares
        scores = expit(rng.normal(labels * skills) - 2)
        table = {
            f"{role}_{code}": each
            for role, all in (("y", labels * 1), ("p", scores))
            for code, each in enumerate(all.T)
        }
        names = {
            field: [name for name in table if name[0] == role]
            for field, role in (("labels", "y"), ("class_scores", "p"))
        }
        return table, names | {"task": "multilabel", "threshold": 0.5}

    return draw


def long_tail(rng, n):
    """The rarer a class, the less often it is recognised. The request does not list the classes."""
    shares = 1 / np.arange(1, 31) ** 1.8
    labels = rng.choice(30, n, p=shares / shares.sum())
    return _asked({"labels": labels, "predictions": labels * (rng.random(n) < 0.95 - labels / 35)}, task="multiclass")


def demand(rng, n):
    table = {"labels": rng.gamma(1.5, 2, n), "q02": np.full(n, 0.185), "q98": np.full(n, 9.84)}
    return _asked(table, task="quantile", quantile_predictions=["q02", "q98"], quantiles=[0.02, 0.98])


def two_eyes(rng, n):
    patient, labels = np.arange(n) // 2, np.repeat(rng.random(n // 2) < 0.4, 2)
    scores = expit(2 * labels - 1 + rng.normal(size=n)[patient] + rng.normal(0, 0.2 + 0.4 * (np.arange(n) % 2)))
    table = {"labels": labels, "scores": scores, "groups": patient, "eye": np.arange(n) % 2}
    return _asked(table, threshold=0.5, slices={"eye": "eye"})


_BINARY = "roc_auc average_precision brier accuracy balanced_accuracy recall precision f1 mcc"
_SCORED = _BINARY.replace(" brier", "")
_LOSSES, _VERSUS = "mse mae r2", {"model": "new", "versus": "old"}

WORLDS = {
    "calibrated scores": _known("calibrated, 30% positive", f"{_BINARY} log_loss"),
    "tied scores": _known("a checklist of six signs", _SCORED),
    "3% positive": World(few_positives, 500, _SCORED),
    "4% of frauds disguised": _known("4% of frauds disguised", _SCORED),
    "1.5% of labels wrong": _known("a sure model, 1.5% of labels wrong", f"{_BINARY} log_loss"),
    "survey weights": _known("survey weights", _BINARY),
    "labels sampled by score": World(audited, 500, _BINARY),
    "negatives sampled down": World(case_control, 500, _SCORED),
    "heavy negatives that look positive": World(look_alikes, 400, "precision average_precision"),
    "groups of 1 to 30": _known("groups of 1 to 30", _BINARY),
    "8 sites": World(sites(200, 0), 1600, _BINARY),
    "20 sites, one in ten blind": World(sites(60, 0.1), 1200, _BINARY),
    "10 shops": World(shops, 1000, _LOSSES),
    "normal errors": _known("normal errors", f"{_LOSSES} median_absolute_error"),
    "journey times": _known("journey times", _LOSSES),
    "daily rainfall": _known("daily rainfall", _LOSSES),
    "Student's t errors, 3 degrees": _known("Student's t errors, 3 degrees", _LOSSES),
    "1% of errors six times as large": _known("1% of errors six times as large", _LOSSES),
    "versus: a retrained model": World(retrained, 400, f"{_BINARY} log_loss", _VERSUS),
    "versus: 1% of rows differ": World(patched, 150, f"{_BINARY} log_loss", _VERSUS),
    "versus: better, but blind to 1%": World(sharper, 500, "roc_auc average_precision", _VERSUS),
    "versus: skewed prices": World(two_prices, 200, _LOSSES, _VERSUS),
    "versus: 1.5% of grades fall": World(regraded, 100, "mean", _VERSUS),
    "two eyes of each patient": World(
        two_eyes, 400, _BINARY, {"slice": {"by": "eye", "value": 1}, "contrast": "difference"}
    ),
    "stars, rarely one": World(stars, 60, "mean"),
    "latencies": World(latencies, 150, "mean quantile@0.5 quantile@0.95"),
    "10 queries": World(searches, 100, "mrr ndcg@5"),
    "12 rare tags": World(
        tags(np.full(12, 0.025), 1.5), 800, "average_precision_macro roc_auc_macro f1_macro recall_micro"
    ),
    "tags that are rare and hard": World(
        tags(np.repeat([0.2, 0.002], 4), np.repeat([4, 0.5], 4)), 400, "recall_macro f1_macro roc_auc_macro"
    ),
    "30 classes with a long tail": World(long_tail, 400, "recall_macro f1_macro balanced_accuracy"),
    "outer quantiles": World(demand, 100, "pinball@0.02 pinball@0.98"),
}
