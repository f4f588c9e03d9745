"""How often a gate passes when it should not, and when it should.

    python -m simulations.gate_coverage [--trials 1000] [--only TEXT] [--details]

The truth is each metric on a million rows of the same world. A false pass is one at a bound that the truth just misses.
Power is the share of passes at a bound that the truth clears by five standard deviations of the estimate.
"""

import argparse
import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

from evalserve_service.schemas.errors import InvalidRequest
from evalserve_service.statistics.catalogue import declared
from harness.engine import evaluate
from simulations.gate_worlds import WORLDS

CLEARLY = 5


def judged(world, rng, n):
    """For each metric the estimate, and the end of the interval that decides a pass; both so that higher is better."""
    (table, spec), names = world.draw(rng, n), world.metrics.split()
    gates = [{"metric": name, "at_least": 0.5, **(world.gate or {})} for name in names]
    found = []
    for name, gate in zip(
        names, evaluate(table, spec | {"gates": gates, "metrics": names, "curves": []}).gates, strict=True
    ):
        sign = declared(name)[0].directed(spec.get("better")).sign
        found.append(
            [
                np.nan if gate.value is None else sign * gate.value,
                min(sign * end for end in gate.ci or [-sign * np.inf]),
            ]
        )
    return found


def simulate(name, trials, population=1_000_000):
    """For each metric, the shares of false passes and of true ones. A refusal is no pass."""
    world, rng, samples = WORLDS[name], np.random.default_rng(list(name.encode())), []
    truth = np.array(judged(world, rng, population))[:, 0]
    for _ in range(trials):
        try:
            samples.append(judged(world, rng, world.rows))
        except InvalidRequest:
            samples.append([[np.nan, -np.inf]] * len(truth))
    estimates, ends = np.moveaxis(samples, -1, 0)
    rates = (ends > truth).mean(0), (ends >= truth - CLEARLY * np.nanstd(estimates, 0)).mean(0)
    return dict(zip(world.metrics.split(), zip(*rates, strict=True), strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--only", default="", help="run the worlds whose name matches this pattern")
    parser.add_argument("--details", action="store_true", help="also give each metric's rates")
    arguments = parser.parse_args()
    names = [name for name in WORLDS if re.search(arguments.only, name)]
    print("| World | Rows | Most false passes | of | Power: median | lowest | of |\n" + "|---" * 7 + "|")
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for name, rates in zip(names, pool.map(partial(simulate, trials=arguments.trials), names), strict=True):
            false, power = ({key: 100 * each[side] for key, each in rates.items()} for side in (0, 1))
            worst, weakest = max(false, key=false.get), min(power, key=power.get)
            powers = f"{np.median(list(power.values())):.0f} | {power[weakest]:.0f} | `{weakest}`"
            print(f"| {name} | {WORLDS[name].rows} | {false[worst]:.1f} | `{worst}` | {powers} |", flush=True)
            if arguments.details:
                print("   ", *(f"{key} {false[key]:.1f}/{power[key]:.0f}" for key in rates))


if __name__ == "__main__":
    main()
