"""Several classes, with a score for each."""

from collections.abc import Iterator
from typing import ClassVar

from evalserve_service.plots.plot import Plot, Shown
from evalserve_service.schemas.errors import InvalidRequest, listed
from evalserve_service.schemas.options import TargetOptions
from evalserve_service.schemas.predictions import Target
from evalserve_service.statistics.metric_type import MetricType
from evalserve_service.tasks.binary.task import TASK as BINARY
from evalserve_service.tasks.classes import curve_schemas, curves
from evalserve_service.tasks.classes.calibration_plots import calibration_plots
from evalserve_service.tasks.classes.confusion_plot import confusion_plots
from evalserve_service.tasks.classes.labels import class_steps
from evalserve_service.tasks.classes.predictions import MulticlassPredictions
from evalserve_service.tasks.classes.roc_plots import class_plots
from evalserve_service.tasks.classes.task import BY_CLASS, CLASSES, LISTS, ClassTask
from evalserve_service.tasks.inputs import Labels, ModelInput
from evalserve_service.tasks.multiclass.areas import METRICS
from evalserve_service.tasks.scores import Scores, numbers_of, score_type_of
from evalserve_service.tasks.task import Curve, FitRules, Task


class Multiclass(ClassTask):
    name = "multiclass"
    description = "several classes"
    predictions = MulticlassPredictions
    form = (BY_CLASS, CLASSES, LISTS)
    metrics = METRICS
    default_metrics = (
        *("accuracy", "balanced_accuracy", "mcc", "kappa", "precision_macro", "recall_macro", "f1_macro"),
        *("precision_weighted", "recall_weighted", "f1_weighted", "roc_auc_ovr", "roc_auc_ovr_weighted"),
        *("roc_auc_ovo", "average_precision_macro", "brier", "log_loss"),
    )
    main_metrics = ("balanced_accuracy", "accuracy", "f1_macro", "roc_auc_ovr", "log_loss")
    row_losses = ("accuracy",)
    curves = {
        "calibration": Curve(curves.reliability, curve_schemas.CalibrationCurve, "probabilities", comes_with="ece")
    }
    fit = FitRules(
        classify=True, metric="balanced_accuracy", squared_error="brier", overfitting=("balanced_accuracy", 0.1)
    )
    class_task: ClassVar[Task] = BINARY
    class_curves = ("roc", "pr", "calibration")
    chance_metric = "roc_auc_ovr"

    def with_classes(self, classes: list[str], labels: Labels, options: TargetOptions) -> Target:
        if options.positive_label is not None:
            raise InvalidRequest(
                f"positive_label applies only to a binary task, but there are {len(classes)} classes: "
                f"{listed(classes)}. Leave it out, or fix the labels that do not belong.",
                "/positive_label",
            )
        if len(classes) < 2:
            raise InvalidRequest(f"The only class is {listed(classes)}. Name the other classes in classes.", "/classes")
        order = classes if options.classes else labels.order
        classes = sorted(classes, key=order.index) if set(classes) <= set(order) else classes
        return Target(task=self.name, classes=classes, steps=class_steps(classes, order))

    def check_metric(self, metric: MetricType, target: Target, pointer: str) -> None:
        if metric.needs_class_order and not target.steps:
            raise InvalidRequest(
                f"{metric.name} depends on the order of the classes, which their names do not give: "
                f"{listed(target.classes)}. List them in classes, from the lowest to the highest.",
                "/classes",
            )

    def scores(self, model: ModelInput, labels: Labels, target: Target, options: TargetOptions) -> Scores:
        if not model.scores:
            return super().scores(model, labels, target, options)
        if model.score_type == "confidence":
            score_type_of(numbers_of([model.scores]), model)
            reason = "A confidence in the predicted class gives no scores for the other classes."
            return Scores([], None, {"scores": reason, "probabilities": reason})
        fix = ' If they are the confidence in the predicted class, set score_type: "confidence".' * bool(
            model.predictions
        )
        raise InvalidRequest(
            f"One score per row works only for two classes, but there are {len(target.classes)}: "
            f"{listed(target.classes)}. Send class_scores, or fix the labels that do not belong.{fix}",
            model.scores.pointer,
        )

    def plots(self, shown: Shown) -> Iterator[Plot]:
        yield from calibration_plots(shown.models)
        yield from shown.of_each_model(confusion_plots)
        yield from shown.of_each_model(class_plots)


TASK = Multiclass()
