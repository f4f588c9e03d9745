"""Warnings about the fits, and about what their metrics show."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from evalserve_service.evidence.evidence import Evidence
from evalserve_service.evidence.warnings import model_warnings
from evalserve_service.fitting import corrected
from evalserve_service.fitting.accept_models import known_params
from evalserve_service.fitting.out_of_fold import OutOfFoldEvidence
from evalserve_service.fitting.outcomes import FoldOutcome
from evalserve_service.fitting.plan import FitPlan, ModelPlan
from evalserve_service.fitting.results import ValidatedModel
from evalserve_service.models.parameters import BadParameter
from evalserve_service.schemas.results import ResultWarning

_MANY = 5
NOTES = {
    "not_converged": "the solver reached max_iter before it converged. Raise max_iter, or scale the features.",
    "search_candidate_failed": "some candidates of the search could not be fitted, and were skipped.",
    "search_undecided": "the metric was undefined in all inner folds, so the search took its first candidate.",
    "threshold_rule_not_met": "no threshold met the rule on the training rows, so nothing was flagged.",
}


def note_warnings(model: ModelPlan, notes: Sequence[str]) -> Iterator[ResultWarning]:
    for note, count in Counter(notes).items():
        message = f"In {count:,} {'fit' if count == 1 else 'fits'}, {NOTES[note]}"
        yield ResultWarning(code=note, message=message, model=model.name)


def _can_go_past(plan: FitPlan, model: ModelPlan, name: str, edge: float, outward: int) -> bool:
    further = edge + outward if isinstance(edge, int) else math.nextafter(edge, outward * math.inf)
    try:
        known_params(model.entry, model.steps, plan.fit_rules.classify)[name].checked(name, further)
    except BadParameter:
        return False
    return True


def edge_warnings(
    plan: FitPlan, model: ModelPlan, name: str, tried: Sequence[Any], chosen: Sequence[Any]
) -> Iterator[ResultWarning]:
    """Of two values one is always at an edge; and null, as in an unlimited depth, lies beyond the largest."""
    numbers = {value for value in tried if isinstance(value, int | float) and not isinstance(value, bool)}
    if len(numbers) + (None in tried) < 3:
        return
    for end, edge, outward in (("smallest", min(numbers), -1), ("largest", max(numbers), 1)):
        is_open = not (outward > 0 and None in tried) and _can_go_past(plan, model, name, edge, outward)
        if is_open and 2 * chosen.count(edge) > len(chosen):
            often = f" in {chosen.count(edge)} of {len(chosen)} searches" if len(chosen) > 1 else ""
            message = f"The best {name} was the {end} tried, {edge:g}{often}. A better value may lie beyond it."
            yield ResultWarning(code="search_edge", message=message, model=model.name)


def fit_warnings(plan: FitPlan, model: ModelPlan, folds: Sequence[FoldOutcome]) -> Iterator[ResultWarning]:
    yield from note_warnings(model, [note for fold in folds for note in fold.notes])
    for name, tried in model.grid.items():
        yield from edge_warnings(plan, model, name, tried, [fold.params[name] for fold in folds])


def design_warnings(plan: FitPlan, compared: int, what: str) -> Iterator[ResultWarning]:
    if plan.has_tiny_folds:
        message = (
            "The folds are too small to score one by one, so the predictions of all fits are scored together. Leaving "
            "rows out biases the fit against those rows, which lowers AUC and similar metrics. Intervals and tests are "
            "approximate."
        )
        yield ResultWarning(code="pooled_loo_bias", message=message)
    if compared >= _MANY:
        message = (
            f"The best of {compared} {what} was picked on the folds that also score it, so its {plan.metric} is "
            "optimistic. A search inside the folds, or new data, gives an unbiased estimate."
        )
        yield ResultWarning(code="selection_bias", message=message)


def metric_warnings(
    plan: FitPlan, result: ValidatedModel, evidence: Evidence, baseline: Evidence | None
) -> Iterator[ResultWarning]:
    auc = result.metrics.get(plan.task.chance_metric or "")
    for warning in model_warnings(result.name, evidence, plan.target.classes):
        # Scores of different fits need not be comparable, so that their pooled AUC alone is no cause.
        if warning.code != "worse_than_chance" or auc is None or (auc.value is not None and auc.value < 0.5 - 1e-12):
            yield warning
    if isinstance(evidence, OutOfFoldEvidence) and evidence.has_unlike_folds(plan.metric):
        message = (
            f"The model's {plan.metric} differs between the folds by far more than sampling noise explains. This is "
            "common with different sites, different periods or unstable fits. The intervals take this variation into "
            "account."
        )
        yield ResultWarning(code="folds_differ", message=message, model=result.name)
    yield from _overfitting(result, *plan.fit_rules.overfitting)
    deciding = dict.fromkeys([plan.metric, *(gate.metric for gate in plan.options.gates)])
    by_spread = {name: each.std for name, each in result.metrics.items() if each.ci_method == corrected.METHOD}
    flat = [name for name in deciding if by_spread.get(name) == 0]
    if flat and result.type != "baseline":
        message = (
            f"Every fold has the same {' and '.join(flat)}, so the interval has no width. That does not make the "
            'value certain. With interval: "auto", you get a bound from the number of rows, where the metric has a '
            "finite range."
        )
        yield ResultWarning(code="no_spread_between_folds", message=message, model=result.name)
    if baseline and result.type != "baseline" and _may_be_guessing(plan, result, evidence, baseline):
        ours, guess = result.metrics[plan.metric].value, baseline.metric(plan.metric).value
        message = f"The model's {plan.metric} of {ours:.4g} is not clearly better than the {guess:.4g} of guessing."
        yield ResultWarning(code="no_better_than_baseline", message=message, model=result.name)


def _overfitting(result: ValidatedModel, name: str, gap: float) -> Iterator[ResultWarning]:
    if name not in result.metrics:
        return
    train, test = result.train_metrics[name].value, result.metrics[name]
    # The gap must be more than the luck of the test rows.
    if train is not None and test.value is not None and train - test.value >= max(gap, 2 * (test.std_error or 0)):
        message = (
            f"The model's {name} is {train:.3f} on the training rows, but {test.value:.3f} on the test rows. A "
            "simpler or more regularised model, or more rows, may do better."
        )
        yield ResultWarning(code="overfitting", message=message, model=result.name)


def _may_be_guessing(plan: FitPlan, result: ValidatedModel, evidence: Evidence, baseline: Evidence) -> bool:
    ours, guess = result.metrics[plan.metric], baseline.metric(plan.metric).value
    if ours.value is None or guess is None:
        return False
    # On the same rows these two rank models as mse does, which has a test of its own.
    metric = plan.task.metric("mse" if plan.is_pooled and plan.metric in ("rmse", "r2") else plan.metric)
    # Guessing has an AUC of 0.5 in every fold, though not once the folds' rows are put together.
    is_fixed = plan.interval == "auto" and not plan.is_pooled and metric.by_rank and math.isclose(guess, 0.5)
    if is_fixed or (plan.is_pooled and not metric.has_own_test):
        return min(metric.sign * (end - guess) for end in ours.ci or [ours.value]) <= 0
    gain = evidence.minus(baseline, metric.name)
    return min(metric.sign * end for end in gain.ci or [gain.value or 0]) <= 0
