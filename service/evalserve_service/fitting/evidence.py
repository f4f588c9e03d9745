"""A model's evidence: the mean over its folds or, for one split and for tiny folds, their rows together."""

from collections.abc import Sequence

import polars as pl

from evalserve_service.evidence.evidence import Evidence, Inference
from evalserve_service.evidence.of_table import row_evidence
from evalserve_service.evidence.rows import RowEvidence
from evalserve_service.evidence.views import first_tests
from evalserve_service.fitting.data import Data
from evalserve_service.fitting.fold_evidence import FoldEvidence
from evalserve_service.fitting.out_of_fold import OutOfFoldEvidence, TrainingEvidence
from evalserve_service.fitting.outcomes import FoldOutcome, FoldPredictions, test_to_train
from evalserve_service.fitting.plan import FitPlan, ModelPlan
from evalserve_service.fitting.prediction_table import prediction_table
from evalserve_service.fitting.results import FoldMetric
from evalserve_service.schemas.predictions import Layout
from evalserve_service.schemas.results import Metric
from evalserve_service.statistics.bootstrap import fewest_resamples
from evalserve_service.statistics.intervals import raised_level

_RESAMPLES = 1000
_MOST_RESAMPLES = 10_000


def evidence_of_rows(plan: FitPlan, layout: Layout, frame: pl.DataFrame) -> dict[str, RowEvidence]:
    enough = 2 * fewest_resamples(raised_level(plan.options.confidence, 2))
    inference = Inference(plan.options, _RESAMPLES * plan.is_pooled, min(max(_RESAMPLES, enough), _MOST_RESAMPLES))
    return row_evidence(layout, frame, inference, (plan.metric,))


def _pooled(
    data: Data, model: ModelPlan, kept: Sequence[FoldPredictions | None], are_tests: bool = True
) -> RowEvidence:
    predictions = prediction_table(data, [model], {model.name: list(filter(None, kept))})
    if not are_tests:
        predictions.layout.models[0].variance_factor = 1
    return evidence_of_rows(data.plan, predictions.layout, first_tests(predictions.table.read()))[model.name]


def out_of_fold_rows(data: Data, model: ModelPlan, folds: Sequence[FoldOutcome]) -> RowEvidence | None:
    """Each row's first test, if the intervals need it."""
    if data.plan.is_pooled or data.plan.interval == "auto":
        return _pooled(data, model, [fold.test for fold in folds])
    return None


def on_test_rows(
    data: Data,
    model: ModelPlan,
    folds: Sequence[FoldOutcome],
    rows: RowEvidence | None,
    first_repeat: RowEvidence | None = None,
) -> Evidence:
    """`rows` is the evidence of each row's first test. Curves are those of the `first_repeat`."""
    plan = data.plan
    if rows and plan.is_pooled:
        return rows
    shared = plan, plan.selection(model), [fold.on_test for fold in folds], test_to_train(folds), first_repeat
    if rows and plan.interval == "auto":
        return OutOfFoldEvidence(*shared, first_tests=rows, fold_size=sum(fold.n_test for fold in folds) / len(folds))
    return FoldEvidence(*shared)


def on_training_rows(data: Data, model: ModelPlan, folds: Sequence[FoldOutcome]) -> Evidence:
    plan = data.plan
    if plan.n_splits == 1:
        return _pooled(data, model, [folds[0].train], are_tests=False)
    return TrainingEvidence(plan, plan.selection(model), [fold.on_train for fold in folds], test_to_train(folds))


def as_fold_metrics(metrics: dict[str, Metric], plan: FitPlan) -> dict[str, FoldMetric]:
    """A metric of all folds' rows together counts each of the folds."""
    return {
        name: metric
        if isinstance(metric, FoldMetric)
        else FoldMetric(**vars(metric), n_folds=0 if metric.value is None else plan.n_splits)
        for name, metric in metrics.items()
    }
