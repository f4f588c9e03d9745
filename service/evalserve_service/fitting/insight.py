"""Why a fitted model behaves as it does: overtraining, permutation importance, and what a white box has learned."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from evalserve_service.evidence.evidence import Inference
from evalserve_service.evidence.rows import RowEvidence
from evalserve_service.evidence.selection import Selection
from evalserve_service.fitting import corrected
from evalserve_service.fitting.data import Data
from evalserve_service.fitting.folds import Fold
from evalserve_service.fitting.outcomes import FoldOutcome, test_to_train
from evalserve_service.fitting.plan import FitPlan, ModelPlan
from evalserve_service.fitting.results import Importance, Overtraining
from evalserve_service.fitting.search import tuned
from evalserve_service.fitting.splits import Split
from evalserve_service.fitting.trials import Fitted, fit
from evalserve_service.models.explanation import Context
from evalserve_service.schemas.models import Explanation
from evalserve_service.statistics.arrays import Floats, Ints
from evalserve_service.statistics.estimates import value_of
from evalserve_service.statistics.rows import Output, Truth

_BINS = 20
_PERMUTATIONS = 5
_UNDEFINED = "The metric is undefined on the test rows."


def _class_scores(truth: Truth, output: Output, code: int) -> tuple[Floats, Truth]:
    assert output.scores is not None
    is_weighed = True if truth.weights is None else truth.weights != 0
    rows = np.flatnonzero((truth.values == code) & is_weighed)
    return output.scores[rows] if output.scores.ndim == 1 else output.scores[rows, code], truth.take(rows)


def overtraining(fold: Fold, train: Output, test: Output) -> list[Overtraining]:
    """Kolmogorov and Smirnov's test. Under weights or groups, on the effective numbers of rows (Monahan 2011)."""
    found = []
    for code, label in enumerate(fold.data.plan.target.classes):
        sides = _class_scores(fold.train_truth, train, code), _class_scores(fold.test_truth, test, code)
        if not all(len(scores) and (truth.weights is None or truth.weights.sum() > 0) for scores, truth in sides):
            continue
        scores, samples = [scores for scores, _ in sides], [truth.sample for _, truth in sides]
        shares = [sample.weigh(np.ones(sample.n)) / sample.total for sample in samples]
        if all(sample.is_plain for sample in samples):
            distance, p_value = stats.ks_2samp(*scores)
        else:
            places = np.unique(np.concatenate(scores), return_inverse=True)[1]
            distance = min(np.abs(np.bincount(places, np.append(shares[0], -shares[1])).cumsum()).max(), 1)
            size = 1 / sum(1 / sample.effective_units for sample in samples)
            p_value = stats.kstwo.sf(distance, max(round(size), 1))
        low, high = min(map(np.min, scores)), max(map(np.max, scores))
        margin = max(abs(high) * 1e-6, 0.5) if high - low <= 1e-9 * abs(high) else 0
        edges = np.linspace(low - margin, high + margin, _BINS + 1)
        bars = [
            np.histogram(each, edges, weights=share)[0].tolist() for each, share in zip(scores, shares, strict=True)
        ]
        found.append(
            Overtraining(label=label, ks=distance, p_value=p_value, edges=edges.tolist(), train=bars[0], test=bars[1])
        )
    return found


def _permuted(fitted: Fitted, column: int, orders: Sequence[Ints]) -> list[Output]:
    fold, outputs = fitted.fold, []
    for order in orders:
        x = fold.features(fitted.model, fold.test)
        x[:, column] = x[order, column]
        x = fold.encoded(fitted.model, x)
        for step in fitted.prepared.steps:
            x = step.transform(x)
        outputs.append(fitted.output(x))
    return outputs


def fold_importance(fitted: Fitted, split: Split, test: Output) -> list[Importance]:
    """The mean loss over some permutations of each column (Breiman 2001).

    A lone split has no folds to vary over, so it takes the widths of the paired test on one permutation's rows.
    """
    plan, truth = fitted.fold.data.plan, fitted.fold.test_truth
    sign = plan.task.metric(plan.metric).sign
    random = np.random.default_rng([plan.seed, split.repeat, split.fold])
    orders = [random.permutation(len(split.test)) for _ in range(_PERMUTATIONS)]
    intact, found = plan.predictions(truth, test, plan.is_pooled), []
    before = value_of(intact, plan.metric)
    for column, feature in enumerate(plan.features):
        permuted = [plan.predictions(truth, output, plan.is_pooled) for output in _permuted(fitted, column, orders)]
        after = [value for each in permuted if (value := value_of(each, plan.metric)) is not None]
        if before is None or not after:
            found.append(Importance(feature=feature, value=None, reason=_UNDEFINED))
            continue
        loss = sign * float(np.mean([before - value for value in after]))
        found.append(Importance(feature=feature, value=loss))
        if plan.is_pooled:
            asked = Selection(plan.task, [plan.metric]), Inference(plan.options, test_resamples=200)
            one = RowEvidence(intact, *asked).minus(RowEvidence(permuted[0], *asked), plan.metric)
            if one.value is not None and one.ci:
                found[-1].ci = sorted(loss + sign * (end - one.value) for end in one.ci)
            else:
                found[-1].reason = one.reason
    return found


def importance(plan: FitPlan, folds: Sequence[FoldOutcome]) -> list[Importance]:
    found = folds[0].importance
    if not plan.is_pooled:
        by_feature = zip(*(fold.importance for fold in folds), strict=True)
        found = [_mean_importance(each, test_to_train(folds), plan.options.confidence) for each in by_feature]
    return sorted(found, key=lambda each: np.inf if each.value is None else -each.value)


def _mean_importance(folds: Sequence[Importance], test_to_train: float, confidence: float) -> Importance:
    mean = corrected.fold_mean([fold.value for fold in folds], test_to_train)
    if mean is None:
        return folds[0]
    ci = mean.interval(confidence)
    reason = None if ci else corrected.ONE_FOLD
    return Importance(feature=folds[0].feature, value=mean.mean, ci=list(ci) if ci else None, reason=reason)


def explain(data: Data, model: ModelPlan) -> Explanation | None:
    """From a fit on all rows, with its own search."""
    fold = Fold(data, data.in_order, data.in_order[:0])
    model = model if model.grid else model.model_copy(update={"inner_folds": 0, "threshold": None})
    fitted = fit(fold, model.uncalibrated, tuned(fold, model, model.params).params)
    codes = np.array(data.plan.fit_order)[fitted.estimator.classes_] if data.classify else None
    context = Context(fitted.prepared.steps, fold.encoder.names(data.plan.features), data.plan.target.classes, codes)
    return model.entry.explained_by(fitted.estimator, context) if model.entry.explained_by else None
