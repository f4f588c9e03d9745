"""How well the intervals, paired tests and gates of the survival task hold, and its speed beside R.

    python -m simulations.survival_coverage [--trials 1000] [--rscript PATH]

The truth is each metric on a million rows of the same world. With the path of an Rscript that has `survival`, it also
times the concordance of a million rows.
"""

import argparse
import multiprocessing
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import polars as pl

import evalserve

# The rows, and the rates of censoring and of a competing event; then the request's further fields.
WORLDS = {
    "light censoring": (300, 0.15, 0, {}),
    "heavy censoring": (500, 1.6, 0, {}),
    "a competing event": (400, 0.5, 0.5, {}),
    "a rare event": (2000, 0.5, 0, {"horizon": 0.02}),
    "weights": (500, 0.5, 0, {"weights": "w"}),
    "groups of 5": (600, 0.5, 0, {"groups": "site"}),
}
REQUEST = {"task": "survival", "labels": "y", "times": "t", "horizon": 1, "positive_label": 1, "curves": []}


def cohort(rng, n, censoring, competing, horizon=1, groups=None, **_):
    site = np.arange(n) // 5
    risk = rng.normal(-0.6, 0.8, n)
    hidden = rng.normal(0, 0.7, site.max() + 1)[site] if groups else 0
    ends = rng.exponential(size=(3, n)) / np.array(
        [np.full(n, censoring), np.exp(risk + hidden), np.full(n, competing + 1e-9)]
    )
    a, b = (1 - np.exp(-horizon * np.exp(risk + rng.normal(0, 0.4, n))) for _ in "ab")
    return pl.DataFrame(
        {"t": ends.min(0), "y": ends.argmin(0), "a": a, "b": b, "w": rng.choice([1.0, 2, 6], n), "site": site}
    )


def simulate(name, trials):
    """For each metric: its coverage, its paired test's false alarms, and the false passes of a gate at the truth."""
    (n, *rates, fields), rng = WORLDS[name], np.random.default_rng(0)
    whole = evalserve.evaluate(data=cohort(rng, 10**6, *rates, **fields), scores="a", **REQUEST | fields)
    truth = {key: metric["value"] for key, metric in whole.model()["metrics"].items()}
    gates = [
        {"metric": key, "model": "a", "at_most" if key == "brier" else "at_least": at} for key, at in truth.items()
    ]
    found = []
    for _ in range(trials):
        data, models = cohort(rng, n, *rates, **fields), {"a": "a", "b": "b"}
        result = evalserve.evaluate(
            data=data, models=models, metrics=list(truth), gates=gates, **REQUEST | fields
        ).result
        ends = (metric["ci"] for metric in result["models"][0]["metrics"].values())
        covered = [low <= at <= high for (low, high), at in zip(ends, truth.values(), strict=True)]
        alarms = [pair["p_value"] < 0.05 for pair in result["comparisons"]]
        found.append([covered, alarms, [gate["verdict"] == "pass" for gate in result["gates"]]])
    return 100 * np.mean(found, 0)


def speed(rscript):
    data = cohort(np.random.default_rng(0), 10**6, 0.5, 0)
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        data.write_csv(file.name)
        code = (
            "d <- read.csv(commandArgs(TRUE)); library(survival); cat(system.time(concordance(Surv(t, y) ~ a, d))[3])"
        )
        peer = float(subprocess.check_output([rscript, "-e", code, file.name]))
    for what, fields in {
        "the concordance": {"horizon": None},
        "all five metrics and the curves": {"curves": None},
    }.items():
        for _ in range(2):
            start = time.perf_counter()
            evalserve.evaluate(data=data, scores="a", **REQUEST | fields)
        print(f"{what}: {(time.perf_counter() - start) / peer:.2f} of the {peer:.1f} s that R's concordance takes")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--rscript")
    arguments = parser.parse_args()
    print("| World | Rows | Coverage: lowest | highest | Most false alarms | Most false passes |\n" + "|---" * 6 + "|")
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for name, (covered, alarms, passes) in zip(
            WORLDS, pool.map(partial(simulate, trials=arguments.trials), WORLDS), strict=True
        ):
            rates = (f"{each:.1f}" for each in (covered.min(), covered.max(), alarms.max(), passes.max()))
            print(f"| {name} | {WORLDS[name][0]:,} | {' | '.join(rates)} |", flush=True)
    if arguments.rscript:
        speed(arguments.rscript)


if __name__ == "__main__":
    main()
