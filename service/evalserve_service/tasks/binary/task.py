"""Two classes, of which one is positive."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from evalserve_service.plots.plot import Plot, Shown
from evalserve_service.schemas.errors import InvalidRequest, listed, quoted
from evalserve_service.schemas.labels import label_text
from evalserve_service.schemas.options import TargetOptions
from evalserve_service.schemas.predictions import Target
from evalserve_service.statistics.arrays import Bools, Floats
from evalserve_service.tasks.binary.plots import cut_plots, score_plots
from evalserve_service.tasks.classes import areas, calibration, counts, curve_schemas, curves, gaps, probabilities
from evalserve_service.tasks.classes.calibration_plots import calibration_plots
from evalserve_service.tasks.classes.confusion_plot import confusion_plots
from evalserve_service.tasks.classes.labels import class_codes, spelled_as
from evalserve_service.tasks.classes.predictions import BinaryPredictions
from evalserve_service.tasks.classes.roc_plots import roc_plots
from evalserve_service.tasks.classes.task import CLASSES, LISTS, ClassTask
from evalserve_service.tasks.inputs import Column, Labels, ModelInput
from evalserve_service.tasks.names import words_of
from evalserve_service.tasks.scores import Scores, is_named_rank, numbers_of, rank_refusal, score_type_of
from evalserve_service.tasks.task import Curve, FitRules, FormOutput

_USUAL_PAIRS = (("0", "1"), ("-1", "1"), ("-1", "+1"), ("false", "true"))
_ABOUT_SCORES = {
    *("p", "prob", "probs", "proba", "probability", "pred", "predict", "predicted", "prediction", "score", "scores"),
    *("class", "label", "target", "x", "y"),
}


class Binary(ClassTask):
    name = "binary"
    description = "two classes"
    predictions = BinaryPredictions
    form = (FormOutput("scores", "scores or probabilities"), CLASSES, LISTS)
    metrics = [metric for each in (counts, areas, probabilities, calibration, gaps) for metric in each.METRICS]
    default_metrics = (
        *("accuracy", "balanced_accuracy", "recall", "specificity", "fpr", "fnr", "precision", "npv", "fdr"),
        *("false_omission_rate", "prevalence", "lr_positive", "lr_negative", "diagnostic_odds_ratio", "f1", "mcc"),
        *("kappa", "roc_auc", "average_precision", "partial_auc", "partial_auc_standardized", "ks", "separation"),
        *("brier", "log_loss", "calibration_intercept", "calibration_slope", "ece"),
    )
    main_metrics = ("roc_auc", "average_precision", "balanced_accuracy", "accuracy", "f1", "brier")
    row_losses = ("brier", "accuracy")
    curves = {
        "roc": Curve(curves.roc, curve_schemas.RocCurve, "scores"),
        "pr": Curve(curves.precision_recall, curve_schemas.PrCurve, "scores"),
        "score_distribution": Curve(
            curves.score_distribution, curve_schemas.ScoreDistribution, "scores", at_prevalence=False
        ),
        "gain": Curve(curves.gain, curve_schemas.GainCurve, "scores"),
        "calibration": Curve(curves.reliability, curve_schemas.CalibrationCurve, "probabilities"),
        "net_benefit": Curve(curves.net_benefit, curve_schemas.NetBenefitCurve, "probabilities"),
    }
    fit = FitRules(classify=True, metric="roc_auc", squared_error="brier", overfitting=("roc_auc", 0.1))
    has_threshold = cuts_scores = True
    chance_metric = "roc_auc"

    def with_classes(self, classes: list[str], labels: Labels, options: TargetOptions) -> Target:
        if len(classes) > 2:
            raise InvalidRequest(
                f"A binary task has two classes, but there are {len(classes)}: {listed(classes)}.", labels.pointer
            )
        pair = _negative_and_positive(classes, options)
        return Target(task=self.name, classes=pair, positive_label=pair[1])

    def scores(self, model: ModelInput, labels: Labels, target: Target, options: TargetOptions) -> Scores:
        if model.scores:
            (scores,) = numbers_of([model.scores])
            if model.predictions and not (model.score_type or model.direction):
                _refuse_confidence(scores, self.encode(model.predictions, target) == 1, model)
            if model.direction is None:
                _refuse_reversed(scores, model, labels, target)
            return Scores([0], score_type_of([scores], model))
        found = super().scores(model, labels, target, options)
        if found.lacks and isinstance(model.threshold, float):
            raise InvalidRequest(
                f"{found.lacks['probabilities']} So it is unclear what the threshold applies to. Send the positive "
                "class's column as scores or, to apply the threshold to the difference between the two columns, set "
                'score_type: "score".',
                f"{model.pointer}/score_type",
            )
        return found if found.score_type in ("score", "logit") else replace(found, places=found.places[1:])

    def encode_scores(self, columns: Sequence[Column]) -> list[Floats]:
        *negative, positive = numbers_of(columns)
        return [positive - negative[0] if negative else positive]

    def below_chance(self, classes: Sequence[str]) -> str:
        return (
            f"Is {quoted(classes[1])} the class that higher scores stand for? If not, set direction or positive_label."
        )

    def plots(self, shown: Shown) -> Iterator[Plot]:
        for overlaid in (roc_plots, calibration_plots, cut_plots):
            yield from overlaid(shown.models)
        yield from shown.of_each_model(confusion_plots)
        yield from shown.of_each_model(partial(score_plots, shown.result.classes))


def _refuse_confidence(scores: Floats, is_called: Bools, model: ModelInput) -> None:
    """Rows that are called negative have low scores, or at least lower ones than those that are called positive."""
    of_negatives, half = scores[~is_called], 0.5 if scores.max() <= 1 else 50
    if not len(of_negatives) or scores.min() < 0 or scores.max() > 100 or np.mean(of_negatives >= half) < 0.8:
        return
    if not is_called.any() or of_negatives.max() > scores[is_called].min():
        fix = 'set score_type: "confidence"' if half < 1 else 'divide them by 100 and set score_type: "confidence"'
        raise InvalidRequest(
            "The rows that are predicted negative have high scores. If the scores are the confidence in the predicted "
            f'class, {fix}. If they are for the positive class, set score_type to "probability", "percent" or "score".',
            f"{model.pointer}/score_type",
        )


def _refuse_reversed(scores: Floats, model: ModelInput, labels: Labels, target: Target) -> None:
    """A column whose name says that it runs the other way, and whose scores do."""
    assert model.scores is not None
    words, negative = (
        [word for word in words_of(name) if word not in _ABOUT_SCORES]
        for name in (model.scores.values.name, target.classes[0])
    )
    is_of_negative = bool(negative) and words == negative
    if not (is_of_negative or is_named_rank(model.scores)):
        return
    is_positive = class_codes(labels, target.classes) == 1
    if is_positive.all() or not is_positive.any() or scores[is_positive].mean() >= scores[~is_positive].mean():
        return
    if not is_of_negative:
        raise rank_refusal(model)
    raise InvalidRequest(
        f"The column {quoted(model.scores.values.name)} is named for the negative class, and is lower for "
        f'{quoted(target.classes[1])}. Name the positive class\'s column, or set direction: "lower". If it does '
        'stand for the positive class, set direction: "higher".',
        f"{model.pointer}/direction",
    )


def usual_pair(classes: list[str]) -> list[str] | None:
    """Negative and positive, spelled as in `classes`, if these lie within a pair that needs no `positive_label`."""
    spelling = {label.lower(): label for label in classes}
    for pair in _USUAL_PAIRS:
        if len(spelling) == len(classes) and set(spelling) <= set(pair):
            return [spelling.get(label, label) for label in pair]
    return None


def _negative_and_positive(classes: list[str], options: TargetOptions) -> list[str]:
    usual = usual_pair(classes)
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


TASK = Binary()
