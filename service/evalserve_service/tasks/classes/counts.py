"""Metrics that count rows: those of the confusion matrix, and shares of rows that are right."""

from math import inf
from typing import Any

import numpy as np

from evalserve_service.statistics.arrays import Bools
from evalserve_service.statistics.counts import RECALL, of_counts, share_of_rows
from evalserve_service.statistics.margins import Counts, Margins, average, class_distances
from evalserve_service.statistics.matrices import Proportion
from evalserve_service.statistics.metric_type import ONE_CLASS, Parameter
from evalserve_service.tasks.classes.predictions import BinaryPredictions as Binary
from evalserve_service.tasks.classes.predictions import ClassPredictions as Classes
from evalserve_service.tasks.classes.predictions import MulticlassPredictions as Multiclass

_NO_POSITIVES = "There are no positive rows."
_NO_NEGATIVES = "There are no negative rows."
_NONE_CALLED = "No row is predicted positive."
_ALL_CALLED = "No row is predicted negative."
_ONLY_NEGATIVES = "No row is positive or predicted positive."
_NO_DISAGREEMENT = "All rows belong to one class, and all are predicted as that class."
_ACCURACY = Proportion(lambda m: m.hits.sum(-1), lambda m: m.missed.sum(-1))


def _disagreement(one: Counts, other: Counts) -> Any:
    """Pairs of rows in different classes; exactly 0 when both margins hold the same single class."""
    return (one * (other.sum(-1, keepdims=True) - other)).sum(-1)


def _balanced_accuracy(m: Margins) -> Any:
    if m.hits.shape[-1] == 2:
        return (m.hits / m.actual).mean(-1)
    return average(m.recalls, m.actual.real != 0)


def _kappa(m: Margins) -> Any:
    """Cohen (1960)."""
    return 1 - m.missed.sum(-1) * m.actual.sum(-1) / _disagreement(m.actual, m.predicted)


def _weighted_kappa(m: Margins, power: int) -> Any:
    """Cohen (1968)."""
    by_chance = (m.actual @ class_distances(m.steps)[..., power - 1] * m.predicted).sum(-1)
    return 1 - m.distances[..., power - 1] * m.actual.sum(-1) / by_chance


def _mcc(m: Margins) -> Any:
    """Matthews (1975); for more classes, Gorodkin (2004)."""
    covariance = _disagreement(m.actual, m.predicted) - m.missed.sum(-1) * m.actual.sum(-1)
    return covariance / np.sqrt(_disagreement(m.actual, m.actual) * _disagreement(m.predicted, m.predicted))


def _is_in_top(p: Multiclass, k: float) -> Bools:
    """Of tied classes the later one ranks higher, as in scikit-learn."""
    actual = p.truth.values[:, None]
    own, is_later = np.take_along_axis(p.scores, actual, 1), np.arange(p.truth.n_classes) > actual
    return np.asarray(((p.scores > own) | ((p.scores == own) & is_later)).sum(1) < k)


_BETA = Parameter("B", "Recall counts B times as much as precision.", "0 to 1,000,000", lambda b: 0 <= b <= 1e6, "2")
_TOP = Parameter(
    "K", "The number of top-scoring classes that count.", "a whole number from 1", lambda k: k >= 1 and k % 1 == 0, "3"
)

# fmt: off
METRICS = [
    of_counts("accuracy", Classes, "The share of rows predicted correctly.", _ACCURACY, test="mcnemar"),
    of_counts("balanced_accuracy", Classes, "The mean recall of the classes that are present.", _balanced_accuracy,
              undefined=ONE_CLASS, per_class="recall", free_of_prevalence=True, is_macro=True),
    of_counts("recall", Binary, "tp / (tp + fn)", RECALL, undefined=_NO_POSITIVES, free_of_prevalence=True,
              aliases=("tpr", "sensitivity", "true_positive_rate", "hit_rate", "efficiency")),
    of_counts("specificity", Binary, "tn / (tn + fp)", Proportion(lambda m: m.tn, lambda m: m.fp),
              undefined=_NO_NEGATIVES, aliases=("tnr", "true_negative_rate", "selectivity"), free_of_prevalence=True),
    of_counts("fpr", Binary, "fp / (tn + fp)", Proportion(lambda m: m.fp, lambda m: m.tn), direction="lower",
              undefined=_NO_NEGATIVES, aliases=("false_positive_rate", "fall_out"), free_of_prevalence=True,
              title="false positive rate"),
    of_counts("fnr", Binary, "fn / (tp + fn)", Proportion(lambda m: m.fn, lambda m: m.tp), direction="lower",
              undefined=_NO_POSITIVES, aliases=("false_negative_rate", "miss_rate"), free_of_prevalence=True,
              title="false negative rate"),
    of_counts("precision", Binary, "tp / (tp + fp)", Proportion(lambda m: m.tp, lambda m: m.fp),
              undefined=_NONE_CALLED, aliases=("ppv", "positive_predictive_value", "purity")),
    of_counts("npv", Binary, "tn / (tn + fn)", Proportion(lambda m: m.tn, lambda m: m.fn), undefined=_ALL_CALLED,
              aliases=("negative_predictive_value",), title="negative predictive value"),
    of_counts("fdr", Binary, "fp / (tp + fp)", Proportion(lambda m: m.fp, lambda m: m.tp), direction="lower",
              undefined=_NONE_CALLED, aliases=("false_discovery_rate",), title="false discovery rate"),
    of_counts("false_omission_rate", Binary, "fn / (tn + fn)", Proportion(lambda m: m.fn, lambda m: m.tn),
              direction="lower", undefined=_ALL_CALLED, aliases=("for",)),
    of_counts("prevalence", Binary, "The share of rows that are positive.",
              Proportion(lambda m: m.actual[..., 1], lambda m: m.actual[..., 0]), direction="none",
              aliases=("base_rate",), free_of_prevalence=True, of_labels_alone=True),
    of_counts("selection_rate", Binary, "The share of rows that are predicted positive.",
              Proportion(lambda m: m.predicted[..., 1], lambda m: m.predicted[..., 0]), direction="none"),
    of_counts("lr_positive", Binary, "recall / fpr", lambda m: m.tp * m.actual[..., 0] / (m.fp * m.actual[..., 1]),
              bounds=(0, inf), undefined="There are no false positives, or no positive rows.",
              aliases=("positive_likelihood_ratio",), free_of_prevalence=True, title="positive likelihood ratio"),
    of_counts("lr_negative", Binary, "fnr / specificity",
              lambda m: m.fn * m.actual[..., 0] / (m.tn * m.actual[..., 1]), bounds=(0, inf), direction="lower",
              undefined="There are no true negatives, or no positive rows.", aliases=("negative_likelihood_ratio",),
              free_of_prevalence=True, title="negative likelihood ratio"),
    of_counts("diagnostic_odds_ratio", Binary, "(tp * tn) / (fp * fn)", lambda m: m.tp * m.tn / (m.fp * m.fn),
              bounds=(0, inf), undefined="There are no false positives, or no false negatives.", aliases=("dor",),
              free_of_prevalence=True),
    of_counts("f1", Binary, "2 tp / (2 tp + fp + fn)", Proportion(lambda m: m.tp, lambda m: m.missed.sum(-1), factor=2),
              undefined=_ONLY_NEGATIVES, aliases=("f1_score", "f_measure"), title="F1 score"),
    of_counts("fbeta", Binary, "(1 + B^2) tp / ((1 + B^2) tp + B^2 fn + fp)",
              lambda m, beta: (1 + beta**2) * m.tp / ((1 + beta**2) * m.tp + beta**2 * m.fn + m.fp), parameter=_BETA,
              undefined=_ONLY_NEGATIVES, aliases=("fbeta_score",), title="F{} score"),
    of_counts("jaccard", Binary, "tp / (tp + fp + fn)", Proportion(lambda m: m.tp, lambda m: m.missed.sum(-1)),
              undefined=_ONLY_NEGATIVES, aliases=("jaccard_score", "iou"), title="Jaccard index"),
    of_counts("mcc", Classes, "Matthews' correlation between actual and predicted classes.", _mcc, bounds=(-1, 1),
              undefined="The rows hold only one class, or only one class is predicted.",
              aliases=("matthews_corrcoef", "phi"), title="Matthews correlation"),
    of_counts("kappa", Classes, "Cohen's kappa: the agreement beyond chance, as a share of the maximum possible.",
              _kappa,
              bounds=(-1, 1), undefined=_NO_DISAGREEMENT, aliases=("cohen_kappa",)),
    of_counts("kappa_linear", Multiclass,
              "Cohen's kappa for ordered classes. Each mistake is weighted by the distance between the actual and "
              "predicted class.",
              lambda m: _weighted_kappa(m, 1), bounds=(-1, 1), undefined=_NO_DISAGREEMENT, needs_class_order=True,
              title="linearly weighted kappa"),
    of_counts("kappa_quadratic", Multiclass,
              "Cohen's kappa for ordered classes. Each mistake is weighted by the squared distance between the "
              "actual and predicted class.",
              lambda m: _weighted_kappa(m, 2), bounds=(-1, 1), undefined=_NO_DISAGREEMENT, aliases=("qwk",),
              needs_class_order=True, title="quadratically weighted kappa"),
    of_counts("precision_macro", Multiclass,
              "The mean precision over the classes that occur in the labels or the predictions.",
              lambda m: m.macro(m.precisions), per_class="precision", is_macro=True,
              title="mean precision of the classes"),
    of_counts("recall_macro", Multiclass,
              "The mean recall over the classes that occur in the labels or the predictions.",
              lambda m: m.macro(m.recalls), per_class="recall", is_macro=True, title="mean recall of the classes"),
    of_counts("f1_macro", Multiclass, "The mean F1 over the classes that occur in the labels or the predictions.",
              lambda m: m.macro(m.f1s),
              per_class="f1", is_macro=True, title="mean F1 score of the classes"),
    of_counts("precision_weighted", Multiclass, "The classes' precision, weighted by their support.",
              lambda m: m.weighted(m.precisions), per_class="precision", title="weighted precision"),
    of_counts("recall_weighted", Multiclass, "The classes' recall, weighted by their support; it equals accuracy.",
              _ACCURACY, per_class="recall", title="weighted recall"),
    of_counts("f1_weighted", Multiclass, "The classes' F1, weighted by their support.", lambda m: m.weighted(m.f1s),
              per_class="f1", title="weighted F1 score"),
    share_of_rows("top_k_accuracy", Multiclass,
                  "The share of rows whose actual class is among the K classes with the highest scores.",
                  _is_in_top, needs="scores", parameter=_TOP, is_trivial=lambda k, classes: float(k) >= classes,
                  title="top-{} accuracy"),
]
# fmt: on
