"""The metrics of one fit, computed in the step that made it."""

from evalserve_service.evaluation.selection import Selection
from evalserve_service.metrics.classes import BinaryPredictions
from evalserve_service.metrics.estimates import values_of
from evalserve_service.metrics.predictions import Predictions
from evalserve_service.validation.fitting import Trial
from evalserve_service.validation.folds import Fold
from evalserve_service.validation.mean_curves import MeanCurves
from evalserve_service.validation.outcomes import FoldMetrics, FoldOutcome, FoldPredictions
from evalserve_service.validation.splits import Split


def _fold_metrics(predictions: Predictions, selection: Selection, curves: MeanCurves | None = None) -> FoldMetrics:
    """With `curves`, also what a report averages or adds up over the folds."""
    found = FoldMetrics(values_of(predictions, selection.metrics))
    if curves:
        found.confusion = predictions.confusion_matrix
        if isinstance(predictions, BinaryPredictions):
            curves.add_heights(found, predictions, selection.curves)
        if selection.of_a_class:
            found.classes = [_fold_metrics(one, selection.of_a_class, curves) for one in predictions.per_class()]
    return found


def fold_outcome(
    split: Split, fold: Fold, trial: Trial, selection: Selection, variant: int = 0, curves: MeanCurves | None = None
) -> FoldOutcome:
    """It keeps the predictions that are needed where rows count together."""
    plan = fold.data.plan
    on_train = FoldMetrics({})
    if trial.train:
        on_train = _fold_metrics(plan.task.predictions(fold.train_truth, trial.train), selection)
    outcome = FoldOutcome(
        variant=variant,
        repeat=split.repeat,
        fold=split.fold,
        n_train=len(fold.train),
        n_test=len(fold.test),
        params=trial.params,
        seconds=trial.seconds,
        notes=sorted(trial.notes),
        on_test=_fold_metrics(plan.task.predictions(fold.test_truth, trial.test), selection, curves),
        on_train=on_train,
    )
    if plan.keeps_predictions:
        outcome.test = FoldPredictions(split.repeat, split.fold, fold.test, trial.test)
    if plan.n_splits == 1 and trial.train:
        outcome.train = FoldPredictions(split.repeat, split.fold, fold.train, trial.train)
    return outcome
