"""How often a cross-validation's 95% intervals hold the truth, for each scheme.

    python -m simulations.validation_coverage [--trials 400] [--only TEXT]

The truth is a model's mean metric, on new rows, over fresh training sets of a fold's size, by scikit-learn. Each cell
has two models. That the interval of their difference misses the true one is a false alarm.
"""

import argparse
import multiprocessing
import re
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special, stats
from sklearn import linear_model, metrics, neighbors, tree
from threadpoolctl import threadpool_limits

from harness.fits import columns, run

MODELS = {
    "logistic": ({"type": "logistic_regression"}, linear_model.LogisticRegression()),
    "3 neighbours": ({"type": "knn", "params": {"n_neighbors": 3}}, neighbors.KNeighborsClassifier(3)),
    "tree": ({"type": "decision_tree"}, tree.DecisionTreeClassifier()),
    "perceptron": ({"type": "perceptron"}, linear_model.Perceptron()),
    "linear": ({"type": "linear_regression"}, linear_model.LinearRegression()),
    "regression tree": ({"type": "decision_tree"}, tree.DecisionTreeRegressor()),
}


def classes(intercept, rng, n, group_size=1):
    """The rows of a group share half of their features' variance, and an offset that no feature shows."""
    groups = np.arange(n) // group_size
    x, offset = rng.normal(size=(n, 3)), 0
    if group_size > 1:
        x, offset = (x + rng.normal(size=(n, 3))[groups]) / np.sqrt(2), rng.normal(size=n)[groups]
    return x, (rng.random(n) < special.expit(intercept + offset + x[:, 0] + 0.5 * x[:, 1])).astype(int)


def values(is_skewed, rng, n, group_size=1):
    x = rng.normal(size=(n, 3))
    return x, x[:, 0] + 0.5 * x[:, 1] + (rng.exponential(size=n) if is_skewed else rng.normal(size=n))


EVEN, UNEVEN, RARE = partial(classes, 0), partial(classes, -2), partial(classes, -3.5)
UNSTABLE, LINES = ("3 neighbours", "tree"), ("linear", "regression tree")


class Cell(NamedTuple):
    draw: object
    rows: int
    models: tuple
    cv: dict
    group_size: int = 1


CELLS = {
    "5 folds, 5% positive": Cell(RARE, 1200, ("logistic", "3 neighbours"), {}),
    "5 folds, even classes": Cell(EVEN, 200, ("logistic", "tree"), {}),
    "5 folds, erratic fits": Cell(EVEN, 1000, ("perceptron", "logistic"), {}),
    "2 folds": Cell(UNEVEN, 400, UNSTABLE, {"folds": 2}),
    "10 folds, 3 repeats": Cell(UNEVEN, 400, UNSTABLE, {"folds": 10, "repeats": 3}),
    "5 folds, groups of 5": Cell(UNEVEN, 600, ("logistic", "3 neighbours"), {}, 5),
    "leave one of 12 groups out": Cell(EVEN, 360, ("logistic", "tree"), {"scheme": "leave_one_group_out"}, 30),
    "leave one out": Cell(EVEN, 60, UNSTABLE, {"scheme": "leave_one_out"}),
    "holdout": Cell(UNEVEN, 600, UNSTABLE, {"scheme": "holdout"}),
    "10 random splits": Cell(UNEVEN, 400, UNSTABLE, {"scheme": "random_splits"}),
    "time series": Cell(UNEVEN, 600, ("logistic", "tree"), {"scheme": "time_series"}),
    "predefined folds": Cell(UNEVEN, 400, ("logistic", "tree"), {"scheme": "predefined", "column": "part"}),
    "5 folds, regression": Cell(partial(values, False), 200, LINES, {}),
    "5 folds, regression, skewed errors": Cell(partial(values, True), 400, LINES, {}),
}


def cross_validated(cell, rng, names):
    more = {"part": np.arange(cell.rows) % 4} if "column" in cell.cv else {}
    groups = {"group": np.arange(cell.rows) // cell.group_size} if cell.group_size > 1 else {}
    table = columns(*cell.draw(rng, cell.rows, cell.group_size), **more, **groups)
    models = [MODELS[name][0] | {"name": name, "scale": "none"} for name in cell.models]
    return run(**table, groups="group" if groups else None, models=models, cv=cell.cv, metrics=names, curves=[])


def scored(peer, x, y):
    if not hasattr(peer, "classes_"):
        predicted = peer.predict(x)
        mse = metrics.mean_squared_error(y, predicted)
        return {"mse": mse, "mae": np.abs(y - predicted).mean(), "r2": 1 - mse / y.var()}
    scores = peer.predict_proba(x)[:, 1] if hasattr(peer, "predict_proba") else peer.decision_function(x)
    found = {"roc_auc": metrics.roc_auc_score(y, scores), "accuracy": np.mean(peer.predict(x) == y)}
    return found | ({"brier": np.mean((scores - y) ** 2)} if hasattr(peer, "predict_proba") else {})


def true_values(cell, rng, sets):
    sizes, found = [fold["n_train"] for fold in cross_validated(cell, rng, None)["models"][0]["folds"]], {}
    for number in range(sets):
        training, new = (
            cell.draw(rng, sizes[number % len(sizes)], cell.group_size),
            cell.draw(rng, 4000, cell.group_size),
        )
        for model in cell.models:
            for name, value in scored(MODELS[model][1].fit(*training), *new).items():
                found.setdefault((model, name), []).append(value)
    return {key: np.mean(each) for key, each in found.items()}


def corrected_t_covers(model, name, truth):
    metric, folds = model["metrics"][name], model["folds"]
    if metric["std"] is None:
        return np.nan
    ratio = sum(fold["n_test"] for fold in folds) / sum(fold["n_train"] for fold in folds)
    half = stats.t.ppf(0.975, metric["n_folds"] - 1) * metric["std"] * np.sqrt(1 / metric["n_folds"] + ratio)
    return abs(metric["value"] - truth) <= half


def simulate(cell, trials, sets=400):
    """For each model and metric the coverage, and that of `corrected_t`; and for each metric the false alarms."""
    rng, covered, by_folds, alarms = np.random.default_rng(cell.rows), {}, {}, {}
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        truth = true_values(cell, rng, sets)
        for _ in range(trials):
            result = cross_validated(cell, rng, list(dict.fromkeys(name for _, name in truth)))
            models = {model["name"]: model for model in result["models"]}
            for (model, name), true in truth.items():
                low, high = models[model]["metrics"][name]["ci"]
                covered.setdefault((model, name), []).append(low <= true <= high)
                by_folds.setdefault((model, name), []).append(corrected_t_covers(models[model], name, true))
            for gap in result["comparisons"]:
                if gap["ci"] and all((model, gap["metric"]) in truth for model in cell.models):
                    true = truth[gap["a"], gap["metric"]] - truth[gap["b"], gap["metric"]]
                    alarms.setdefault(gap["metric"], []).append(not gap["ci"][0] <= true <= gap["ci"][1])
    return [{key: 100 * np.mean(each) for key, each in rates.items()} for rates in (covered, by_folds, alarms)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=400)
    parser.add_argument("--only", default="", help="run the cells whose name matches this pattern")
    arguments, everything = parser.parse_args(), []
    cells = {name: cell for name, cell in CELLS.items() if re.search(arguments.only, name)}
    print("| Scheme | Rows | Models | Coverage: lowest | of | mean | Most false alarms | `corrected_t`: lowest |")
    print("|---" * 8 + "|")
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        results = pool.map(partial(simulate, trials=arguments.trials), cells.values())
        for (name, cell), (covered, by_folds, alarms) in zip(cells.items(), results, strict=True):
            worst, rates = min(covered, key=covered.get), list(covered.values())
            coverage = f"{min(rates):.1f} | `{worst[1]}`, {worst[0]} | {np.mean(rates):.1f}"
            others = f"{max(alarms.values()):.1f} | {min(by_folds.values()):.1f}".removesuffix("nan")
            print(f"| {name} | {cell.rows} | {', '.join(cell.models)} | {coverage} | {others} |", flush=True)
            everything += rates
    print(f"Mean coverage: {np.mean(everything):.1f}")


if __name__ == "__main__":
    main()
