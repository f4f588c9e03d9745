"""Two classes, of which one is positive."""

from collections.abc import Sequence

import numpy as np

from evalserve_service.errors import InvalidRequest, listed, quoted
from evalserve_service.labels import label_text
from evalserve_service.metrics import curves
from evalserve_service.metrics.arrays import Floats
from evalserve_service.metrics.classes import BinaryPredictions
from evalserve_service.schemas.evaluation import TargetOptions
from evalserve_service.schemas.predictions import Target
from evalserve_service.schemas.results import ResultWarning
from evalserve_service.tasks.classes import ROUNDING, ClassTask
from evalserve_service.tasks.inputs import ModelInput
from evalserve_service.tasks.labels import spelled_as
from evalserve_service.tasks.task import Curve, FitRules, Scores

_USUAL_PAIRS = (("0", "1"), ("-1", "1"), ("-1", "+1"), ("false", "true"))


class Binary(ClassTask):
    name = "binary"
    description = "two classes"
    predictions = BinaryPredictions
    default_metrics = (
        *("accuracy", "balanced_accuracy", "recall", "specificity", "fpr", "fnr", "precision", "npv", "fdr"),
        *("false_omission_rate", "prevalence", "lr_positive", "lr_negative", "diagnostic_odds_ratio", "f1", "mcc"),
        *("kappa", "roc_auc", "average_precision", "partial_auc", "partial_auc_standardized", "ks", "separation"),
        *("brier", "log_loss", "calibration_intercept", "calibration_slope", "ece"),
    )
    main_metrics = ("roc_auc", "average_precision", "balanced_accuracy", "accuracy", "f1", "brier")
    curves = {
        "roc": Curve(curves.roc, "scores"),
        "pr": Curve(curves.precision_recall, "scores"),
        "score_distribution": Curve(curves.score_distribution, "scores", at_prevalence=False),
        "gain": Curve(curves.gain, "scores"),
        "calibration": Curve(curves.reliability, "probabilities"),
        "net_benefit": Curve(curves.net_benefit, "probabilities"),
    }
    fit = FitRules(classify=True, metric="roc_auc", squared_error="brier", overfitting=("roc_auc", 0.1))
    has_threshold = cuts_scores = True
    chance_metric = "roc_auc"

    def with_classes(self, classes: list[str], options: TargetOptions, pointer: str) -> Target:
        if len(classes) > 2:
            raise InvalidRequest(
                f"A binary task has two classes, but there are {len(classes)}: {listed(classes)}.", pointer
            )
        pair = _negative_and_positive(classes, options)
        return Target(task=self.name, classes=pair, positive_label=pair[1])

    def scores(self, model: ModelInput, target: Target, options: TargetOptions) -> Scores:
        found = super().scores(model, target, options)
        negative, positive = found.columns[0], found.columns[-1]
        if found.score_type == "logit" and model.class_scores:
            positive = positive - negative
        elif found.score_type == "logit" and _end_at_zero(positive):
            message = (
                "The scores crowd just below 0 and none lies above it, as log-probabilities do. One column is read as "
                "logits: send the probabilities, or both classes' log-probabilities as class_scores."
            )
            found.warnings.append(
                ResultWarning(code="scores_look_like_log_probabilities", message=message, model=model.name)
            )
        elif found.score_type == "score" and model.class_scores and not _mirror(negative, positive):
            message = (
                "Only the positive class's column is used, but the two columns do not mirror each other. "
                'For a pair of logits, set score_type: "logit".'
            )
            found.warnings.append(ResultWarning(code="negative_column_unused", message=message, model=model.name))
        return Scores([positive], found.score_type, found.warnings)

    def below_chance(self, classes: Sequence[str]) -> str:
        return f"Is {quoted(classes[1])} the class that higher scores stand for?"


def _mirror(negative: Floats, positive: Floats) -> bool:
    return bool(np.ptp(negative + positive) <= ROUNDING * np.abs(positive).max())


def _end_at_zero(scores: Floats) -> bool:
    """Logits thin out towards their top, so they hardly ever stop at 0 after 20 values within a quarter of it."""
    return bool(scores.max() <= 0) and len(np.unique(scores[scores > -0.25])) >= 20


def _usual_pair(classes: list[str]) -> list[str] | None:
    """Negative and positive, spelled as in `classes`, if these lie within a pair that needs no `positive_label`."""
    spelling = {label.lower(): label for label in classes}
    for pair in _USUAL_PAIRS:
        if len(spelling) == len(classes) and set(spelling) <= set(pair):
            return [spelling.get(label, label) for label in pair]
    return None


def _negative_and_positive(classes: list[str], options: TargetOptions) -> list[str]:
    usual = _usual_pair(classes)
    if options.positive_label is None:
        if usual is None:
            raise InvalidRequest(
                f"Say which class is positive: set positive_label to one of {listed(classes)}.", "/positive_label"
            )
        return usual
    positive = spelled_as(label_text(options.positive_label), usual or classes)
    others = [label for label in (usual if usual and positive in usual else classes) if label != positive]
    if len(others) > 1 or (positive not in classes and others[0].casefold() == positive.casefold()):
        raise InvalidRequest(
            f"positive_label is {quoted(positive)}, but the labels are {listed(classes)}.", "/positive_label"
        )
    return [others[0] if others else f"not {positive}", positive]


BINARY = Binary()
