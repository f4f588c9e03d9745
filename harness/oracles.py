"""Every metric by scikit-learn, SciPy or a slow and plain loop, and seeded cases to compare them on."""

import itertools
import warnings

import numpy as np
from scipy import optimize, special, stats
from sklearn import metrics as sk

from evalserve_service.statistics.catalogue import METRICS
from evalserve_service.statistics.rows import Options, Output, Truth
from evalserve_service.tasks.catalogue import TASKS

MAX_FPR = 0.3
# Those with one outcome for each row. The others are in tests/tasks.
PLAIN_TASKS = [name for name, task in TASKS.items() if task.is_guessed]


def every_metric(task):
    """Each declared metric of the task, with the example of its parameter."""
    own = [metric for metric in METRICS if issubclass(TASKS[task].predictions, metric.predictions)]
    return [f"{metric.name}@{metric.parameter.example}" if metric.parameter else metric.name for metric in own]


def predictions_of(task, truth, output, keep_order=False):
    return TASKS[task].predictions(truth, output, Options(MAX_FPR, keep_order=keep_order))


def make_case(task, seed, weighted=False):
    """Odd seeds round the scores, so that ties abound."""
    rng = np.random.default_rng(seed)
    n = int(rng.integers(120, 400))
    weights = rng.integers(1, 5, n).astype(float) if weighted else None
    if task == "regression":
        actual = rng.gamma(3, 2, n) + 1
        predicted = np.abs(actual + rng.standard_t(5, n)) + 0.7
        digits = 0 if seed % 2 else 12
        return Truth(actual.round(digits), 0, weights), Output(predictions=predicted.round(digits))
    k = 2 if task == "binary" else int(rng.integers(3, 6))
    probabilities = special.softmax(rng.normal(size=(n, k)), axis=1)
    if seed % 2:
        probabilities = np.array([rng.multinomial(16 - k, row) + 1 for row in probabilities]) / 16
    labels = np.array([rng.choice(k, p=row) for row in probabilities])
    scores = probabilities[:, 1].copy() if k == 2 else probabilities
    return Truth(labels, k, weights), Output(scores, "probability")


def logistic(labels, logits, weights, fit_slope):
    def loss(beta):
        eta = beta[0] + (beta[1] if fit_slope else 1) * logits
        residuals = weights * (special.expit(eta) - labels)
        gradient = [residuals.sum(), residuals @ logits if fit_slope else 0]
        return weights @ (np.logaddexp(0, eta) - labels * eta), np.array(gradient)

    return optimize.minimize(loss, [0, 1], jac=True, method="BFGS", options={"gtol": 1e-11}).x[int(fit_slope)]


def _quantile_bins(scores, weights, most):
    """From the top score down, a bin closes once it has its share of the weight."""
    count = min(most, max(2, len(scores) // 20))
    distinct = np.unique(scores)[::-1]
    above = np.array([weights[scores >= score].sum() for score in distinct])
    ends = [int(np.argmax(above >= weights.sum() * j / count - 1e-9)) for j in range(1, count)]
    ends += [a - 1 for a, b in itertools.pairwise(ends) if a == b and a > 0]
    floors = [np.inf, *distinct[sorted({*ends, len(distinct) - 1})]]
    return [(scores < high) & (scores >= low) for high, low in itertools.pairwise(floors)]


def _ece(y, p, w):
    return sum(abs(w[rows] @ (y - p)[rows]) for rows in _quantile_bins(p, w, 10)) / w.sum()


def _shared(y, called, w):
    return {
        "accuracy": sk.accuracy_score(y, called, sample_weight=w),
        "balanced_accuracy": sk.balanced_accuracy_score(y, called, sample_weight=w),
        "mcc": sk.matthews_corrcoef(y, called, sample_weight=w),
        "kappa": sk.cohen_kappa_score(y, called, sample_weight=w),
    }


def _binary(y, p, w):
    called = (p >= 0.5).astype(int)
    recall, specificity = (sk.recall_score(y, called, pos_label=c, sample_weight=w) for c in (1, 0))
    precision, npv = (sk.precision_score(y, called, pos_label=c, sample_weight=w) for c in (1, 0))
    lr_positive, lr_negative = sk.class_likelihood_ratios(y, called, sample_weight=w)
    fpr, tpr, _ = sk.roc_curve(y, p, sample_weight=w, drop_intermediate=False)
    standardized = sk.roc_auc_score(y, p, sample_weight=w, max_fpr=MAX_FPR)
    shares = [[w[rows & (y == c)].sum() / w[y == c].sum() for c in (1, 0)] for rows in _quantile_bins(p, w, 40)]
    return _shared(y, called, w) | {
        "recall": recall,
        "specificity": specificity,
        "fpr": 1 - specificity,
        "fnr": 1 - recall,
        "precision": precision,
        "npv": npv,
        "fdr": 1 - precision,
        "false_omission_rate": 1 - npv,
        "prevalence": np.average(y, weights=w),
        "observed_expected": np.average(y, weights=w) / np.average(p, weights=w),
        "lr_positive": lr_positive,
        "lr_negative": lr_negative,
        "diagnostic_odds_ratio": lr_positive / lr_negative,
        "f1": sk.f1_score(y, called, sample_weight=w),
        "selection_rate": np.average(called, weights=w),
        "fbeta@2": sk.fbeta_score(y, called, beta=2, sample_weight=w),
        "jaccard": sk.jaccard_score(y, called, sample_weight=w),
        "gini": 2 * sk.roc_auc_score(y, p, sample_weight=w) - 1,
        "roc_auc": sk.roc_auc_score(y, p, sample_weight=w),
        "average_precision": sk.average_precision_score(y, p, sample_weight=w),
        "partial_auc": MAX_FPR**2 / 2 + (2 * standardized - 1) * (MAX_FPR - MAX_FPR**2 / 2),
        "partial_auc_standardized": standardized,
        "ks": np.abs(tpr - fpr).max(),
        "separation": sum((s - b) ** 2 / (s + b) for s, b in shares) / 2,
        "brier": sk.brier_score_loss(y, p, sample_weight=w),
        "log_loss": sk.log_loss(y, p, sample_weight=w),
        "calibration_intercept": logistic(y, special.logit(p), w, fit_slope=False),
        "calibration_slope": logistic(y, special.logit(p), w, fit_slope=True),
        "ece": _ece(y, p, w),
    }


def _multiclass(y, p, w):
    called, classes = p.argmax(1), range(p.shape[1])
    values = _shared(y, called, w)
    for mean in ("macro", "weighted"):
        scores = sk.precision_recall_fscore_support(y, called, average=mean, sample_weight=w, zero_division=0)
        values |= {f"{name}_{mean}": score for name, score in zip(("precision", "recall", "f1"), scores, strict=False)}
    pairs = [((y == a) | (y == b), a) for a, b in itertools.permutations(classes, 2)]
    return values | {
        "kappa_linear": sk.cohen_kappa_score(y, called, weights="linear", sample_weight=w),
        "kappa_quadratic": sk.cohen_kappa_score(y, called, weights="quadratic", sample_weight=w),
        "top_k_accuracy@3": sk.top_k_accuracy_score(y, p, k=3, sample_weight=w),
        "ece": _ece(called == y, p.max(1), w),
        "roc_auc_ovr": sk.roc_auc_score(y, p, multi_class="ovr", sample_weight=w),
        "roc_auc_ovr_weighted": sk.roc_auc_score(y, p, multi_class="ovr", average="weighted", sample_weight=w),
        "roc_auc_ovo": np.mean([sk.roc_auc_score(y[r] == a, p[r, a], sample_weight=w[r]) for r, a in pairs]),
        "average_precision_macro": sk.average_precision_score(y, p, sample_weight=w),
        "brier": sk.brier_score_loss(y, p, sample_weight=w),
        "log_loss": sk.log_loss(y, p, sample_weight=w),
    }


def _regression(y, predicted, w):
    repeated = y.repeat(w.astype(int)), predicted.repeat(w.astype(int))
    return {
        "mse": sk.mean_squared_error(y, predicted, sample_weight=w),
        "rmse": sk.root_mean_squared_error(y, predicted, sample_weight=w),
        "mae": sk.mean_absolute_error(y, predicted, sample_weight=w),
        "median_absolute_error": np.median(np.abs(predicted - y).repeat(w.astype(int))),
        "mean_error": np.average(predicted - y, weights=w),
        "r2": sk.r2_score(y, predicted, sample_weight=w),
        "explained_variance": sk.explained_variance_score(y, predicted, sample_weight=w),
        "mape": sk.mean_absolute_percentage_error(y, predicted, sample_weight=w),
        "wape": w @ np.abs(predicted - y) / (w @ np.abs(y)),
        "rmsle": sk.root_mean_squared_log_error(y, predicted, sample_weight=w),
        "max_error": sk.max_error(y, predicted),
        "pearson": stats.pearsonr(*repeated).statistic,
        "spearman": stats.spearmanr(*repeated).statistic,
        "pinball@0.9": sk.mean_pinball_loss(y, predicted, alpha=0.9, sample_weight=w),
        "tweedie_deviance@1.5": sk.mean_tweedie_deviance(y, predicted, power=1.5, sample_weight=w),
    }


def oracle(task, truth, output):
    weights = np.ones(len(truth.values)) if truth.weights is None else truth.weights
    if task == "regression":
        return _regression(truth.values, output.predictions, weights)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return (_binary if task == "binary" else _multiclass)(truth.values, output.scores, weights)
