"""Several classes, with a score for each."""

from evalserve_service.errors import InvalidRequest, listed
from evalserve_service.metrics import curves
from evalserve_service.metrics.classes import MulticlassPredictions
from evalserve_service.schemas.evaluation import TargetOptions
from evalserve_service.schemas.predictions import Target
from evalserve_service.tasks.binary import BINARY
from evalserve_service.tasks.classes import ClassTask
from evalserve_service.tasks.inputs import ModelInput
from evalserve_service.tasks.task import Curve, FitRules, Scores


class Multiclass(ClassTask):
    name = "multiclass"
    description = "several classes"
    predictions = MulticlassPredictions
    default_metrics = (
        *("accuracy", "balanced_accuracy", "mcc", "kappa", "precision_macro", "recall_macro", "f1_macro"),
        *("precision_weighted", "recall_weighted", "f1_weighted", "roc_auc_ovr", "roc_auc_ovr_weighted"),
        *("roc_auc_ovo", "average_precision_macro", "brier", "log_loss"),
    )
    main_metrics = ("balanced_accuracy", "accuracy", "f1_macro", "roc_auc_ovr", "log_loss")
    curves = {"calibration": Curve(curves.reliability, "probabilities", comes_with="ece")}
    fit = FitRules(
        classify=True, metric="balanced_accuracy", squared_error="brier", overfitting=("balanced_accuracy", 0.1)
    )
    class_task = BINARY
    class_curves = ("roc", "pr", "calibration")
    chance_metric = "roc_auc_ovr"

    def with_classes(self, classes: list[str], options: TargetOptions, pointer: str) -> Target:
        if options.positive_label is not None:
            raise InvalidRequest(
                f"positive_label suits a binary task, but there are {len(classes)} classes: {listed(classes)}. "
                "Leave it out, or fix the labels that do not belong.",
                "/positive_label",
            )
        if len(classes) < 2:
            raise InvalidRequest(f"The only class is {listed(classes)}. Name the others in classes.", "/classes")
        return Target(task=self.name, classes=classes)

    def scores(self, model: ModelInput, target: Target, options: TargetOptions) -> Scores:
        if model.scores:
            raise InvalidRequest(
                f"One score per row suits two classes, but there are {len(target.classes)}: {listed(target.classes)}. "
                "Send class_scores, or fix the labels that do not belong.",
                model.scores.pointer,
            )
        return super().scores(model, target, options)


MULTICLASS = Multiclass()
