"""How often a cross-validation's gate passes when it should not, and when it should.

    python -m simulations.fold_gate_coverage [--trials 600] [--only TEXT]

The models are columns, so the truth is the metric on a million rows. The gate is the best model's, at a bound that the
truth just misses, and at one that it clears by five standard deviations of the estimate.
"""

import argparse
import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import signal

from harness.engine import evaluate
from harness.fits import run
from simulations.gate_coverage import CLEARLY


def scores(share, count, rng, n):
    labels = rng.random(n) < share
    return {"y": labels * 1, "site": np.arange(n) // 200} | {f"m{i}": rng.normal(1.5 * labels) for i in range(count)}


def uneven_sites(rng, n):
    labels, site = rng.random(n) < 0.4, np.arange(n) // 60
    return {"y": labels * 1, "site": site, "m0": rng.normal(labels * rng.gamma(6, 0.3, n)[site])}


def drifting(rng, n):
    errors = signal.lfilter([np.sqrt(1 - 0.98**2)], [1, -0.98], rng.normal(size=n), zi=[0.98 * rng.normal()])[0]
    return {"y": (actual := rng.normal(size=n)), "m0": actual + errors}


class Cell(NamedTuple):
    draw: object
    rows: int
    metric: str
    fields: dict


RARE, IN_TIME = partial(scores, 0.025, 1), {"cv": {"scheme": "time_series"}}
CELLS = {
    "the best of ten equal models": Cell(partial(scores, 0.3, 10), 400, "roc_auc", {}),
    "a holdout of 5 among 20 sites": Cell(
        uneven_sites, 1200, "roc_auc", {"groups": "site", "cv": {"scheme": "holdout"}}
    ),
    "a fold for each of 10 sites": Cell(uneven_sites, 600, "roc_auc", {"cv": {"column": "site"}}),
    "2.5% positive, over 15 sites": Cell(RARE, 3000, "average_precision", {"cv": {"column": "site"}}),
    "2.5% positive, over time": Cell(RARE, 2400, "average_precision", IN_TIME),
    "2.5% positive, `corrected_t`": Cell(RARE, 1000, "average_precision", {"interval": "corrected_t"}),
    "errors correlated at 0.98": Cell(drifting, 600, "mse", IN_TIME),
}


def simulate(name, trials):
    cell, rng = CELLS[name], np.random.default_rng(list(name.encode()))
    sign, role = (-1, "predictions") if cell.metric == "mse" else (1, "scores")
    spec = {"labels": "y", role: "m0", "metrics": [cell.metric], "curves": []}
    truth = evaluate(cell.draw(rng, 1_000_000), spec).models[0].metrics[cell.metric].value

    def judged(bounds):
        table = {column: values.tolist() for column, values in cell.draw(rng, cell.rows).items()}
        models = [{"type": "column", "name": each, "params": {"column": each}} for each in table if each[0] == "m"]
        gates = [{"metric": cell.metric, "at_least" if sign > 0 else "at_most": each} for each in bounds]
        asked = {"metric": cell.metric, "metrics": [cell.metric], "curves": [], "gates": gates}
        result = run(data=table, target="y", models=models, **asked, **cell.fields)
        return [gate for gate in result["gates"] if gate["model"] == result["best_model"]], result["gates"][0]["value"]

    spread = np.std([judged([truth])[1] for _ in range(60)])
    gates = (judged([truth, max(truth - sign * CLEARLY * spread, 0.001)])[0] for _ in range(trials))
    return 100 * np.mean([[gate["verdict"] == "pass" for gate in each] for each in gates], 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=600)
    parser.add_argument("--only", default="", help="run the cells whose name matches this pattern")
    arguments = parser.parse_args()
    names = [name for name in CELLS if re.search(arguments.only, name)]
    print("| World | Rows | Metric | False passes | Power |\n" + "|---" * 5 + "|")
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for name, (false, power) in zip(
            names, pool.map(partial(simulate, trials=arguments.trials), names), strict=True
        ):
            print(f"| {name} | {CELLS[name].rows} | `{CELLS[name].metric}` | {false:.1f} | {power:.0f} |", flush=True)


if __name__ == "__main__":
    main()
