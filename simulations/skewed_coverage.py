"""How often 95% intervals miss the truth on data that is not normal, and how often they do so without a warning.

    python -m simulations.skewed_coverage [--trials 1000] [--only TEXT]

The truth is each metric on two million rows of the same world.
"""

import argparse
import multiprocessing
import re
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

from harness.engine import evaluate
from simulations.worlds import WORLDS, request

CAUTIONS = {"few_events", "heavy_tails"}


def evaluated(world, rng, n):
    table, spec = request(world, rng, n)
    return evaluate(table, spec | {"curves": []})


def simulate(name, trials, population=2_000_000):
    """Each metric's coverage and its misses in results with no warning, and the share of results with one."""
    world, rng = WORLDS[name], np.random.default_rng(list(name.encode()))
    truth = evaluated(world, rng, population).models[0].metrics
    covered, silent, warned = defaultdict(list), defaultdict(int), 0
    for _ in range(trials):
        result = evaluated(world, rng, world.rows)
        warned += (is_warned := any(warning.code in CAUTIONS for warning in result.warnings))
        for key, metric in result.models[0].metrics.items():
            if metric.ci and truth[key].value is not None:
                covered[key].append(metric.ci[0] <= truth[key].value <= metric.ci[1])
                silent[key] += not (covered[key][-1] or is_warned)
    return {key: np.mean(each) for key, each in covered.items()}, max(silent.values()) / trials, warned / trials


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--only", default="", help="run the worlds whose name matches this pattern")
    arguments = parser.parse_args()
    names = [name for name in WORLDS if re.search(arguments.only, name)]
    print("| World | Rows | Coverage: lowest | of | median | Warned | Most silent misses |\n" + "|---" * 7 + "|")
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        results = pool.map(partial(simulate, trials=arguments.trials), names)
        for name, (coverage, silent, warned) in zip(names, results, strict=True):
            worst = min(coverage, key=coverage.get)
            rates = f"{100 * np.median(list(coverage.values())):.1f} | {100 * warned:.0f} | {100 * silent:.1f}"
            print(f"| {name} | {WORLDS[name].rows} | {100 * coverage[worst]:.1f} | `{worst}` | {rates} |", flush=True)


if __name__ == "__main__":
    main()
