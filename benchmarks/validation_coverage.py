"""How often `corrected_t` covers the truth, and how often its paired test rejects a true null.

Two normal classes differ equally in each of six features. One model sees the first three and the other the last
three, so by symmetry they are equally good. The truth is a model's mean metric, on new rows, over fresh training
sets of a fold's size. `python -m benchmarks.validation_coverage [TRIALS]`
"""

import sys

import numpy as np
from scipy import stats
from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedShuffleSplit

from evalserve_service.metrics.classes import BinaryPredictions
from evalserve_service.metrics.estimates import values_of
from evalserve_service.metrics.inputs import Output, Truth
from evalserve_service.validation.corrected import fold_mean, paired_difference

METRICS = ("roc_auc", "accuracy")
SHIFT = 0.7
SCHEMES = {
    "5 folds": (lambda seed: RepeatedStratifiedKFold(n_splits=5, n_repeats=1, random_state=seed), 0.2),
    "10 folds, 3 repeats": (lambda seed: RepeatedStratifiedKFold(n_splits=10, n_repeats=3, random_state=seed), 0.1),
    "10 random splits": (lambda seed: StratifiedShuffleSplit(10, test_size=0.25, random_state=seed), 0.25),
}


def draw(random, n):
    y = np.arange(n) % 2
    return random.normal(size=(n, 6)) + SHIFT * y[:, None], y


def least_squares(x, y):
    """A stable learner."""
    weights = np.linalg.lstsq(np.column_stack([np.ones(len(x)), x]), y - 0.5)[0]
    return lambda rows: rows @ weights[1:] + weights[0]


def three_neighbours(x, y):
    """An unstable one."""
    norms = np.square(x).sum(1)
    return lambda rows: y[np.argpartition(norms - 2 * rows @ x.T, 3, axis=1)[:, :3]].mean(1) - 0.5


def scored(scores, y):
    return list(values_of(BinaryPredictions(Truth(y, 2), Output(scores, "score")), METRICS).values())


def true_values(learner, n_train, random):
    values = []
    for _ in range(1500):
        (x, y), (new_x, new_y) = draw(random, n_train), draw(random, 300)
        values.append(scored(learner(x[:, :3], y)(new_x[:, :3]), new_y))
    return np.mean(values, axis=0)


def trial(learner, n, splitter, share, truth, random):
    """For each metric: whether the interval covers, the test rejects, and an uncorrected t interval covers."""
    x, y = draw(random, n)
    folds = np.array(
        [
            [scored(learner(half[train], y[train])(half[test]), y[test]) for half in np.hsplit(x, 2)]
            for train, test in splitter.split(x, y)
        ]
    )
    found = []
    for (first, second), true in zip(folds.transpose(2, 1, 0), truth, strict=True):
        low, high = fold_mean(first, share / (1 - share)).interval(0.95)
        p_value = paired_difference(first, second, share / (1 - share), 0.95).p_value
        naive = abs(first.mean() - true) <= stats.t.ppf(0.975, len(first) - 1) * stats.sem(first)
        found.append((low <= true <= high, p_value < 0.05, naive))
    return found


def main(trials):
    print("| Learner | Rows | Scheme | Covers AUC | Covers accuracy | False alarms, AUC | False alarms, accuracy "
          "| Plain t covers AUC |\n" + "|---" * 8 + "|")  # fmt: skip
    random = np.random.default_rng(0)
    for learner in (least_squares, three_neighbours):
        for n in (100, 400):
            for scheme, (splitter, share) in SCHEMES.items():
                truth = true_values(learner, round(n * (1 - share)), random)
                rates = np.mean([trial(learner, n, splitter(seed), share, truth, random) for seed in range(trials)], 0)
                cells = " | ".join(f"{rate:.1%}" for rate in (*rates[:, 0], *rates[:, 1], rates[0, 2]))
                print(f"| {learner.__name__.replace('_', ' ')} | {n} | {scheme} | {cells} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 500)
