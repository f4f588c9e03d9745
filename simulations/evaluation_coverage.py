"""Coverage of every interval and false alarms of every test, by simulation against a known truth.

    python -m simulations.evaluation_coverage [--trials 1000] [--only TEXT] [--details]

The truth is the metric on two million rows of the same population. Two equally good models give the true nulls.
"""

import argparse
import itertools
import re
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np
from scipy import special

from evalserve_service.evidence.evidence import Inference
from evalserve_service.evidence.rows import RowEvidence
from evalserve_service.evidence.selection import select
from evalserve_service.evidence.warnings import has_few_events
from evalserve_service.schemas.options import EvaluationOptions
from evalserve_service.schemas.questions import OperatingRule
from evalserve_service.statistics.rows import Options, Output, Truth
from evalserve_service.tasks.catalogue import TASKS
from harness.oracles import every_metric

POPULATION = 2_000_000
RESAMPLES = 500
GROUP_SIZE = 4
SHARES = {"binary": [0.5, 0.5], "binary 5%": [0.95, 0.05], "multiclass": [0.45, 0.3, 0.25], "regression": []}
POINTS = [
    ("recall", OperatingRule(rule="specificity_at_least", value=0.9)),
    ("recall", OperatingRule(rule="precision_at_least", value=0.85)),
    ("balanced_accuracy", OperatingRule(rule="youden")),
    ("f1", OperatingRule(rule="best_f1")),
]
OF_A_CLASS = ("precision", "recall", "f1", "roc_auc", "average_precision")
PREVALENCE = 0.1
MOVED_BY_PREVALENCE = ("precision", "npv", "f1", "mcc", "average_precision", "brier")


class Cell(NamedTuple):
    task: str
    rows: int
    design: str
    resamples: int = 0

    def __str__(self):
        return f"{self.task}, {self.rows} rows, {self.design}{', bootstrap' * bool(self.resamples)}"


def draw(task, n, design, rng):
    """Rows of a group share their class and half of the variance of their noise; weights vary sixfold."""
    size = GROUP_SIZE if design == "grouped" else 1
    units = np.arange(n) // size
    weights = rng.choice([1.0, 2.0, 6.0], n) if design == "weighted" else None
    shares, groups = np.array(SHARES[task]), units if size > 1 else None

    def noise(columns):
        return (rng.normal(size=(n // size, columns))[units] + rng.normal(size=(n, columns))) / np.sqrt(2)

    k = len(shares)
    common = noise(k or 1)
    noises = [0.8 * common + 0.6 * noise(k or 1) for _ in "ab"]
    if not k:
        actual = 20 + 2 * noise(1)[:, 0]
        return Truth(actual, 0, weights, groups), [Output(predictions=actual + e[:, 0]) for e in noises]
    labels = rng.choice(k, n // size, p=shares)[units]
    signal = 1.1
    posteriors = [special.softmax(signal * (signal * np.eye(k)[labels] + e) + np.log(shares), axis=1) for e in noises]
    outputs = [
        Output(p[:, 1].copy(), "probability", None, shares[1]) if k == 2 else Output(p, "probability")
        for p in posteriors
    ]
    return Truth(labels, k, weights, groups), outputs


def evidence(population, truth, outputs, resamples=0, seed=0):
    task = TASKS[population.split()[0]]
    names = [name.replace("@3", "@2") for name in every_metric(task.name)]  # of three classes, the top three hold all
    options = EvaluationOptions(bootstrap=resamples, seed=seed, max_fpr=0.2, metrics=["default", *names])
    selection, how = select(task, options, outputs[0].score_type), Options(options.max_fpr, keep_order=True)
    return [RowEvidence(task.predictions(truth, output, how), selection, Inference(options)) for output in outputs]


def estimates(found, with_rule):
    """Each metric's value and interval."""
    metrics = found.metrics()
    if found.selection.task.has_threshold and found.predictions.fewest_units:
        for name, rule in POINTS if with_rule else ():
            if cut := found.cut(rule):
                metrics[f"{name} at {rule.rule}"] = cut.metric(name)
        closed_form = Inference(found.inference.options.model_copy(update={"bootstrap": 0}))
        shifted = RowEvidence(found.predictions, found.selection, closed_form).at_prevalence(PREVALENCE)
        metrics |= {f"{name} at prevalence": shifted.metric(name) for name in MOVED_BY_PREVALENCE}
    for smallest in [found.against_rest(2)] if found.selection.of_a_class else ():
        metrics |= {f"{name} of a class": smallest.metric(name) for name in OF_A_CLASS}
    return metrics


def true_values(task):
    found, _ = evidence(task, *draw(task, POPULATION, "plain", np.random.default_rng(1)))
    return {key: metric.value for key, metric in estimates(found, with_rule=True).items()}


def simulate(cell, truths, trials):
    covered, alarms, warned = defaultdict(list), defaultdict(list), 0
    for trial in range(trials):
        rng = np.random.default_rng([trial, *str(cell).encode()])
        found, other = evidence(cell.task, *draw(cell.task, cell.rows, cell.design, rng), cell.resamples, trial)
        warned += has_few_events(found.predictions)
        for name, metric in estimates(found, with_rule=bool(cell.resamples)).items():
            if metric.ci:
                covered[name].append(metric.ci[0] <= truths[name] <= metric.ci[1])
        for name in set(found.selection.metrics) - {"prevalence"}:
            gap = found.minus(other, name)
            if gap.p_value is not None:
                alarms[name].append(gap.p_value < 0.05)
            if gap.ci:
                covered[f"difference in {name}"].append(gap.ci[0] <= 0 <= gap.ci[1])
        if bins := found.curves().calibration:
            # The scores are calibrated, so a bin's true share of positives is its mean score.
            covered["calibration bin"] += [
                a <= p <= b for a, p, b in zip(bins.lower, bins.predicted, bins.upper, strict=True)
            ]
    return _rates(covered), _rates(alarms), warned / trials


def _rates(outcomes):
    return {name: 100 * np.mean(each) for name, each in outcomes.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--only", default="", help="run the cells whose name matches this pattern")
    parser.add_argument("--details", action="store_true", help="list each rate that is off target")
    arguments = parser.parse_args()
    sizes = [(100, 0), (400, 0), (400, RESAMPLES), (4000, 0)]
    grid = itertools.product(SHARES, sizes, ["plain", "weighted", "grouped"])
    cells = [Cell(task, rows, design, resamples) for task, (rows, resamples), design in grid]
    cells = [cell for cell in cells if re.search(arguments.only, str(cell))]
    truths = {task: true_values(task) for task in {cell.task for cell in cells}}
    print(
        "| Cell | `few_events` | Coverage: lowest | median | highest | Most false alarms |\n|---|---|---|---|---|---|"
    )
    with ProcessPoolExecutor() as pool:
        results = pool.map(simulate, cells, [truths[cell.task] for cell in cells], [arguments.trials] * len(cells))
        for cell, (coverage, alarms, warned) in zip(cells, results, strict=True):
            low, median, high = np.quantile(list(coverage.values()), [0, 0.5, 1])
            most = max(alarms.values())
            print(f"| {cell} | {warned:.0%} | {low:.1f} | {median:.1f} | {high:.1f} | {most:.1f} |", flush=True)
            if arguments.details:
                off = [f"{name} {rate:.1f}" for name, rate in coverage.items() if not 92 <= rate <= 98]
                print(
                    "   ", *off, *(f"test of {name} {rate:.1f}" for name, rate in alarms.items() if rate > 7), sep="; "
                )


if __name__ == "__main__":
    main()
