"""The metrics of one fit, computed in the step that made it."""

import math

import numpy as np

from evalserve_service.evidence.evidence import Inference
from evalserve_service.evidence.rows import RowEvidence
from evalserve_service.evidence.selection import Selection
from evalserve_service.fitting.folds import Fold
from evalserve_service.fitting.mean_curves import MeanCurves
from evalserve_service.fitting.outcomes import FoldMetrics, FoldOutcome, FoldPredictions
from evalserve_service.fitting.splits import Split
from evalserve_service.fitting.trials import Trial
from evalserve_service.statistics.estimates import cautious_value, values_of
from evalserve_service.statistics.predictions import Predictions
from evalserve_service.tasks.classes.predictions import BinaryPredictions


def _fold_metrics(predictions: Predictions, selection: Selection, curves: MeanCurves | None = None) -> FoldMetrics:
    """With `curves`, also what a report averages or adds up over the folds."""
    found = FoldMetrics(values_of(predictions, selection.metrics))
    if curves:
        found.confusion = predictions.confusion_matrix
        if isinstance(predictions, BinaryPredictions):
            curves.add_heights(found, predictions, selection.curves)
        if selection.of_a_class:
            classes = map(predictions.against_rest, range(predictions.truth.n_classes))
            found.classes = [_fold_metrics(one, selection.of_a_class, curves) for one in classes]
    return found


def fold_outcome(
    split: Split, fold: Fold, trial: Trial, selection: Selection, variant: int = 0, curves: MeanCurves | None = None
) -> FoldOutcome:
    """It keeps the predictions that are needed where rows count together."""
    plan = fold.data.plan
    on_train = FoldMetrics({})
    if trial.train:
        trained = plan.predictions(fold.train_truth, trial.train)
        on_train = _fold_metrics(trained, selection)
        if plan.interval == "auto" and plan.n_splits > 1 and (split.repeat, split.fold) == (0, 0):
            on_train.on_rows = RowEvidence(trained, selection, Inference(plan.options)).metrics()
    tested = plan.predictions(fold.test_truth, trial.test)
    on_test = _fold_metrics(tested, selection, curves)
    if plan.rule and not (plan.rule.is_random or plan.is_pooled):
        on_test.cautious = {name: cautious_value(tested, name) for name in selection.metrics}
    outcome = FoldOutcome(
        variant=variant,
        repeat=split.repeat,
        fold=split.fold,
        n_train=len(fold.train),
        n_test=len(fold.test),
        params=trial.params,
        seconds=trial.seconds,
        notes=sorted(trial.notes),
        on_test=on_test,
        on_train=on_train,
        threshold=None if trial.test.threshold == math.inf else trial.test.threshold,
    )
    if plan.keeps_predictions:
        outcome.test = FoldPredictions(split.repeat, split.fold, fold.test, trial.test)
    elif split.repeat < plan.repeats_for_intervals():
        kept = np.flatnonzero(fold.data.is_for_intervals[fold.test])
        outcome.test = FoldPredictions(split.repeat, split.fold, fold.test[kept], trial.test.take(kept))
    if plan.n_splits == 1 and trial.train:
        outcome.train = FoldPredictions(split.repeat, split.fold, fold.train, trial.train)
    return outcome
