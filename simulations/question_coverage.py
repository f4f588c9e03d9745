"""Whether rows needed, weak slices, cheap labels and drift keep their promises.

python -m simulations.question_coverage [--trials 400] [--only NAME]
"""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import polars as pl
from scipy import stats
from scipy.special import expit

import evalserve

MANY = 400_000


def run(columns, **request):
    return evalserve.evaluate(data=pl.DataFrame(columns, nan_to_null=True), curves=[], **request)


def people(rng, n):
    return {
        "age": rng.integers(18, 80, n),
        "region": rng.choice(list("abcde"), n),
        "income": rng.lognormal(10, 1, n).round(),
        "app": rng.choice(["web", "phone"], n),
    }


def patients(rng, n):
    site = np.arange(n) // 5
    risk = rng.normal(-1, 1.3, n) + rng.normal(0, 0.8, site.max() + 1)[site]
    new, old = (expit(risk + rng.normal(0, noise, n)) for noise in (0.5, 0.9))
    truth = {"y": rng.random(n) < expit(risk), "size": risk + rng.normal(0, 1, n), "guess": risk}
    return truth | {"new": new, "old": old, "site": site, "w": rng.choice([1.0, 2, 6], n), **people(rng, n)}


_ONE, _TWO = {"labels": "y", "scores": "new", "threshold": 0.5}, {"labels": "y", "models": {"new": "new", "old": "old"}}
# The request, the gate, and how far its bound lies from the estimate.
GATES = {
    "accuracy": (_ONE, {"metric": "accuracy"}, -0.025),
    "AUC, which fails": (_ONE, {"metric": "roc_auc"}, 0.03),
    "recall, weighted": (_ONE | {"weights": "w"}, {"metric": "recall"}, -0.05),
    "Brier score, grouped": (_ONE | {"groups": "site"}, {"metric": "brier"}, -0.012),
    "difference in AUC": (_TWO, {"metric": "roc_auc", "versus": "old"}, -0.02),
    "a slice": (
        _ONE | {"slices": {"app": "app"}},
        {"metric": "accuracy", "slice": {"by": "app", "value": "web"}},
        -0.04,
    ),
    "a contrast": (
        _ONE | {"slices": {"app": "app"}},
        {"metric": "accuracy", "slice": {"by": "app", "value": "web"}, "contrast": "difference"},
        -0.05,
    ),
    "mean squared error": ({"labels": "size", "predictions": "guess"}, {"metric": "mse"}, 0.1),
}


def rows_needed(name, trials):
    """The median rows needed by pilots of 400 rows, and the share of samples of that size that are decided."""
    (request, gate, distance), rng = GATES[name], np.random.default_rng(0)

    def judged(columns, bound):
        return run(columns, **request, metrics=[gate["metric"]], gates=[gate | {"at_least": bound}]).result["gates"][0]

    pilots = [patients(rng, 400) for _ in range(15)]
    needed = int(
        np.median([judged(each, judged(each, 0)["value"] + distance)["rows_needed"] or 400 for each in pilots])
    )
    bound = judged(patients(rng, MANY), 0)["value"] + distance
    return needed, 100 * np.mean(
        [judged(patients(rng, needed), bound)["verdict"] != "inconclusive" for _ in range(trials)]
    )


def _graded(rng, planted):
    columns = people(rng, 10_000)
    is_weak = planted & (columns["region"] == "c") & (columns["age"] >= 65)
    return columns | {"right": rng.random(10_000) > np.where(is_weak, 0.3, 0.1)}, {"task": "per_row", "scores": "right"}


def _by_site(rng):
    """Each site has its own errors and its own age, but age has no bearing on the errors."""
    site = np.arange(2000) // 20
    columns = people(rng, 2000) | {"age": rng.integers(18, 80, 100)[site], "site": site}
    columns["grade"] = rng.normal(0, 1, 100)[site] + rng.normal(size=2000)
    return columns, {"task": "per_row", "scores": "grade", "groups": "site"}


SEARCHES = {
    "noise: pass or fail": partial(_graded, planted=False),
    "noise: two models, weighted": lambda rng: (patients(rng, 2000), _TWO | {"weights": "w"}),
    "noise: AUC": lambda rng: (patients(rng, 2000), _ONE | {"find_slices": {"metric": "roc_auc"}}),
    "noise: long tails": lambda rng: (
        people(rng, 2000) | {"y": rng.lognormal(0, 1.5, 2000), "p": np.ones(2000)},
        {"labels": "y", "predictions": "p"},
    ),
    "noise: 100 sites": _by_site,
    "planted: 5% of 10,000 rows, three times the errors": partial(_graded, planted=True),
}


def weak_slices(name, trials):
    """The share of samples in which a slice is listed. A planted one counts if it is the first, by both conditions."""
    rng, found = np.random.default_rng(0), []
    for _ in range(trials):
        columns, request = SEARCHES[name](rng)
        request = request | {"find_slices": {"columns": list(people(rng, 1)), **request.get("find_slices", {})}}
        listed = [each["where"] for model in run(columns, **request).result["models"] for each in model["weak_slices"]]
        is_right = listed and listed[0].get("region") == ["c"] and 58 <= listed[0].get("age", {}).get("from", 0) <= 70
        found.append(bool(is_right if name.startswith("planted") else listed))
    return (100 * np.mean(found),)


def _grades(rate, agreement, rng, n):
    true = rng.random(n) < rate
    cheap = np.where(rng.random(n) < abs(agreement), true == (agreement > 0), rng.random(n) < 0.6)
    return {"true": true * 1.0, "cheap": cheap * 1.0}, {"task": "per_row", "scores": "true"}, "mean"


def _classes(metric, rng, n, **more):
    columns = patients(rng, n)
    cheap = np.where(rng.random(n) < 0.9, columns["y"], rng.random(n) < 0.4)
    request = (_TWO if "versus" in more else _ONE) | {key: more[key] for key in more.keys() & {"weights", "groups"}}
    return columns | {"true": columns["y"] * 1.0, "cheap": cheap * 1.0}, request | {"labels": "true"}, metric


def _values(rng, n):
    true = rng.lognormal(0, 0.6, n)
    columns = {"true": true, "cheap": 0.8 * true + rng.normal(0.5, 0.2, n), "p": np.ones(n)}
    return columns, {"labels": "true", "predictions": "p"}, "mae"


PROXIES = {
    "70% pass, a good proxy": partial(_grades, 0.7, 0.9),
    "70% pass, a useless proxy": partial(_grades, 0.7, 0),
    "70% pass, a reversed proxy": partial(_grades, 0.7, -0.9),
    "95% pass, a good proxy": partial(_grades, 0.95, 0.9),
    "95% pass, a nearly perfect proxy": partial(_grades, 0.95, 0.99),
    "precision": partial(_classes, "precision"),
    "F1, weighted": partial(_classes, "f1", weights="w"),
    "accuracy, grouped": partial(_classes, "accuracy", groups="site"),
    "difference in accuracy": partial(_classes, "accuracy", versus=True),
    "skewed absolute errors": _values,
}


def cheap_labels(name, trials):
    """200 of 3,000 rows are labelled. Coverage, and the width as a share of that from the labelled rows alone."""
    rng = np.random.default_rng(0)

    def estimate(columns, request, metric, **more):
        result = run(columns, **request, **more, metrics=[metric]).result
        pair = result["comparisons"] and result["comparisons"][0]
        found = pair | {"value": pair["difference"]} if pair else result["models"][0]["metrics"][metric]
        return found["value"], *found["ci"]

    truth, found = estimate(*PROXIES[name](rng, MANY))[0], []
    for _ in range(trials):
        columns, request, metric = PROXIES[name](rng, 3000)
        columns["true"][200:] = np.nan
        proxy = {"proxy_labels" if "labels" in request else "proxy_scores": "cheap"}
        found.append([estimate(columns, request, metric, **more) for more in (proxy, {"on_missing": "drop"})])
    _, low, high = np.moveaxis(found, -1, 0)
    widths = (high - low).mean(0)
    return 100 * np.mean((low[:, 0] <= truth) & (truth <= high[:, 0])), 100 * widths[0] / widths[1]


_SHIFT = 2 * stats.norm.ppf(0.55)  # a distance of 0.1


def _words(count, rng, n, moved):
    shares = np.where(np.arange(count) < count / 2, 1 + 0.2 * moved, 1 - 0.2 * moved) / count
    return {"x": np.char.add("v", rng.choice(count, n, p=shares).astype(str))}


def _visits(rng, n, moved):
    person = np.arange(n) // 10
    shared = rng.normal(0, 0.8, n // 10)[person]
    return {"x": shared + rng.normal(_SHIFT * moved, 0.6, n), "person": person + n * moved}


DRIFTS = {
    "numbers": lambda rng, n, moved: {"x": rng.normal(_SHIFT * moved, 1, n)},
    "numbers with new gaps": lambda rng, n, moved: {
        "x": np.where(rng.random(n) < 0.1 * moved, np.nan, rng.normal(size=n))
    },
    "numbers in groups of 10": _visits,
    "4 values of text": partial(_words, 4),
    "200 values of text": partial(_words, 200),
}


def drift(name, trials):
    """The true distance equals the tolerance. Coverage, passes and failures; and passes of a column that is unmoved."""
    rng = np.random.default_rng(0)

    def column(moved):
        ours, theirs = (
            pl.DataFrame(DRIFTS[name](rng, n, each), nan_to_null=True) for n, each in ((2000, moved), (5000, 0))
        )
        return evalserve.drift(ours, theirs, groups="person" if "person" in ours else None).result["columns"][0]

    found = [column(1) for _ in range(trials)]
    rates = [
        [each["ci"][0] <= 0.1 <= each["ci"][1], each["verdict"] == "pass", each["verdict"] == "fail"] for each in found
    ]
    return *(100 * np.mean(rates, 0)), 100 * np.mean([column(0)["verdict"] == "pass" for _ in range(trials)])


PARTS = {
    rows_needed: (GATES, "Gate | Rows needed | Decided"),
    weak_slices: (SEARCHES, "Data | Listed"),
    cheap_labels: (PROXIES, "Case | Coverage | Width"),
    drift: (DRIFTS, "Column | Coverage | Passes | Failures | Passes if unmoved"),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=400)
    parser.add_argument("--only", default="", help="run the parts whose name holds this text")
    arguments = parser.parse_args()
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for part, (cases, heading) in PARTS.items():
            if arguments.only in part.__name__:
                print(f"| {heading} |\n" + "|---" * (heading.count("|") + 1) + "|")
                for name, found in zip(cases, pool.map(partial(part, trials=arguments.trials), cases), strict=True):
                    cells = (f"{each:,}" if isinstance(each, int) else f"{each:.1f}" for each in found)
                    print(f"| {name} | {' | '.join(cells)} |", flush=True)
                print()


if __name__ == "__main__":
    main()
