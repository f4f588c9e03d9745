"""For each task that must be named: two models' predictions, as arrays."""

import numpy as np
from scipy import special, stats

LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]


def multilabel(n, rng, shares=(0.5, 0.3, 0.25, 0.2)):
    leaning = 0.8 * rng.normal(size=(n, len(shares))) + 0.6 * rng.normal(size=(n, 1))
    labels = (leaning < stats.norm.ppf(shares)).astype(int)
    shared = rng.normal(size=labels.shape) + 0.5 * rng.normal(size=(n, 1))
    scores = (special.expit(1.6 * labels - 1 + 0.7 * shared + 0.7 * rng.normal(size=labels.shape)) for _ in "ab")
    return {"labels": labels}, [{"class_scores": each} for each in scores], np.arange(n)


def ranking(n, rng):
    queries = np.repeat(np.arange(n), rng.integers(4, 25, n))
    gains = rng.choice(4, len(queries), p=[0.7, 0.15, 0.1, 0.05])
    shared = gains * rng.uniform(0, 1, n)[queries] + rng.normal(size=len(queries))
    scores = (shared + rng.normal(size=len(queries)) for _ in "ab")
    return {"labels": gains, "queries": queries}, [{"scores": each} for each in scores], queries


def quantile(n, rng):
    centre, spread = rng.normal(20, 3, n), rng.uniform(1, 2, n)
    forecasts = (
        (centre + rng.normal(0, 0.5, n))[:, None] + np.outer(spread * rng.uniform(0.8, 1.2, n), stats.norm.ppf(LEVELS))
        for _ in "ab"
    )
    truth = {"labels": rng.normal(centre, spread), "quantiles": LEVELS}
    return truth, [{"quantile_predictions": each} for each in forecasts], np.arange(n)


def per_row(n, rng):
    ease = rng.normal(size=n)
    return {}, [{"scores": ease + rng.normal(size=n)} for _ in "ab"], np.arange(n)


def survival(n, rng):
    risk = rng.normal(size=n)
    event, lost = rng.exponential(np.exp(-risk)), rng.exponential(3, n)
    truth = {"labels": (event < lost).astype(int), "times": np.minimum(event, lost), "horizon": 0.7}
    return truth, [{"scores": 1 - np.exp(-0.7 * np.exp(risk + rng.normal(0, 0.5, n)))} for _ in "ab"], np.arange(n)


CASES = {case.__name__: case for case in (multilabel, ranking, quantile, per_row, survival)}


def request_for(task, n, seed=0):
    """Also each row's unit."""
    truth, outputs, units = CASES[task](n, np.random.default_rng(seed))
    return {
        "task": task,
        **truth,
        "models": [{"name": name} | each for name, each in zip("ab", outputs, strict=True)],
    }, units


def as_table(request):
    """A column for each array, or for each of its columns; and the request that names them."""
    columns = {}

    def named(name, array):
        if not isinstance(array, np.ndarray):
            return array
        own = {name: array} if array.ndim == 1 else {f"{name}{i}": each for i, each in enumerate(array.T)}
        columns.update(own)
        return name if array.ndim == 1 else list(own)

    models = [{role: named(model["name"], each) for role, each in model.items()} for model in request["models"]]
    return columns, {role: named(role, each) for role, each in request.items()} | {"models": models}
