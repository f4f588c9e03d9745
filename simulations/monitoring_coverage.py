"""How well contrasts between slices, and the changes in a history, hold in simulation.

python -m simulations.monitoring_coverage [--trials 1000]
"""

import argparse
import multiprocessing
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from scipy import signal, special, stats

from evalserve_service.statistics.changes import Scale, Usual
from harness.engine import evaluate

REFERENCE_RUNS, STRETCH, DROP = 20, 30, 4


def _rows(rng, n, share, design, is_regression):
    """The model is equally good in both slices. A group has five rows, in both slices, with a shared difficulty."""
    units = np.arange(n) // (5 if design == "grouped" else 1)
    noise = (rng.normal(size=n)[units] + rng.normal(size=n)) / np.sqrt(2)
    labels = rng.normal(size=n) if is_regression else (rng.random(n) < 0.3)[units]
    output = {"predictions": labels + noise} if is_regression else {"scores": special.expit(1.5 * labels - 1 + noise)}
    extra = {"grouped": {"groups": units}, "weighted": {"weights": rng.choice([1.0, 2, 6], n)}}.get(design, {})
    return {"labels": labels, **output, **extra}, np.where(rng.random(n) < share, "few", "many")


def contrasts(cell, trials):
    """The lowest coverage of a difference and of a ratio, and the most false alarms, over the metrics."""
    is_regression, n, share, design = cell
    names = ("mse", "mae", "r2") if is_regression else ("selection_rate", "recall", "precision", "roc_auc", "brier")
    asked = [{"by": "side", "metric": name, "reference": ["many"]} for name in names]
    rng, found = np.random.default_rng(list(str(cell).encode())), defaultdict(lambda: defaultdict(list))
    for _ in range(trials):
        table, side = _rows(rng, n, share, design, is_regression)
        spec = {role: role for role in table} | {"slices": {"side": "side"}, "contrasts": asked}
        for each in evaluate(table | {"side": side}, spec | {"metrics": names, "curves": []}).models[0].contrasts:
            if each.ci:
                found["difference"][each.metric].append(each.ci[0] <= 0 <= each.ci[1])
                found["no alarm"][each.metric].append(each.p_value >= 0.05)
            if each.ratio_ci:
                found["ratio"][each.metric].append(each.ratio_ci[0] <= 1 <= each.ratio_ci[1])
    lowest = {key: 100 * min(map(np.mean, by_metric.values())) for key, by_metric in found.items()}
    return lowest["difference"], lowest["ratio"], 100 - lowest["no alarm"]


def _accuracies(rng, true_values, rows):
    values = rng.binomial(rows, true_values.clip(0, 1)) / rows
    return values, np.sqrt(values * (1 - values) / rows)


def _normal(rng, size):
    return rng.normal(size=size)


def _following(correlation, rng, size):
    """Each day keeps this share of the day before."""
    noise = rng.normal(size=size) * np.sqrt(1 - correlation**2)
    return signal.lfilter([1], [1, -correlation], noise, zi=[correlation * rng.normal()])[0]


# A steady accuracy, the days' standard deviation around it, their shape, and each day's rows.
DAYS = {
    "days alike, 1,000 rows": (0.85, 0, _normal, lambda rng, size: np.full(size, 1000)),
    "days differ as much as sampling": (0.85, 0.011, _normal, lambda rng, size: np.full(size, 1000)),
    "days differ five times as much": (0.85, 0.018, _normal, lambda rng, size: np.full(size, 10_000)),
    "500 to 5,000 rows a day": (0.85, 0.015, _normal, lambda rng, size: rng.integers(500, 5000, size)),
    "accuracy 0.98, 500 rows": (0.98, 0.003, _normal, lambda rng, size: np.full(size, 500)),
    **{
        f"days correlated at {each}": (0.85, 0.018, partial(_following, each), lambda rng, size: np.full(size, 10_000))
        for each in (0.7, 0.9)
    },
    "Student's t days, 8 degrees": (
        0.85,
        0.018,
        lambda rng, size: stats.t.rvs(8, size=size, random_state=rng) * np.sqrt(6 / 8),
        lambda rng, size: np.full(size, 10_000),
    ),
}


def changes(name, trials):
    """The share of steady stretches with a `worse`, and of drops that get one within three runs."""
    level, between, shape, sizes = DAYS[name]
    rng, scale, alarms, found = np.random.default_rng(list(name.encode())), Scale((0, 1)), 0, 0

    def points(means):
        values, errors = _accuracies(rng, means, sizes(rng, len(means)))
        return [scale.point(value, error, (value - 0.01, 1)) for value, error in zip(values, errors, strict=True)]

    def is_worse(usual, runs):
        return any(usual.shift(runs[: day + 1]) < 0 for day in range(len(runs)))

    spread = _accuracies(rng, level + between * shape(rng, 100_000), sizes(rng, 100_000))[0].std()
    for _ in range(trials):
        reference, later = np.split(level + between * shape(rng, REFERENCE_RUNS + STRETCH), [REFERENCE_RUNS])
        usual = Usual.of(points(reference))
        alarms += is_worse(usual, points(later))
        found += is_worse(usual, points(later[:3] - DROP * spread))
    return 100 * alarms / trials, 100 * found / trials


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    trials = parser.parse_args().trials
    cells = [
        (is_regression, n, share, design)
        for is_regression in (False, True)
        for n, share in ((600, 0.5), (2000, 0.1))
        for design in ("plain", "weighted", "grouped")
    ]
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        print("| Task | Rows | In the slice | Design | Difference | Ratio | Most false alarms |\n" + "|---" * 7 + "|")
        for cell, rates in zip(cells, pool.map(partial(contrasts, trials=trials), cells), strict=True):
            about = f"{'regression' if cell[0] else 'binary'} | {cell[1]} | {cell[2]:.0%} | {cell[3]}"
            print(f"| {about} |", " | ".join(f"{rate:.1f}" for rate in rates), "|", flush=True)
        print("\n| Days | Steady, but called worse | Drop found |\n|---|---|---|")
        for name, (alarms, found) in zip(DAYS, pool.map(partial(changes, trials=5 * trials), DAYS), strict=True):
            print(f"| {name} | {alarms:.1f} | {found:.1f} |", flush=True)


if __name__ == "__main__":
    main()
