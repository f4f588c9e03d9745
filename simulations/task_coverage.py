"""Coverage of the intervals and false alarms of the tests, for the tasks that must be named.

    python -m simulations.task_coverage [TRIALS] [PATTERN]

The truth is the metric on a large sample of the same population. Two equally good models give the true nulls.
"""

import itertools
import re
import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np

from harness import engine
from harness.task_cases import CASES, as_table, request_for

POPULATION = 400_000
KINDS = [*CASES, "pass or fail"]
COPIES = 3


def drawn(kind, n, design, seed):
    """In the grouped design, each unit is drawn anew half of the time, and else repeats the first of its group."""
    request, units = request_for(kind if kind in CASES else "per_row", n, seed)
    rng = np.random.default_rng([seed, 1])
    request |= {"metrics": ["default", "quantile@0.5", "quantile@0.9"]} if kind == "per_row" else {}
    if kind not in CASES:
        request["models"] = [model | {"scores": 1.0 * (model["scores"] > -0.7)} for model in request["models"]]
    columns, named = as_table(request | {"curves": []})
    if design == "weighted":
        return columns | {"w": rng.choice([1.0, 2.0, 6.0], n)[units]}, named | {"weights": "w"}
    if design == "grouped":
        groups = np.arange(n) // COPIES
        sources = np.where(rng.random(n) < 0.5, groups * COPIES, np.arange(n))
        rows = [np.arange(*np.searchsorted(units, [source, source + 1])) for source in sources]
        units = np.repeat(np.arange(n), list(map(len, rows)))
        columns = {
            name: units if name == "queries" else values[np.concatenate(rows)] for name, values in columns.items()
        }
        return columns | {"g": groups[units]}, named | {"groups": "g"}
    return columns, named


def truth_of(kind):
    models = engine.evaluate(*drawn(kind, POPULATION // (2 if kind == "ranking" else 1), "plain", 10**6)).models
    return {name: np.mean([model.metrics[name].value for model in models]) for name in models[0].metrics}


def simulate(truths, trials, cell):
    kind, n, design = cell
    covered, alarms, warned = defaultdict(list), defaultdict(list), 0
    for trial in range(trials):
        columns, request = drawn(kind, n, design, trial)
        result = engine.evaluate(columns, request | {"metrics": list(truths[kind])})
        warned += any(each.code in ("few_events", "heavy_tails") and each.model != "b" for each in result.warnings)
        for name, metric in result.models[0].metrics.items():
            covered[name] += [metric.ci[0] <= truths[kind][name] <= metric.ci[1]] if metric.ci else []
        for pair in result.comparisons:
            alarms[pair.metric] += [] if pair.p_value is None else [pair.p_value < 0.05]
    rates = ({name: 100 * np.mean(each) for name, each in found.items() if each} for found in (covered, alarms))
    return *rates, warned / trials


def main(trials=1000, pattern=""):
    cells = [
        cell
        for cell in itertools.product(KINDS, (150, 600), ("plain", "weighted", "grouped"))
        if re.search(pattern, str(cell))
    ]
    truths = {kind: truth_of(kind) for kind in {cell[0] for cell in cells}}
    print("| Cell | Warned | Coverage: lowest | highest | Most false alarms | Off target |\n|---|---|---|---|---|---|")
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for cell, (coverage, alarms, warned) in zip(
            cells, pool.map(partial(simulate, truths, int(trials)), cells), strict=True
        ):
            off = [f"{name} {rate:.1f}" for name, rate in coverage.items() if not 92 <= rate <= 98]
            off += [f"test of {name} {rate:.1f}" for name, rate in alarms.items() if rate > 7]
            rates = f"{min(coverage.values()):.1f} | {max(coverage.values()):.1f} | {max(alarms.values()):.1f}"
            print(f"| {', '.join(map(str, cell))} | {warned:.0%} | {rates} | {'; '.join(off)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
