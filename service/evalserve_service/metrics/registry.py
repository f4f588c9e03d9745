"""One entry per metric. It drives request checks, `/v1/metrics`, the choice of interval, and the property tests."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import Any, Literal

from evalserve_service.metrics import margins
from evalserve_service.metrics.inputs import Task
from evalserve_service.metrics.margins import Margins


@dataclass(frozen=True)
class Proportion:
    """hits / (hits + misses), where a hit counts `factor` times. Such a metric gets Wilson's interval."""

    hits: Callable[[Margins], Any]
    misses: Callable[[Margins], Any]
    factor: float = 1

    def __call__(self, m: Margins) -> Any:
        hits = self.factor * self.hits(m)
        return hits / (hits + self.misses(m))


@dataclass(frozen=True)
class MetricEntry:
    name: str
    tasks: tuple[Task, ...]
    needs: Literal["labels", "scores", "probabilities", "values"]
    definition: str
    undefined: str = "There are no rows."
    low: float = 0
    high: float = 1
    direction: Literal["higher", "lower", "none"] = "higher"
    aliases: tuple[str, ...] = ()
    formula: Callable[[Margins], Any] | None = None
    has_interval: bool = True

    def bounds(self, task: Task) -> tuple[float, float]:
        # Brier's score sums over the classes, but counts only the positive one of two.
        return (0, 1) if (self.name, task) == ("brier", "binary") else (self.low, self.high)


BINARY: tuple[Task, ...] = ("binary",)
MULTICLASS: tuple[Task, ...] = ("multiclass",)
CLASSES: tuple[Task, ...] = ("binary", "multiclass")
REGRESSION: tuple[Task, ...] = ("regression",)

_NO_POSITIVES = "There are no positive rows."
_NO_NEGATIVES = "There are no negative rows."
_NONE_CALLED = "No row is predicted positive."
_ALL_CALLED = "No row is predicted negative."
_ONE_CLASS = "The rows hold only one class."
_ACCURACY = Proportion(lambda m: m.hits.sum(-1), lambda m: m.missed.sum(-1))

# fmt: off
_ENTRIES = [
    MetricEntry("accuracy", CLASSES, "labels", "The share of rows predicted correctly.", formula=_ACCURACY),
    MetricEntry("balanced_accuracy", CLASSES, "labels", "The mean recall of the classes that are present.", _ONE_CLASS,
                formula=margins.balanced_accuracy),
    MetricEntry("recall", BINARY, "labels", "tp / (tp + fn)", _NO_POSITIVES,
                aliases=("tpr", "sensitivity", "true_positive_rate", "hit_rate", "efficiency"),
                formula=Proportion(lambda m: m.tp, lambda m: m.fn)),
    MetricEntry("specificity", BINARY, "labels", "tn / (tn + fp)", _NO_NEGATIVES,
                aliases=("tnr", "true_negative_rate", "selectivity"),
                formula=Proportion(lambda m: m.tn, lambda m: m.fp)),
    MetricEntry("fpr", BINARY, "labels", "fp / (tn + fp)", _NO_NEGATIVES, direction="lower",
                aliases=("false_positive_rate", "fall_out"), formula=Proportion(lambda m: m.fp, lambda m: m.tn)),
    MetricEntry("fnr", BINARY, "labels", "fn / (tp + fn)", _NO_POSITIVES, direction="lower",
                aliases=("false_negative_rate", "miss_rate"), formula=Proportion(lambda m: m.fn, lambda m: m.tp)),
    MetricEntry("precision", BINARY, "labels", "tp / (tp + fp)", _NONE_CALLED,
                aliases=("ppv", "positive_predictive_value", "purity"),
                formula=Proportion(lambda m: m.tp, lambda m: m.fp)),
    MetricEntry("npv", BINARY, "labels", "tn / (tn + fn)", _ALL_CALLED, aliases=("negative_predictive_value",),
                formula=Proportion(lambda m: m.tn, lambda m: m.fn)),
    MetricEntry("fdr", BINARY, "labels", "fp / (tp + fp)", _NONE_CALLED, direction="lower",
                aliases=("false_discovery_rate",), formula=Proportion(lambda m: m.fp, lambda m: m.tp)),
    MetricEntry("false_omission_rate", BINARY, "labels", "fn / (tn + fn)", _ALL_CALLED, direction="lower",
                aliases=("for",), formula=Proportion(lambda m: m.fn, lambda m: m.tn)),
    MetricEntry("prevalence", BINARY, "labels", "The share of rows that are positive.", direction="none",
                aliases=("base_rate",), formula=Proportion(lambda m: m.actual[..., 1], lambda m: m.actual[..., 0])),
    MetricEntry("lr_positive", BINARY, "labels", "recall / fpr",
                "There are no false positives, or no positive rows.", high=inf,
                aliases=("positive_likelihood_ratio",),
                formula=lambda m: m.tp * m.actual[..., 0] / (m.fp * m.actual[..., 1])),
    MetricEntry("lr_negative", BINARY, "labels", "fnr / specificity",
                "There are no true negatives, or no positive rows.", high=inf, direction="lower",
                aliases=("negative_likelihood_ratio",),
                formula=lambda m: m.fn * m.actual[..., 0] / (m.tn * m.actual[..., 1])),
    MetricEntry("diagnostic_odds_ratio", BINARY, "labels", "(tp * tn) / (fp * fn)",
                "There are no false positives, or no false negatives.", high=inf, aliases=("dor",),
                formula=lambda m: m.tp * m.tn / (m.fp * m.fn)),
    MetricEntry("f1", BINARY, "labels", "2 tp / (2 tp + fp + fn)", "No row is positive or predicted positive.",
                aliases=("f1_score", "f_measure"),
                formula=Proportion(lambda m: m.tp, lambda m: m.missed.sum(-1), factor=2)),
    MetricEntry("mcc", CLASSES, "labels", "Matthews' correlation between actual and predicted classes.",
                "The rows hold only one class, or only one is predicted.", low=-1,
                aliases=("matthews_corrcoef", "phi"), formula=margins.mcc),
    MetricEntry("kappa", CLASSES, "labels", "Cohen's kappa: agreement beyond chance, as a share of the most possible.",
                "All rows are of one class and predicted as it.", low=-1, aliases=("cohen_kappa",),
                formula=margins.kappa),
    MetricEntry("precision_macro", MULTICLASS, "labels", "The mean precision of the classes present or predicted.",
                formula=lambda m: m.macro(m.precisions)),
    MetricEntry("recall_macro", MULTICLASS, "labels", "The mean recall of the classes present or predicted.",
                formula=lambda m: m.macro(m.recalls)),
    MetricEntry("f1_macro", MULTICLASS, "labels", "The mean F1 of the classes present or predicted.",
                formula=lambda m: m.macro(m.f1s)),
    MetricEntry("precision_weighted", MULTICLASS, "labels", "The classes' precision, weighted by their support.",
                formula=lambda m: m.weighted(m.precisions)),
    MetricEntry("recall_weighted", MULTICLASS, "labels",
                "The classes' recall, weighted by their support; it equals accuracy.", formula=_ACCURACY),
    MetricEntry("f1_weighted", MULTICLASS, "labels", "The classes' F1, weighted by their support.",
                formula=lambda m: m.weighted(m.f1s)),
    MetricEntry("roc_auc", BINARY, "scores",
                "The chance that a positive row scores above a negative one; a tie counts half.", _ONE_CLASS,
                aliases=("auc", "auroc", "c_statistic")),
    MetricEntry("average_precision", BINARY, "scores",
                "The sum over thresholds of precision times the step in recall.", _NO_POSITIVES,
                aliases=("ap", "pr_auc", "auprc")),
    MetricEntry("partial_auc", BINARY, "scores", "The area under the ROC curve up to `max_fpr`.", _ONE_CLASS,
                aliases=("pauc",)),
    MetricEntry("partial_auc_standardized", BINARY, "scores",
                "The partial AUC rescaled so that guessing gives 0.5 and a perfect model 1 (McClish 1989).",
                _ONE_CLASS),
    MetricEntry("ks", BINARY, "scores", "The Kolmogorov-Smirnov distance between the two classes' scores.",
                _ONE_CLASS, aliases=("kolmogorov_smirnov",), has_interval=False),
    MetricEntry("separation", BINARY, "scores",
                "Half the sum of (s - b)^2 / (s + b), where s and b are the classes' shares in a quantile bin.",
                _ONE_CLASS, has_interval=False),
    MetricEntry("roc_auc_ovr", MULTICLASS, "scores", "The mean AUC of each present class against the rest.",
                _ONE_CLASS, aliases=("roc_auc_macro",)),
    MetricEntry("roc_auc_ovr_weighted", MULTICLASS, "scores",
                "The AUC of each class against the rest, weighted by support.", _ONE_CLASS),
    MetricEntry("roc_auc_ovo", MULTICLASS, "scores",
                "The mean AUC over all ordered pairs of present classes (Hand and Till 2001).", _ONE_CLASS,
                aliases=("hand_till",)),
    MetricEntry("average_precision_macro", MULTICLASS, "scores",
                "The mean average precision of each present class against the rest.", _ONE_CLASS),
    MetricEntry("brier", CLASSES, "probabilities",
                "The mean squared error of the probabilities: of the positive class if binary (0 to 1), "
                "else summed over the classes.", high=2, direction="lower",
                aliases=("brier_score", "brier_score_loss")),
    MetricEntry("log_loss", CLASSES, "probabilities",
                "The mean of -ln(probability of the actual class), with probabilities clipped at 2^-52.", high=inf,
                direction="lower", aliases=("cross_entropy", "logloss")),
    MetricEntry("calibration_intercept", BINARY, "probabilities",
                "The intercept of a logistic regression of the labels on the logits, with the slope held at 1. "
                "Ideally 0; below 0, the probabilities are too high.",
                "The rows hold only one class, or the probabilities are too extreme to fit.",
                low=-inf, high=inf, direction="none"),
    MetricEntry("calibration_slope", BINARY, "probabilities",
                "The slope of a logistic regression of the labels on the logits. "
                "Ideally 1; below 1, the probabilities are too extreme.",
                "No finite slope fits: the probabilities are constant, or the classes do not overlap.",
                low=-inf, high=inf, direction="none"),
    MetricEntry("ece", BINARY, "probabilities",
                "The mean gap between the predicted and the observed share of positives, over quantile bins.",
                direction="lower", aliases=("expected_calibration_error",), has_interval=False),
    MetricEntry("mse", REGRESSION, "values", "The mean squared error.", high=inf, direction="lower",
                aliases=("mean_squared_error",)),
    MetricEntry("rmse", REGRESSION, "values", "The root of the mean squared error.",
                "Negative weights push the mean squared error below 0.", high=inf, direction="lower",
                aliases=("root_mean_squared_error",)),
    MetricEntry("mae", REGRESSION, "values", "The mean absolute error.", high=inf, direction="lower",
                aliases=("mean_absolute_error",)),
    MetricEntry("median_absolute_error", REGRESSION, "values", "The median absolute error.", high=inf,
                direction="lower", aliases=("medae",)),
    MetricEntry("mean_error", REGRESSION, "values", "The mean of predicted minus actual.", low=-inf, high=inf,
                direction="none", aliases=("bias",)),
    MetricEntry("r2", REGRESSION, "values", "1 - mse / (the variance of the actual values)",
                "The actual values do not vary.", low=-inf, aliases=("r_squared", "r2_score")),
]
# fmt: on

# What these say of a model does not depend on the share of positives, or is that share itself.
FREE_OF_PREVALENCE = {
    *("recall", "specificity", "fpr", "fnr", "balanced_accuracy", "lr_positive", "lr_negative", "prevalence"),
    *("diagnostic_odds_ratio", "roc_auc", "partial_auc", "partial_auc_standardized", "ks"),
}
METRICS = {entry.name: entry for entry in _ENTRIES}
ALIASES = {alias: entry.name for entry in _ENTRIES for alias in (entry.name, *entry.aliases)}
FORMULAS = {
    task: {entry.name: entry.formula for entry in _ENTRIES if entry.formula and task in entry.tasks} for task in CLASSES
}
